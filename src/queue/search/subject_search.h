/*
 * Finds the rows that may have a subject, in the order of msg_no, whatever their state.
 *
 * The subject lane has that order only among rows of one priority that have no msg_due, so all of
 * a subject's entries must be read and sorted. That is best for a rare subject. For a common one it
 * is better to walk the queue, which soon fills a page. So the search does both: it walks, and for
 * each row that the caller has no use for, it reads a few of the entries. Once it has read them
 * all, it visits only their rows. It so costs a small multiple of whichever way is the cheaper.
 */
#ifndef DBQUEUE_SUBJECT_SEARCH_H
#define DBQUEUE_SUBJECT_SEARCH_H

#include "utils/tuplesort.h"

#include "queue/store/queue.h"

/* To start, set the first two members. With no subject, or no subject lane, it only walks. */
typedef struct SubjectSearch
{
	Queue *queue;
	text *subject;

	IndexScanDesc entries;
	Tuplesortstate *numbers; /* from the entries that have been read */
	bool is_sorted;			 /* all have been read */
	int64 passed;			 /* the rows up to this number have been seen */
} SubjectSearch;

/* Fetches the next row. `walk` is a scan by number, which the search may restart. */
extern bool subject_search_next(SubjectSearch *search, IndexScanDesc walk, TupleTableSlot *row);

/* Call it after a row that was of no use. `last` is the number at which the walk would end. */
extern void subject_search_advance(SubjectSearch *search, TupleTableSlot *row, int64 last);

extern void subject_search_end(SubjectSearch *search);

#endif
