/* Who may move a subscription's cursor. */
#ifndef DBQUEUE_SUBSCRIPTION_RIGHTS_H
#define DBQUEUE_SUBSCRIPTION_RIGHTS_H

#include "service/subscription/definition.h"

/* Raises an error unless the caller may move the cursor. */
extern void subscription_check_may_move(const Subscription *subscription, const Queue *queue);

#endif
