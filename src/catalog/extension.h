/* Finding the installed extension and its tables. */
#ifndef DBQUEUE_EXTENSION_H
#define DBQUEUE_EXTENSION_H

#define CATALOG_SCHEMA "dbqueue"
#define QUEUE_SCHEMA "dbq"
#define TYPE_SCHEMA "dbq_type"

/* Invalid if the extension is not installed in this database. */
extern Oid extension_oid(void);

/*
 * The library also serves a database that has not been updated from an earlier release, so C code
 * may use newer SQL objects only where extension_is_updated(). These three raise an error if the
 * extension is missing, or of a version that this library does not know.
 */
extern Oid extension_owner(void);
extern void extension_check_version(void);
extern bool extension_is_updated(void);

/* For event triggers, which must work with any version of the extension. */
extern Oid extension_function_owner(Oid function);

/* Invalid if there is no such relation. */
extern Oid extension_relation(const char *schema, const char *name);

/* One of the extension's own tables or indexes. Raises an error if it is missing. */
extern Oid extension_own_relation(const char *name);

/* One of the extension's own functions. Raises an error if it is missing, or is someone else's. */
extern Oid extension_own_function(char *name, int argument_count, const Oid *types);

/*
 * For a function that stands in for a released one, which must not be a way round a REVOKE: raises
 * an error unless the current role may execute dbqueue.NAME.
 */
extern void extension_require_execute(const char *name);

#endif
