#include "core/compat.h"

#include "miscadmin.h"
#include "utils/guc.h"

#include "core/role.h"

RoleSwitch
role_assume(Oid role)
{
	RoleSwitch saved;

	GetUserIdAndSecContext(&saved.user, &saved.security_context);
	SetUserIdAndSecContext(role, saved.security_context | SECURITY_LOCAL_USERID_CHANGE |
									 SECURITY_RESTRICTED_OPERATION);
	saved.settings_level = NewGUCNestLevel();
	(void) set_config_option("search_path", "pg_catalog, pg_temp", PGC_USERSET, PGC_S_SESSION,
							 GUC_ACTION_SAVE, true, 0, false);
	return saved;
}

void
role_restore(RoleSwitch saved)
{
	/* Undoes even a plain SET by the other role's code. */
	AtEOXact_GUC(false, saved.settings_level);
	SetUserIdAndSecContext(saved.user, saved.security_context);
}
