/* Reading every row version on the pages of a table, dead or alive, in order to count them. */
#ifndef DBQUEUE_PAGES_H
#define DBQUEUE_PAGES_H

#include "access/htup.h"
#include "storage/buf.h"
#include "utils/relcache.h"

/* Called with the row's page locked. */
typedef void (*RowVisitor)(HeapTuple row, Buffer buffer, void *argument);

/* Visits `wanted` pages, spread evenly over the first `pages`. */
extern void pages_visit(Relation table, BlockNumber pages, BlockNumber wanted, RowVisitor visit,
						void *argument);

#endif
