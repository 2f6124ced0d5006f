/* Samples of the figures of queues and services, which are kept in memory for its charts. */
#ifndef DBQUEUE_CONSOLE_HISTORY_H
#define DBQUEUE_CONSOLE_HISTORY_H

#define HISTORY_INTERVAL_SECONDS 2

/* Records the figures of each of them, in place of the oldest record. */
void history_sample(void);
void history_fini(void);

#endif
