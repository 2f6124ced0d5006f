/* Catching an error without ending the transaction. */
#ifndef DBQUEUE_SUBTRANSACTION_H
#define DBQUEUE_SUBTRANSACTION_H

/*
 * Runs the work in a subtransaction and in the caller's memory context. An error undoes the work,
 * and is returned; otherwise the result is NULL.
 */
extern ErrorData *subtransaction_try(void (*work)(void *), void *argument);

#endif
