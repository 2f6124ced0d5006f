/* Runs libFuzzer in a backend. Only "make fuzz" links this in; harness.psql describes its use. */
#include "core/compat.h"

#include <signal.h>

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "catalog/queue_def.h"
#include "json/json_quick.h"
#include "json/json_text.h"
#include "core/sql.h"
#include "core/subtransaction.h"
#include "service/common/filter.h"
#include "service/common/request.h"

#define ERRCODE_UNDO MAKE_SQLSTATE('U', 'N', 'D', 'O', '0')

extern int LLVMFuzzerRunDriver(int *argc, char ***argv, int (*test)(const uint8 *, size_t));

static MemoryContext scratch;
static bool is_accepted;
static long accepted_count;

static void
call_target(void *input)
{
	static SqlStatement call = {"SELECT public.target($1)", {BYTEAOID}};

	(void) sql_run(&call, SQL_ARGUMENTS(SQL_VALUE(PointerGetDatum(input))));
	ereport(ERROR, errcode(ERRCODE_UNDO), errmsg("undo the input's work"));
}

static bool
is_refusal(const ErrorData *error)
{
	int category = ERRCODE_TO_CATEGORY(error->sqlerrcode);

	/* Some of the server's binary input functions give a bad value no SQLSTATE. */
	if (error->funcname != NULL && strstr(error->funcname, "_recv") != NULL)
		return !is_accepted;
	return !is_accepted && category != ERRCODE_INTERNAL_ERROR &&
		   category != ERRCODE_INSUFFICIENT_RESOURCES && category != ERRCODE_SYSTEM_ERROR &&
		   category != ERRCODE_PLPGSQL_ERROR;
}

static int
test_input(const uint8 *data, size_t size)
{
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	is_accepted = false;

	ErrorData *error =
		subtransaction_try(call_target, cstring_to_text_with_len((const char *) data, (int) size));

	if (error->sqlerrcode != ERRCODE_UNDO && !is_refusal(error))
	{
		fprintf(stderr, "Fault: %s %s (%s:%d)\n%s\n%s\n", unpack_sql_state(error->sqlerrcode),
				error->message, error->filename, error->lineno,
				error->detail != NULL ? error->detail : "",
				error->context != NULL ? error->context : "");
		abort();
	}
	accepted_count += is_accepted;
	MemoryContextSwitchTo(caller);
	MemoryContextReset(scratch);
	return 0;
}

static void
print_accepted(void)
{
	fprintf(stderr, "Accepted %ld\n", accepted_count);
}

PG_FUNCTION_INFO_V1(fuzz_run);

/* (log, options...) */
Datum
fuzz_run(PG_FUNCTION_ARGS)
{
	static char *fixed[] = {"fuzz",			  "-detect_leaks=0", "-handle_int=0",
							"-handle_term=0", "-handle_usr1=0",	 "-handle_usr2=0"};
	Datum *options;
	int count;

	deconstruct_array(PG_GETARG_ARRAYTYPE_P(1), TEXTOID, -1, false, TYPALIGN_INT, &options, NULL,
					  &count);

	int argc = lengthof(fixed);
	char **argv = memcpy(palloc0(sizeof(char *) * (argc + count + 1)), fixed, sizeof(fixed));

	for (int i = 0; i < count; i++)
		argv[argc++] = TextDatumGetCString(options[i]);
	if (freopen(text_to_cstring(PG_GETARG_TEXT_PP(0)), "w", stderr) == NULL)
		elog(ERROR, "could not open the log: %m");
	setbuf(stderr, NULL);
	scratch = AllocSetContextCreate(CurrentMemoryContext, "fuzz input", ALLOCSET_DEFAULT_SIZES);
	atexit(print_accepted);

	/* libFuzzer needs the timer to notice a hang, and will not replace a handler. */
	signal(SIGALRM, SIG_DFL);
	PG_RETURN_INT32(LLVMFuzzerRunDriver(&argc, &argv, test_input));
}

PG_FUNCTION_INFO_V1(fuzz_accepted);

Datum
fuzz_accepted(PG_FUNCTION_ARGS)
{
	is_accepted = true;
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(fuzz_parse_request);

/* (bytes, is_worker) */
Datum
fuzz_parse_request(PG_FUNCTION_ARGS)
{
	bytea *input = PG_GETARG_BYTEA_PP(0);
	StringInfoData bytes = {.data = text_to_cstring(input), .len = (int) VARSIZE_ANY_EXHDR(input)};
	Request request;

	request_parse(&request, PG_GETARG_BOOL(1) ? PROTOCOL_WORKER : PROTOCOL_LISTENER, &bytes,
				  CurrentMemoryContext);
	PG_RETURN_DATUM(CStringGetTextDatum(
		psprintf("{%lld,%lld,%d,%d,%d,%d,%d}", (long long) request.after, (long long) request.upto,
				 request.max_messages, request.wait_ms, request.tasks, request.receipt_count,
				 request.reason != NULL ? (int) VARSIZE_ANY_EXHDR(request.reason) : 0)));
}

PG_FUNCTION_INFO_V1(fuzz_reformat_receipt);

Datum
fuzz_reformat_receipt(PG_FUNCTION_ARGS)
{
	Receipt receipt = receipt_parse(text_to_cstring(PG_GETARG_TEXT_PP(0)));

	PG_RETURN_TEXT_P(cstring_to_text(receipt_format(receipt)));
}

PG_FUNCTION_INFO_V1(fuzz_subject_matches);

/* (pattern, subject) */
Datum
fuzz_subject_matches(PG_FUNCTION_ARGS)
{
	Filter filter = {.subject = text_to_cstring(PG_GETARG_TEXT_PP(0))};
	TupleTableSlot *row =
		MakeSingleTupleTableSlot(CreateTemplateTupleDesc(MSG_SUBJECT + 1), &TTSOpsVirtual);

	row->tts_values[MSG_SUBJECT] = PG_GETARG_DATUM(1);
	row->tts_isnull[MSG_SUBJECT] = false;
	PG_RETURN_BOOL(filter_passes(&filter, ExecStoreVirtualTuple(row)));
}

PG_FUNCTION_INFO_V1(fuzz_rewrite_json);

/* NULL if the quick parser declines. */
Datum
fuzz_rewrite_json(PG_FUNCTION_ARGS)
{
	Jsonb *document = json_quick_parse(text_to_cstring(PG_GETARG_TEXT_PP(0)));
	StringInfo json = makeStringInfo();

	if (document == NULL)
		PG_RETURN_NULL();
	json_text_append(json, document);
	PG_RETURN_TEXT_P(cstring_to_text(json->data));
}
