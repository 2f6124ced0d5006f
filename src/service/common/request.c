/* Parsing and authenticating requests. Their bytes come from the network, and are not trusted. */
#include "core/compat.h"

#include "common/cryptohash.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "catalog/name.h"
#include "json/json.h"
#include "service/common/request.h"

#define DEFAULT_FETCH 100
#define MAX_REASON_BYTES 1024

static const struct
{
	const char *name;
	Protocol protocol;
} operations[] = {
	[OP_FETCH] = {"fetch", PROTOCOL_LISTENER},	 [OP_CONFIRM] = {"confirm", PROTOCOL_LISTENER},
	[OP_TAKE] = {"take", PROTOCOL_WORKER},		 [OP_DONE] = {"done", PROTOCOL_WORKER},
	[OP_FAIL] = {"fail", PROTOCOL_WORKER},		 [OP_EXTEND] = {"extend", PROTOCOL_WORKER},
	[OP_RELEASE] = {"release", PROTOCOL_WORKER},
};

/* This comes before parsing, since the parser recurses. */
static void
check_nesting(const char *json)
{
	bool is_in_string = false;
	int depth = 0;

	for (const char *at = json; *at != '\0'; at++)
	{
		if (*at == '"')
			is_in_string = !is_in_string;
		else if (is_in_string)
			at += *at == '\\' && at[1] != '\0';
		else if (*at == ']' || *at == '}')
			depth--;
		else if ((*at == '[' || *at == '{') && ++depth > MAX_NESTING)
			ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg("request is nested more than %d deep", MAX_NESTING));
	}
}

static void
report_missing(const char *key)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("request lacks \"%s\"", key));
}

static char *
required_text(Jsonb *object, const char *key)
{
	char *value = json_get_text(object, key);

	if (value == NULL)
		report_missing(key);
	return value;
}

/* Returns the member, or `otherwise` if it is missing. Either must be at least `lowest`. */
static int64
integer_from(Jsonb *object, const char *key, int64 lowest, int64 otherwise)
{
	int64 value = json_get_integer(object, key, otherwise);

	if (value < lowest)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"%s\" must be an integer, at least %lld", key, (long long) lowest));
	return value;
}

static int
at_most(int64 value, const char *key, int limit)
{
	if (value > limit)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("\"%s\" is past the limit of %d", key, limit));
	return (int) value;
}

/* For a value that is itself an upper bound, so that giving less still obeys the request. */
static int
cut_to(int64 value, int limit)
{
	return (int) Min(value, limit);
}

static bool
has_member(Jsonb *object, const char *key)
{
	JsonbValue *value = getKeyJsonValueFromContainer(&object->root, key, (int) strlen(key), NULL);

	return value != NULL && value->type != jbvNull;
}

static Operation
parse_operation(Jsonb *object, Protocol protocol)
{
	char *name = required_text(object, "op");

	for (size_t i = 0; i < lengthof(operations); i++)
	{
		if (operations[i].protocol == protocol && strcmp(operations[i].name, name) == 0)
			return i;
	}
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("\"op\" must be %s",
				   protocol == PROTOCOL_LISTENER
					   ? "\"fetch\" or \"confirm\""
					   : "\"take\", \"done\", \"fail\", \"extend\" or \"release\""));
}

static void
hash_secret(Request *request, const char *secret)
{
	pg_cryptohash_ctx *hash = pg_cryptohash_create(PG_SHA256);

	if (pg_cryptohash_init(hash) < 0 ||
		pg_cryptohash_update(hash, (const uint8 *) secret, strlen(secret)) < 0 ||
		pg_cryptohash_final(hash, request->secret_hash, sizeof(request->secret_hash)) < 0)
		elog(ERROR, "could not hash a secret: %s", pg_cryptohash_error(hash));
	pg_cryptohash_free(hash);
}

static void
parse_receipts(Request *request, Jsonb *object, MemoryContext memory)
{
	List *texts = json_get_texts(object, "receipts");

	if (!has_member(object, "receipts"))
		report_missing("receipts");
	request->receipt_count = at_most(list_length(texts), "receipts", MAX_TASKS);
	request->receipts = MemoryContextAlloc(memory, sizeof(Receipt) * request->receipt_count);
	for (int i = 0; i < request->receipt_count; i++)
		request->receipts[i] = receipt_parse(list_nth(texts, i));
}

static void
parse_failure(Request *request, Jsonb *object, MemoryContext memory)
{
	char *reason = json_get_text(object, "reason");

	request->retry = !has_member(object, "retry") || json_get_boolean(object, "retry");
	if (reason == NULL)
		return;

	MemoryContext caller = MemoryContextSwitchTo(memory);

	request->reason = cstring_to_text_with_len(
		reason, pg_mbcliplen(reason, (int) strlen(reason), MAX_REASON_BYTES));
	MemoryContextSwitchTo(caller);
}

void
request_parse(Request *request, Protocol protocol, StringInfo bytes, MemoryContext memory)
{
	const char *role = protocol == PROTOCOL_LISTENER ? "listener" : "worker";

	/* This also refuses zero bytes. */
	(void) pg_verify_mbstr(PG_UTF8, bytes->data, bytes->len, false);
	check_nesting(bytes->data);

	Jsonb *object = json_parse(pg_any_to_server(bytes->data, bytes->len, PG_UTF8));

	*request = (Request){.operation = parse_operation(object, protocol)};
	namestrcpy(&request->client, name_fold(role, required_text(object, role)));

	const char *secret = json_get_text(object, "secret");

	hash_secret(request, secret != NULL ? secret : "");

	if (request->operation == OP_FETCH || request->operation == OP_TAKE)
		request->wait_ms = cut_to(integer_from(object, "wait_ms", 0, 0), MAX_WAIT_MS);
	switch (request->operation)
	{
		case OP_FETCH:
			request->after = integer_from(object, "after", 0, 0);
			request->max_messages =
				cut_to(integer_from(object, "max", 1, DEFAULT_FETCH), MAX_FETCH);
			break;
		case OP_CONFIRM:
			request->upto = integer_from(object, "upto", 0, -1);
			break;
		case OP_TAKE:
			request->tasks = at_most(integer_from(object, "tasks", 1, 1), "tasks", MAX_TASKS);
			request->weight = at_most(integer_from(object, "weight", 0, 1), "weight", PG_INT32_MAX);
			break;
		case OP_FAIL:
			parse_failure(request, object, memory);
			parse_receipts(request, object, memory);
			break;
		case OP_DONE:
		case OP_EXTEND:
		case OP_RELEASE:
			parse_receipts(request, object, memory);
			break;
	}
}

/*
 * It takes the same time wherever the hashes differ, and its error does not show whether the name
 * is known.
 */
void
request_authenticate(const Request *request, const bytea *secret_hash)
{
	static const uint8 no_hash[PG_SHA256_DIGEST_LENGTH];
	bool has_hash = secret_hash != NULL && VARSIZE_ANY_EXHDR(secret_hash) == sizeof(no_hash);
	const uint8 *expected = has_hash ? (const uint8 *) VARDATA_ANY(secret_hash) : no_hash;
	volatile uint8 difference = !has_hash;

	for (size_t i = 0; i < sizeof(no_hash); i++)
		difference |= expected[i] ^ request->secret_hash[i];
	if (difference != 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION),
				errmsg("authentication failed for \"%s\"", NameStr(request->client)));
}
