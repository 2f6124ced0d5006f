#include "core/compat.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"

#include "json/json.h"
#include "json/value.h"
#include "message/field.h"

#define TYPE_HINT "See dbqueue.message_types for the type's columns."

/* Gives a message's field its value. */
typedef void (*Converter)(Message *message, int position, void *source);

static bool
is_json_type(Oid type)
{
	return type == JSONBOID || type == JSONOID;
}

static char *
json_text(JsonbValue *value)
{
	Jsonb *document = JsonbValueToJsonb(value);

	return JsonbToCString(NULL, &document->root, (int) VARSIZE(document));
}

static char *
scalar_text(JsonbValue *value)
{
	switch (value->type)
	{
		case jbvString:
			return pnstrdup(value->val.string.val, value->val.string.len);
		case jbvNumeric:
			return DatumGetCString(
				DirectFunctionCall1(numeric_out, NumericGetDatum(value->val.numeric)));
		case jbvBool:
			return value->val.boolean ? "true" : "false";
		default:
			ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
					errmsg("expected a single value, not a JSON object or array"));
	}
}

static bool
is_json_array(const JsonbValue *value)
{
	return value->type == jbvBinary && JsonContainerIsArray(value->val.binary.data);
}

/* to_jsonb writes int2vector and oidvector as arrays, which their input functions do not read. */
static char *
vector_text(JsonbValue *array)
{
	char *text = json_text(array);

	for (char *at = text; *at != '\0'; at++)
	{
		if (strchr("[],\"", *at) != NULL)
			*at = ' ';
	}
	return text;
}

static bool
is_vector(const JsonbValue *value, Oid type)
{
	if ((type != INT2VECTOROID && type != OIDVECTOROID) || !is_json_array(value))
		return false;

	const JsonbValue *first = getIthJsonbValueFromContainer(value->val.binary.data, 0);

	return first == NULL || !is_json_array(first);
}

/* The input function of money reads by lc_monetary, in which a point may separate thousands. */
static char *
money_text(Numeric number)
{
	return DatumGetCString(
		DirectFunctionCall1(cash_out, DirectFunctionCall1(numeric_cash, NumericGetDatum(number))));
}

static char *
value_text(JsonbValue *value, Oid type)
{
	if (is_json_type(type))
		return json_text(value);
	if (type == MONEYOID && value->type == jbvNumeric)
		return money_text(value->val.numeric);
	return is_vector(value, type) ? vector_text(value) : scalar_text(value);
}

/* Writes a JSON array as an array literal. Arrays within it are further dimensions. */
static void
append_array(StringInfo literal, JsonbValue *array, Oid element_type)
{
	JsonbIterator *iterator = JsonbIteratorInit(array->val.binary.data);
	char delimiter = element_type == BOXOID ? ';' : ',';
	JsonbIteratorToken token;
	JsonbValue element;
	bool is_first = true;

	check_stack_depth();
	appendStringInfoChar(literal, '{');
	while ((token = JsonbIteratorNext(&iterator, &element, true)) != WJB_DONE)
	{
		if (token != WJB_ELEM)
			continue;
		if (!is_first)
			appendStringInfoChar(literal, delimiter);
		is_first = false;

		if (element.type == jbvNull)
			appendStringInfoString(literal, "NULL");
		else if (is_json_array(&element) && !is_json_type(element_type) &&
				 !is_vector(&element, element_type))
			append_array(literal, &element, element_type);
		else
		{
			const char *at = value_text(&element, element_type);

			appendStringInfoChar(literal, '"');
			for (; *at != '\0'; at++)
			{
				if (*at == '"' || *at == '\\')
					appendStringInfoChar(literal, '\\');
				appendStringInfoCharMacro(literal, *at);
			}
			appendStringInfoChar(literal, '"');
		}
	}
	appendStringInfoChar(literal, '}');
}

/*
 * Many programs write every number with a fraction, so 3.0 becomes 3, in arrays too. A string stays
 * as it is, since "25.000" may mean 25000.
 */
