#include <stdio.h>
#include <string.h>

#include "console/console.h"

int
main(int argc, char **argv)
{
	if (argc > 1 && strcmp(argv[1], "console") == 0)
		return console_main("", argc - 1, argv + 1);
	fputs("usage: dbqueue console\n", stderr);
	return 2;
}
