/* The library's version, which the build takes from dbqueue.control. */
#include "dbqueue.h"

const char *
dbqueue_version(void)
{
	return DBQUEUE_VERSION;
}
