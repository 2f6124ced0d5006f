#include "core/compat.h"

#include "service/common/upkeep.h"

const ServiceKind *
service_kind_lookup(const char *name)
{
	static const ServiceKind *const kinds[] = {
		&certified_publisher_kind, &handler_kind,  &poller_kind, &publisher_kind,
		&remote_transfer_kind,	   &transfer_kind, &upkeep_kind, &worker_group_kind};

	for (size_t i = 0; i < lengthof(kinds); i++)
	{
		if (strcmp(kinds[i]->name, name) == 0)
			return kinds[i];
	}
	return NULL;
}
