/* The options that libpq would connect with, once it has read its service file and environment. */
#ifndef DBQUEUE_LIBPQ_OPTIONS_H
#define DBQUEUE_LIBPQ_OPTIONS_H

#include "net/database/data_source.h"

/*
 * Returns the source with all those options spelled out, and without `service`. If libpq cannot
 * read the service it returns the source itself, and an attempt to connect will say why.
 */
extern const DataSource *libpq_options_complete(const DataSource *source);

#endif
