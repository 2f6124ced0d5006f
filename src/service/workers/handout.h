/* Handing out a worker group's messages to the workers that have asked for some. */
#ifndef DBQUEUE_HANDOUT_H
#define DBQUEUE_HANDOUT_H

#include "service/workers/turn.h"

/*
 * Tries each pending "take": those of punctual workers first, then by weight, then the oldest.
 * One that gets no message stays pending.
 */
extern void handout_serve_takes(Turn *turn);

#endif
