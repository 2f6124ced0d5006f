/* Telling a queue's own indexes from those that its users have made, or have remade by hand. */
#ifndef DBQUEUE_LANE_INDEX_H
#define DBQUEUE_LANE_INDEX_H

#include "utils/relcache.h"

#include "catalog/queue_def.h"

/* Fills in the definition's lanes. Returns why the table is not usable as a queue, or NULL. */
extern const char *lane_index_map(QueueDef *def, Relation table);

#endif