static JsonbValue *
without_zero_fractions(Message *message, JsonbValue *value)
{
	if (value->type == jbvNumeric)
	{
		Datum number = NumericGetDatum(value->val.numeric);

		if (DatumGetInt32(DirectFunctionCall1(numeric_scale, number)) > 0 &&
			DatumGetInt32(DirectFunctionCall1(numeric_min_scale, number)) == 0)
		{
			value->val.numeric = DatumGetNumeric(DirectFunctionCall1(numeric_trim_scale, number));
			message->has_zero_fraction = true;
		}
	}
	if (!is_json_array(value))
		return value;

	JsonbIterator *iterator = JsonbIteratorInit(value->val.binary.data);
	JsonbParseState *state = NULL;
	JsonbValue *array = NULL;
	JsonbIteratorToken token;
	JsonbValue item;

	while ((token = JsonbIteratorNext(&iterator, &item, false)) != WJB_DONE)
		array = pushJsonbValue(
			&state, token, token < WJB_BEGIN_ARRAY ? without_zero_fractions(message, &item) : NULL);
	JsonbToJsonbValue(JsonbValueToJsonb(array), value);
	return value;
}

static Datum
input_value(Field *field, JsonbValue *value)
{
	StringInfoData literal;

	if (!field->is_array || !is_json_array(value))
		return InputFunctionCall(&field->input, value_text(value, field->type),
								 field->input_parameter, field->typmod);

	initStringInfo(&literal);
	append_array(&literal, value, field->input_parameter);

	/* The literal is ours, so its NULL must mean null whatever the session has set. */
	int level = Array_nulls ? 0 : NewGUCNestLevel();

	if (level != 0)
		(void) set_config_option("array_nulls", "on", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE,
								 true, 0, false);
	Datum array =
		InputFunctionCall(&field->input, literal.data, field->input_parameter, field->typmod);
	if (level != 0)
		AtEOXact_GUC(true, level);
	return array;
}

static void
convert_json(Message *message, int position, void *source)
{
	Field *field = &message->type->fields[position];
	JsonbValue *value = ((JsonbValue **) source)[position];

	message->field_nulls[position] = value == NULL || value->type == jbvNull;
	if (message->field_nulls[position])
		return;
	if (field->is_integer)
		value = without_zero_fractions(message, value);
	message->fields[position] = field->type == JSONBOID ? JsonbPGetDatum(JsonbValueToJsonb(value))
														: input_value(field, value);
}

/* Prepares the assignment cast from an argument's type, and keeps it with the cached field. */
static void
prepare_cast(const MessageType *type, Field *field, Oid from)
{
	MemoryContext caller = MemoryContextSwitchTo(type->memory);
	CaseTestExpr *input = makeNode(CaseTestExpr);

	input->typeId = from;
	input->typeMod = -1;

	/* A cast from any other type could be a user's function, which may be dropped. */
	Node *cast = message_type_objection(from) != NULL
					 ? NULL
					 : coerce_to_target_type(NULL, (Node *) input, from, field->type, field->typmod,
											 COERCION_ASSIGNMENT, COERCE_IMPLICIT_CAST, -1);

	if (cast == NULL)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("expected type %s, not %s", format_type_be(field->type), format_type_be(from)));
	field->cast = ExecInitExpr((Expr *) cast, NULL);
	field->cast_from = from;
	MemoryContextSwitchTo(caller);
}

typedef struct Arguments
{
	FunctionCallInfo fcinfo;
	int first;
} Arguments;

static void
cast_argument(Message *message, int position, void *source)
{
	const Arguments *arguments = source;
	FunctionCallInfo fcinfo = arguments->fcinfo;
	Field *field = &message->type->fields[position];
	int index = arguments->first + position;

	message->field_nulls[position] = index >= PG_NARGS() || PG_ARGISNULL(index);
	if (message->field_nulls[position])
		return;

	Oid given = get_fn_expr_argtype(fcinfo->flinfo, index);

	message->fields[position] = PG_GETARG_DATUM(index);
	if (given == field->type && field->typmod < 0)
		return;
	if (field->cast == NULL || field->cast_from != given)
		prepare_cast(message->type, field, given);
	Assert(field->cast != NULL);

	ExprContext context = {.type = T_ExprContext,
						   .ecxt_per_query_memory = message->type->memory,
						   .ecxt_per_tuple_memory = CurrentMemoryContext,
						   .caseValue_datum = message->fields[position]};

	message->fields[position] =
		ExecEvalExpr(field->cast, &context, &message->field_nulls[position]);
}

/*
 * A message that could not be packed, or unpacked again, would block its consumers. That can happen
 * with JSON fields: json accepts text that jsonb refuses, and a body cannot tell a JSON null from a
 * missing field.
 */
void
field_check_packable(Message *message, int position)
{
	const Field *field = &message->type->fields[position];

	if (message->field_nulls[position] ||
		(!is_json_type(field->type) && field->type != JSONARRAYOID))
		return;

	Datum given = message->fields[position];
	Jsonb *json =
		DatumGetJsonbP(field->type == JSONBOID ? given : json_from_value(given, field->type));
	JsonbValue scalar;

	if (field->is_required && JsonbExtractScalar(&json->root, &scalar) && scalar.type == jbvNull)
		message->field_nulls[position] = true;
}

