#include "dbqueue.h"

const char *
dbqueue_version(void)
{
	return DBQUEUE_VERSION;
}
