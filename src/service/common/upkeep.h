#ifndef DBQUEUE_KINDS_H
#define DBQUEUE_KINDS_H

#include "qtm/service.h"

extern const ServiceKind certified_publisher_kind;
extern const ServiceKind handler_kind;
extern const ServiceKind poller_kind;
extern const ServiceKind publisher_kind;
extern const ServiceKind remote_transfer_kind;
extern const ServiceKind transfer_kind;
extern const ServiceKind upkeep_kind;
extern const ServiceKind worker_group_kind;

/* Tells a source queue's upkeep that a cursor has moved. */
extern void upkeep_request(Oid queue);

/* Tells it that a service has filled a whole batch, and so probably has more to send. */
extern void upkeep_note_backlog(Oid queue);

#endif
