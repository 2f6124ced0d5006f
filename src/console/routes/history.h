/* Samples of every queue's figures, which the console keeps in memory for its charts. */
#ifndef DBQUEUE_CONSOLE_HISTORY_H
#define DBQUEUE_CONSOLE_HISTORY_H

#define HISTORY_INTERVAL_SECONDS 2

/* Records the figures of every queue, in place of the oldest record. */
void history_sample(void);
void history_fini(void);

#endif
