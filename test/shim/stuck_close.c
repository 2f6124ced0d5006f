/* For LD_PRELOAD: nng_close never returns once the file named by STUCK_CLOSE_FILE exists. */
#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

#include <nng/nng.h>

int
nng_close(nng_socket socket)
{
	const char *file = getenv("STUCK_CLOSE_FILE");
	int (*real_close)(nng_socket) = (int (*)(nng_socket)) dlsym(RTLD_NEXT, "nng_close");

	if (file == NULL || access(file, F_OK) != 0)
		return real_close(socket);
	for (;;)
		pause();
}
