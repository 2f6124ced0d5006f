/* For LD_PRELOAD: a disk that loses the first write that it is asked to keep. */
#include <errno.h>
#include <unistd.h>

int
fsync(int fd)
{
	static int calls;

	(void) fd;
	errno = EIO;
	return calls++ == 0 ? -1 : 0;
}
