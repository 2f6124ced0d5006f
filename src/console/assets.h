/* The files of the web pages. The script "embed" turns them into C when the command is built. */
#ifndef DBQUEUE_CONSOLE_ASSETS_H
#define DBQUEUE_CONSOLE_ASSETS_H

#include <stddef.h>

/* A file that is built into the program. A zero byte follows its content. */
typedef struct Asset
{
	const char *name;
	const char *content;
	size_t size;
} Asset;

/* The last entry has a NULL name. */
extern const Asset assets[];

#endif
