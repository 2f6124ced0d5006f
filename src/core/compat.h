/*
 * Every difference between PostgreSQL 15 and 18 that the extension meets. Include it in place of
 * postgres.h.
 */
#ifndef DBQUEUE_COMPAT_H
#define DBQUEUE_COMPAT_H

#include "postgres.h"

#include "fmgr.h"

#if PG_VERSION_NUM < 150001
#error "dbqueue needs PostgreSQL 15.1 or later"
#elif PG_VERSION_NUM >= 190000
#error "dbqueue does not support PostgreSQL 19 or later"
#endif

/*
 * The socket is the first member of Port in every version. Including the struct's header would need
 * Kerberos's headers to be installed.
 */
#define port_socket(port) (*(pgsocket *) (port))

#if PG_VERSION_NUM >= 160000
#include "varatt.h"

#define relation_file_number(relation) ((relation)->rd_locator.relNumber)
#define relation_ownercheck(relid, role) object_ownercheck(RelationRelationId, relid, role)
#define insert_index_tuples(target, slot, estate, only_summarizing) \
	ExecInsertIndexTuples(target, slot, estate, false, false, NULL, NIL, only_summarizing)
#define foreign_server_aclcheck(server, role, mode) \
	object_aclcheck(ForeignServerRelationId, server, role, mode)
#define function_aclcheck(function, role, mode) \
	object_aclcheck(ProcedureRelationId, function, role, mode)
#define database_aclcheck(database, role, mode) \
	object_aclcheck(DatabaseRelationId, database, role, mode)
#define schema_aclcheck(schema, role, mode) object_aclcheck(NamespaceRelationId, schema, role, mode)
#define is_drop_column(subtype) ((subtype) == AT_DropColumn)
#define backend_status_at(index) pgstat_get_local_beentry_by_index(index)
#define next_sorted_datum(sort, value, isnull) \
	tuplesort_getdatum(sort, true, false, value, isnull, NULL)
#define IndexUpdates TU_UpdateIndexes
#define all_indexes_need_update(updates) ((updates) == TU_All)
#define only_summaries_need_update(updates) ((updates) == TU_Summarizing)
#else
/* The library is built with hidden symbols, as 16 and later do by themselves. */
#undef PGDLLEXPORT
#define PGDLLEXPORT __attribute__((visibility("default")))
extern PGDLLEXPORT void _PG_init(void);
#undef PG_FUNCTION_INFO_V1
#define PG_FUNCTION_INFO_V1(function) \
	extern PGDLLEXPORT const Pg_finfo_record *pg_finfo_##function(void); \
	const Pg_finfo_record *pg_finfo_##function(void) \
	{ \
		static const Pg_finfo_record record = {1}; \
		return &record; \
	} \
	extern PGDLLEXPORT Datum function(PG_FUNCTION_ARGS)

#define relation_file_number(relation) ((relation)->rd_node.relNode)
#define relation_ownercheck(relid, role) pg_class_ownercheck(relid, role)
#define insert_index_tuples(target, slot, estate, only_summarizing) \
	ExecInsertIndexTuples(target, slot, estate, false, false, NULL, NIL)
#define foreign_server_aclcheck pg_foreign_server_aclcheck
#define function_aclcheck pg_proc_aclcheck
#define database_aclcheck pg_database_aclcheck
#define schema_aclcheck pg_namespace_aclcheck
#define is_drop_column(subtype) ((subtype) == AT_DropColumn || (subtype) == AT_DropColumnRecurse)
#define backend_status_at(index) pgstat_fetch_stat_local_beentry(index)
#define next_sorted_datum(sort, value, isnull) tuplesort_getdatum(sort, true, value, isnull, NULL)
#define IndexUpdates bool
#define all_indexes_need_update(updates) (updates)
#define only_summaries_need_update(updates) false
#endif

#if PG_VERSION_NUM >= 170000
#define DSHASH_BINARY_KEY \
	.compare_function = dshash_memcmp, .hash_function = dshash_memhash, \
	.copy_function = dshash_memcpy
#define create_session_wait_set(events) CreateWaitEventSet(NULL, events)
#define PROCESS_CONNECT_FLAGS BGWORKER_BYPASS_ROLELOGINCHECK
#define PROCESS_NEEDS_LOGIN false
#define HAS_INFINITE_INTERVALS true
#define holds_lock(tag, mode) LockHeldByMe(tag, mode, false)
#else
#define DSHASH_BINARY_KEY .compare_function = dshash_memcmp, .hash_function = dshash_memhash
#define create_session_wait_set(events) CreateWaitEventSet(TopMemoryContext, events)
#define PROCESS_CONNECT_FLAGS 0
#define PROCESS_NEEDS_LOGIN true
#define HAS_INFINITE_INTERVALS false
#define holds_lock(tag, mode) LockHeldByMe(tag, mode)
#endif

#if PG_VERSION_NUM >= 170000
#define lock_btree_leaf(index, table, key, buffer) _bt_search(index, table, key, buffer, BT_WRITE)
#elif PG_VERSION_NUM >= 160000
#define lock_btree_leaf(index, table, key, buffer) \
	_bt_search(index, table, key, buffer, BT_WRITE, NULL)
#else
#define lock_btree_leaf(index, table, key, buffer) _bt_search(index, key, buffer, BT_WRITE, NULL)
#endif

#if PG_VERSION_NUM >= 180000
#define begin_index_scan(table, index, snapshot, keys) \
	index_beginscan(table, index, snapshot, NULL, keys, 0)
#else
#define begin_index_scan(table, index, snapshot, keys) \
	index_beginscan(table, index, snapshot, keys, 0)
#endif

#endif