static void
convert_argument(Message *message, int position, void *source)
{
	cast_argument(message, position, source);
	field_check_packable(message, position);
}

/* Raises the current error again with the name of the field, if a bad value has caused it. */
static void
report_misfit(const MessageType *type, const Field *field)
{
	ErrorData *error = CopyErrorData();
	int category = ERRCODE_TO_CATEGORY(error->sqlerrcode);

	/* Some input functions call a bad value a syntax error. */
	if (category != ERRCODE_DATA_EXCEPTION && error->sqlerrcode != ERRCODE_SYNTAX_ERROR &&
		category != ERRCODE_PROGRAM_LIMIT_EXCEEDED)
		PG_RE_THROW();

	FlushErrorState();
	ereport(
		ERROR,
		errcode(error->sqlerrcode == ERRCODE_SYNTAX_ERROR ? ERRCODE_INVALID_TEXT_REPRESENTATION
														  : error->sqlerrcode),
		errmsg("invalid value for field \"%s\" of message type \"%s\": %s", field->name, type->name,
			   error->message),
		error->detail != NULL ? errdetail_internal("%s", error->detail) : 0,
		errhint("Pass a value of type %s.", format_type_with_typemod(field->type, field->typmod)));
}

static void
convert_fields(Message *message, Converter convert, void *source)
{
	const MessageType *type = message->type;
	MemoryContext caller = CurrentMemoryContext;
	volatile int position = 0;

	PG_TRY();
	{
		for (; position < type->field_count; position++)
			convert(message, position, source);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		report_misfit(type, &type->fields[position]);
	}
	PG_END_TRY();

	for (int i = 0; i < type->field_count; i++)
	{
		if (message->field_nulls[i] && type->fields[i].is_required)
			ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					errmsg("field \"%s\" of message type \"%s\" must not be missing or null",
						   type->fields[i].name, type->name),
					errhint(TYPE_HINT));
	}
}

static void
fields_from_json(Message *message, Jsonb *body)
{
	const MessageType *type = message->type;
	JsonbValue members[MAX_FIELDS];
	JsonbValue *given[MAX_FIELDS] = {NULL};
	JsonbValue key;

	if (!JB_ROOT_IS_OBJECT(body))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a body of message type \"%s\" must be a JSON object", type->name),
				errhint(TYPE_HINT));

	JsonbIterator *iterator = JsonbIteratorInit(&body->root);

	(void) JsonbIteratorNext(&iterator, &key, true);
	while (JsonbIteratorNext(&iterator, &key, true) == WJB_KEY)
	{
		int position = message_type_find_field(type, key.val.string.val, key.val.string.len);

		if (position < 0)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("message type \"%s\" has no field \"%.*s\"", type->name,
						   key.val.string.len, key.val.string.val),
					errhint(TYPE_HINT));
		given[position] = &members[position];
		(void) JsonbIteratorNext(&iterator, given[position], true);
	}
	message->has_zero_fraction = false;
	convert_fields(message, convert_json, given);
}

void
fields_from_body(Message *message)
{
	if (message->type != NULL)
		return;
	message->type = message_type_lookup(TextDatumGetCString(message->values[MSG_TYPE]));
	if (message->type != NULL)
		fields_from_json(message, DatumGetJsonbP(message->values[MSG_BODY]));
}

void
fields_from_arguments(Message *message, FunctionCallInfo fcinfo, int first)
{
	Arguments arguments = {fcinfo, first};

	if (get_fn_expr_variadic(fcinfo->flinfo) || PG_NARGS() - first > message->type->field_count)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the values do not match the fields of message type \"%s\"",
					   message->type->name),
				errhint(TYPE_HINT));
	convert_fields(message, convert_argument, &arguments);
}

static void
check_readable(Message *message, int position, void *in_binary)
{
	if (!message->field_nulls[position])
		value_check_readable(message->fields[position], message->type->fields[position].type,
							 *(bool *) in_binary);
}

/* Only a visible source queue's values travel in their binary form. */
void
fields_check_readable(Message *message, const QueueDef *queue)
{
	const MessageType *type = message->type;
	int plain = 0;

	while (plain < type->field_count &&
		   (message->field_nulls[plain] ||
			value_is_plainly_readable(message->fields[plain], type->fields[plain].type)))
		plain++;
	if (plain < type->field_count)
		convert_fields(message, check_readable, &(bool){queue->is_visible && queue->is_source});
}
