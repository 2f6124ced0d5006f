/*
 * For LD_PRELOAD: moves the wall clock by the seconds that the symbolic link WALL_CLOCK_OFFSET
 * points to. The steady clock stays as it is, as when an administrator sets the time.
 */
#include <errno.h>
#include <stdlib.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

int
gettimeofday(struct timeval *restrict tv, void *restrict tz)
{
	int saved_errno = errno;
	const char *link_path = getenv("WALL_CLOCK_OFFSET");
	char offset[32] = "0";
	struct timespec now;

	(void) tz;
	if (link_path != NULL && readlink(link_path, offset, sizeof(offset) - 1) < 0)
		errno = saved_errno;
	(void) clock_gettime(CLOCK_REALTIME, &now);
	tv->tv_sec = now.tv_sec + strtol(offset, NULL, 10);
	tv->tv_usec = now.tv_nsec / 1000;
	return 0;
}
