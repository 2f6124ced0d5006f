/*
 * The language in which deq_NAME and qar_NAME are written: a body is the word "dequeue" or
 * "browse", and the result type names the queue. A queue's owner may not create C functions, and a
 * wrapper in SQL or PL/pgSQL would cost half as much again as taking a message.
 */
#include "core/compat.h"

#include "access/htup_details.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "queue/api/browse.h"
#include "queue/api/dequeue.h"

#define ARGUMENT_COUNT 5

typedef struct Body
{
	const char *source;
	Oid arguments[ARGUMENT_COUNT];
	Datum (*run)(FunctionCallInfo fcinfo, Oid relid);
} Body;

static const Body bodies[] = {
	{"dequeue", {INT4OID, INTERVALOID, TEXTOID, INT8OID, TEXTOID}, dequeue_rows},
	{"browse", {INT4OID, INT8OID, TEXTOID, INT8OID, TEXTOID}, browse_rows},
};

static const Body *
find_body(HeapTuple function)
{
	Form_pg_proc form = (Form_pg_proc) GETSTRUCT(function);
	bool isnull;
	char *source =
		TextDatumGetCString(SysCacheGetAttr(PROCOID, function, Anum_pg_proc_prosrc, &isnull));

	for (size_t i = 0; i < lengthof(bodies); i++)
	{
		if (form->proretset && form->provolatile == PROVOLATILE_VOLATILE &&
			form->pronargs == ARGUMENT_COUNT && strcmp(source, bodies[i].source) == 0 &&
			memcmp(form->proargtypes.values, bodies[i].arguments, sizeof(bodies[i].arguments)) == 0)
			return &bodies[i];
	}
	return NULL;
}

PG_FUNCTION_INFO_V1(dbqueue_call_handler);

/* Anyone can create a function in the language, so each call checks its signature. */
Datum
dbqueue_call_handler(PG_FUNCTION_ARGS)
{
	HeapTuple function = SearchSysCache1(PROCOID, ObjectIdGetDatum(fcinfo->flinfo->fn_oid));

	if (!HeapTupleIsValid(function))
		elog(ERROR, "cache lookup failed for function %u", fcinfo->flinfo->fn_oid);

	const Body *body = find_body(function);
	Oid relid = get_typ_typrelid(((Form_pg_proc) GETSTRUCT(function))->prorettype);

	ReleaseSysCache(function);
	if (body == NULL || !OidIsValid(relid))
		ereport(ERROR, errcode(ERRCODE_INVALID_FUNCTION_DEFINITION),
				errmsg("function \"%s\" is not one that dbqueue generates",
					   get_func_name(fcinfo->flinfo->fn_oid)),
				errhint("Use the queue's own functions in schema dbq."));
	return body->run(fcinfo, relid);
}
