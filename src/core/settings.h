/* The extension's own settings, and the handling of those of PostgreSQL that it depends on. */
#ifndef DBQUEUE_SETTINGS_H
#define DBQUEUE_SETTINGS_H

extern int setting_max_message_size;
extern int setting_remote_timeout;
extern int setting_ipc_permissions;
extern char *setting_tls_cert_file;
extern char *setting_tls_key_file;
extern bool setting_direct_index_writes;
extern bool setting_skip_empty_ranges;
extern int setting_key_memory;		/* in kilobytes */
extern int setting_event_retention; /* in seconds */

extern void settings_define(void);

/*
 * Between these calls, values turn into text and back without loss, whatever the session has set.
 * An error restores the settings too.
 */
extern int settings_begin_portable(void);
extern void settings_end_portable(int level);

/* Does the session write values as it would under those settings? */
extern bool settings_output_is_portable(void);

/*
 * Are check_function_bodies off and search_path empty, as pg_dump's scripts and pg_restore set
 * them? Anyone else can set them so too.
 */
extern bool settings_look_like_restore(void);

#endif
