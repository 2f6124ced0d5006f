#include <stdio.h>

#include "console/console.h"

int
console_main(const char *conninfo, int argc, char **argv)
{
	(void) conninfo;
	(void) argc;
	fprintf(stderr, "dbqueue: %s is not part of this build\n", argv[0]);
	return 1;
}
