/* How much of a queue the views read, so that a long one costs little more than a short one. */
#ifndef DBQUEUE_CENSUS_H
#define DBQUEUE_CENSUS_H

#include "storage/block.h"

/* Entries of one lane. */
#define CENSUS_LANE_BUDGET 4096

#define CENSUS_EXACT_PAGES 4096
#define CENSUS_SAMPLE_PAGES 400

static inline BlockNumber
census_pages_to_read(BlockNumber pages)
{
	return pages <= CENSUS_EXACT_PAGES ? pages : CENSUS_SAMPLE_PAGES;
}

#endif
