/* The files that are built into the command. The script "embed" turns them into C. */
#ifndef DBQUEUE_CONSOLE_ASSETS_H
#define DBQUEUE_CONSOLE_ASSETS_H

#include <stddef.h>

/* A zero byte follows its content. */
typedef struct Asset
{
	const char *name;
	const char *content;
	size_t size;
} Asset;

/* The web pages, and the files of console/queries. The last entry of each has a NULL name. */
extern const Asset assets[];
extern const Asset query_files[];

#endif
