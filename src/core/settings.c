#include "core/compat.h"

#include <limits.h>

#include "catalog/namespace.h"
#include "datatype/timestamp.h"
#include "miscadmin.h"
#include "utils/bytea.h"
#include "utils/float.h"
#include "utils/guc.h"

#include "core/settings.h"

#define MEGABYTE (1024 * 1024)

int setting_max_message_size = 64 * MEGABYTE;
int setting_remote_timeout = 30000;
int setting_ipc_permissions = 0600;
char *setting_tls_cert_file;
char *setting_tls_key_file;
bool setting_direct_index_writes = true;
bool setting_skip_empty_ranges = true;
int setting_key_memory = 32 * 1024;
int setting_event_retention = 30 * SECS_PER_DAY;

/* Read in SQL only. */
static int health_max_age = 300;

static const char *
show_ipc_permissions(void)
{
	static char octal[8];

	snprintf(octal, sizeof(octal), "%04o", setting_ipc_permissions);
	return octal;
}

void
settings_define(void)
{
	/* The upper bound keeps a body, with its header, inside jsonb's limit of 256MB. */
	DefineCustomIntVariable("dbqueue.max_message_size", "Largest message that can be enqueued.",
							NULL, &setting_max_message_size, 64 * MEGABYTE, 1024, 128 * MEGABYTE,
							PGC_SUSET, GUC_UNIT_BYTE, NULL, NULL, NULL);
	DefineCustomIntVariable("dbqueue.remote_timeout",
							"How long another database may take to connect, or to answer.", NULL,
							&setting_remote_timeout, 30000, 100, INT_MAX, PGC_SUSET, GUC_UNIT_MS,
							NULL, NULL, NULL);
	DefineCustomIntVariable(
		"dbqueue.health_max_age",
		"Age of a waiting message or an open transaction that is worth a warning.", NULL,
		&health_max_age, 300, 0, PG_INT32_MAX, PGC_USERSET, GUC_UNIT_S, NULL, NULL, NULL);
	DefineCustomIntVariable("dbqueue.ipc_permissions", "File mode of ipc sockets.", NULL,
							&setting_ipc_permissions, 0600, 0, 0777, PGC_SIGHUP, 0, NULL, NULL,
							show_ipc_permissions);
	DefineCustomStringVariable("dbqueue.tls_cert_file", "Certificate for sockets that use TLS.",
							   NULL, &setting_tls_cert_file, "", PGC_SIGHUP, 0, NULL, NULL, NULL);
	DefineCustomStringVariable("dbqueue.tls_key_file", "Private key for sockets that use TLS.",
							   NULL, &setting_tls_key_file, "", PGC_SIGHUP, 0, NULL, NULL, NULL);
	DefineCustomBoolVariable("dbqueue.direct_index_writes",
							 "Writes a batch's index entries a leaf page at a time.", NULL,
							 &setting_direct_index_writes, true, PGC_SUSET, 0, NULL, NULL, NULL);
	DefineCustomBoolVariable("dbqueue.skip_empty_ranges",
							 "Lets scans remember and jump over runs of dead index entries.", NULL,
							 &setting_skip_empty_ranges, true, PGC_SUSET, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("dbqueue.key_memory",
							"Shared memory in which all queues remember which keys have work.",
							NULL, &setting_key_memory, 32 * 1024, 0, MAX_KILOBYTES, PGC_SIGHUP,
							GUC_UNIT_KB, NULL, NULL, NULL);
	DefineCustomIntVariable("dbqueue.event_retention", "How long dbqueue.events keeps an event.",
							NULL, &setting_event_retention, 30 * SECS_PER_DAY, 1, INT_MAX,
							PGC_SIGHUP, GUC_UNIT_S, NULL, NULL, NULL);
	MarkGUCPrefixReserved("dbqueue");
}

int
settings_begin_portable(void)
{
	static const char *const portable[][2] = {
		{"datestyle", "ISO, YMD"}, {"intervalstyle", "postgres"}, {"extra_float_digits", "1"},
		{"bytea_output", "hex"},   {"xmloption", "content"},	  {"array_nulls", "on"},
	};
	int level = NewGUCNestLevel();

	for (size_t i = 0; i < lengthof(portable); i++)
		(void) set_config_option(portable[i][0], portable[i][1], PGC_USERSET, PGC_S_SESSION,
								 GUC_ACTION_SAVE, true, 0, false);
	return level;
}

void
settings_end_portable(int level)
{
	AtEOXact_GUC(true, level);
}

bool
settings_output_is_portable(void)
{
	return DateStyle == USE_ISO_DATES && IntervalStyle == INTSTYLE_POSTGRES &&
		   extra_float_digits > 0 && bytea_output == BYTEA_OUTPUT_HEX;
}

bool
settings_look_like_restore(void)
{
	return !check_function_bodies && namespace_search_path[0] == '\0';
}
