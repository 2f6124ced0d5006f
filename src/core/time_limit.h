/* Giving a part of a statement a deadline, which statement_timeout cannot do. */
#ifndef DBQUEUE_TIME_LIMIT_H
#define DBQUEUE_TIME_LIMIT_H

#include "core/clock.h"

/*
 * Runs the work as subtransaction_try does, and sets *error to its error or NULL. Returns false if
 * the work was cancelled at the deadline. A cancel of the whole statement is raised. Calls must not
 * be nested.
 */
extern bool time_limit_try(void (*work)(void *), void *argument, Moment deadline,
						   ErrorData **error);

#endif
