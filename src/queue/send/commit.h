/* What happens to the queues when a transaction or a subtransaction ends. */
#ifndef DBQUEUE_COMMIT_H
#define DBQUEUE_COMMIT_H

/* At library start-up: a first enqueue from another commit callback would be too late. */
extern void commit_register_callbacks(void);

#endif
