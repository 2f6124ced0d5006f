/* The routes that show or run a form's calls. No call runs unless all of them are acceptable. */
#include <stdlib.h>

#include "console/actions/act.h"
#include "console/actions/actions.h"
#include "console/actions/form_call.h"

/* Returns the request's JSON, or NULL with the refusal. */
static json_t *
parse(const Request *request, Reply *refusal)
{
	json_error_t error;
	json_t *parsed = json_loadb(request->body, request->size, JSON_REJECT_DUPLICATES, &error);

	if (parsed == NULL)
		*refusal = reply_error(MHD_HTTP_BAD_REQUEST, "22023", error.text);
	return parsed;
}

/* Checks every call. Returns an array with the SQL of each, or NULL with the refusal. */
static json_t *
preview_of(json_t *calls, Reply *refusal)
{
	if (!json_is_array(calls))
	{
		*refusal =
			reply_error(MHD_HTTP_BAD_REQUEST, "22023", "the request needs an array of calls");
		return NULL;
	}

	json_t *preview = must(json_array());
	dbqueue_error error;
	int status = 0;

	for (size_t i = 0; status == 0 && i < json_array_size(calls); i++)
	{
		char *sql;
		size_t size;
		FILE *out = text_open(&sql, &size);

		status = form_call_print(json_array_get(calls, i), out, &error);
		text_close(out);
		json_array_append_new(preview, must(json_string(sql)));
		free(sql);
	}
	if (status == 0)
		return preview;
	*refusal = reply_error(MHD_HTTP_BAD_REQUEST, error.sqlstate, error.message);
	json_decref(preview);
	return NULL;
}

Reply
route_preview(const Request *request)
{
	Reply refusal = {0};
	json_t *calls = parse(request, &refusal);
	json_t *preview = calls != NULL ? preview_of(calls, &refusal) : NULL;

	json_decref(calls);
	return preview != NULL ? reply_json(MHD_HTTP_OK, preview) : refusal;
}

/* Takes an array of calls, and checks nothing else. It is for scripts; the pages use route_act. */
Reply
route_run(const Request *request)
{
	Reply reply = {0};
	json_t *calls = parse(request, &reply);
	json_t *preview = calls != NULL ? preview_of(calls, &reply) : NULL;

	if (preview != NULL)
		reply = act_run(&(Act){.calls = calls});
	json_decref(preview);
	json_decref(calls);
	return reply;
}

/* Takes an object with the members of an Act. */
Reply
route_act(const Request *request)
{
	Reply reply = {0};
	json_t *given = parse(request, &reply);
	Act act = {.calls = json_object_get(given, "calls"),
			   .locks = json_object_get(given, "locks"),
			   .expected = json_object_get(given, "expected"),
			   .accepted = json_object_get(given, "accepted"),
			   .scope = json_string_value(json_object_get(given, "scope")),
			   .is_rehearsal = json_is_true(json_object_get(given, "is_rehearsal")),
			   .keeps_snapshot = json_is_true(json_object_get(given, "keeps_snapshot"))};
	json_t *preview = given != NULL ? preview_of(act.calls, &reply) : NULL;

	act.ticket = preview != NULL ? ticket_spend(request, &reply) : NULL;
	if (act.ticket != NULL)
		reply = act_run(&act);
	json_decref(preview);
	json_decref(given);
	return reply;
}
