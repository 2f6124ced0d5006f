/* Finding the installed extension and its tables. */
#ifndef DBQUEUE_EXTENSION_H
#define DBQUEUE_EXTENSION_H

#define CATALOG_SCHEMA "dbqueue"
#define QUEUE_SCHEMA "dbq"
#define TYPE_SCHEMA "dbq_type"

/* Invalid if the extension is not installed in this database. */
extern Oid extension_oid(void);

/* Raises an error unless the extension is installed, in this library's version. */
extern Oid extension_owner(void);
extern void extension_check_version(void);

/* Invalid if there is no such relation. */
extern Oid extension_relation(const char *schema, const char *name);

#endif
