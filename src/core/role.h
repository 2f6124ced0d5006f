/*
 * Acting as another role, as a security-restricted operation with a safe search_path. An error
 * restores the caller's identity by itself.
 */
#ifndef DBQUEUE_ROLE_H
#define DBQUEUE_ROLE_H

typedef struct RoleSwitch
{
	Oid user;
	int security_context;
	int settings_level;
} RoleSwitch;

extern RoleSwitch role_assume(Oid role);
extern void role_restore(RoleSwitch saved);

#endif
