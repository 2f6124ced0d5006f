/* Calls libdbqueue's queuing and administration, on the empty database that PG* names. */
#include "check.h"

static void
test_administration(void)
{
	CHECK(dbqueue_create_message_type(conn, "sale", "price numeric", NULL, &error) == 0);
	CHECK(dbqueue_create_queue(conn, "dead", NULL, &error) == 0);
	CHECK(dbqueue_create_queue(conn, "q",
							   ARGUMENTS({"message_types", "{json,sale}"}, {"dead_letter", "dead"}),
							   &error) == 0);
	CHECK(dbqueue_create_queue(conn, "q", NULL, &error) < 0 && equal(error.sqlstate, "42710"));
	CHECK(dbqueue_create_queue(conn, "q", NULL, NULL) < 0);
	CHECK(dbqueue_create_queue(conn, "source", ARGUMENTS({"role", "source"}), &error) == 0);
	CHECK(dbqueue_create_transfer(conn, "move", "source", "q", NULL, &error) == 0);
	CHECK(dbqueue_set_option(conn, "transfer", "move", "retention", "1 hour", &error) == 0);
	CHECK(dbqueue_set_option(conn, "transfer", "move", "message_types", "{json}", &error) == 0);
	CHECK(dbqueue_set_option(conn, "queue", "q", "capacity", "100", &error) == 0);
	CHECK(dbqueue_set_option(conn, "queue", "q", "capacity", NULL, &error) == 0);
	CHECK(dbqueue_pause(conn, "move", &error) == 0);
	CHECK(yields(dbqueue_view(conn, "services", &error), "state", "paused"));
	CHECK(dbqueue_resume(conn, "move", &error) == 0);
	CHECK(dbqueue_drop_queue(conn, "source", NULL, &error) < 0 && error.hint[0] != '\0');
	CHECK(dbqueue_drop_service(conn, "move", NULL, &error) == 0);
	CHECK(dbqueue_drop_queue(conn, "source", NULL, &error) == 0);

	CHECK(dbqueue_call(conn, "flush\"(); --", NULL, &error) == NULL &&
		  equal(error.sqlstate, "42602"));
	CHECK(dbqueue_call(conn, "purge", ARGUMENTS({"queue\"", "q"}), &error) == NULL &&
		  equal(error.sqlstate, "42602"));
	CHECK(dbqueue_view(conn, "queues q", &error) == NULL && equal(error.sqlstate, "42602"));
}

static void
test_header(void)
{
	const int64_t id = INT64_MAX;
	const char *body = "{\"price\": 123456789012345678901234567890.50}";
	dbqueue_send_options send = {.message_type = "sale",
								 .subject = "a\"\\\n\xC3\xAB",
								 .id = &id,
								 .priority = -2,
								 .headers = "{\"n\": 1.10}",
								 .ttl_ms = 1000000};
	dbqueue_messages messages;
	int64_t given;

	CHECK(dbqueue_enqueue(conn, "q", body, &send, &given, &error) == 0 && given == id);

	PQclear(PQexec(conn, "BEGIN"));
	CHECK(dbqueue_dequeue(conn, "q", NULL, &messages, &error) == 1);
	dbqueue_messages_free(&messages);
	PQclear(PQexec(conn, "ROLLBACK"));

	dbqueue_read_options read = {.id = &id, .wait_ms = DBQUEUE_FOREVER};

	CHECK(dbqueue_dequeue(conn, "q", &read, &messages, &error) == 1);

	const dbqueue_message *message = messages.items[0];

	CHECK(message->id == id && message->priority == -2 && message->attempts == 0);
	CHECK(equal(message->type, "sale") && equal(message->subject, send.subject));
	CHECK(equal(message->body, body) && equal(message->headers, send.headers));
	CHECK(equal(message->sender, PQuser(conn)) && strcmp(message->expires, message->time) > 0);
	CHECK(message->origin == NULL && message->due == NULL && message->receipt == NULL);
	dbqueue_messages_free(&messages);
	CHECK(dbqueue_dequeue(conn, "q", NULL, &messages, &error) == 0 && messages.count == 0);
}

static void
test_leases(void)
{
	const char *bodies[] = {"null", "\"\\\\\"", "[3]"};
	dbqueue_send_options send = {.message_type = "json"};
	dbqueue_read_options read = {.max_messages = 10, .lease_ms = 1000000};
	dbqueue_messages leased;
	dbqueue_messages seen;
	int64_t ids[3];

	CHECK(dbqueue_enqueue_batch(conn, "q", bodies, 3, &send, ids, &error) == 0);
	CHECK(dbqueue_receive(conn, "q", &read, &leased, &error) == 3);
	for (int i = 0; i < 3; i++)
		CHECK(leased.items[i]->id == ids[i] && equal(leased.items[i]->body, bodies[i]));

	CHECK(dbqueue_extend_lease(conn, "q", leased.items[2]->receipt, 2000000, &error) == 1);
	read.after = leased.items[1]->no;
	CHECK(dbqueue_browse(conn, "q", &read, &seen, &error) == 1);
	CHECK(strcmp(seen.items[0]->due, leased.items[2]->due) > 0);
	dbqueue_messages_free(&seen);

	CHECK(dbqueue_ack(conn, "q", leased.items[0]->receipt, &error) == 1);
	CHECK(dbqueue_ack(conn, "q", leased.items[0]->receipt, &error) == 0);
	CHECK(dbqueue_ack(conn, "q", "nonsense", &error) < 0);
	CHECK(dbqueue_nack(conn, "q", leased.items[1]->receipt, -1, "hopeless", false, &error) == 1);
	CHECK(dbqueue_nack(conn, "q", leased.items[2]->receipt, 0, NULL, true, &error) == 1);
	dbqueue_messages_free(&leased);

	CHECK(dbqueue_dequeue(conn, "q", NULL, &seen, &error) == 1 && seen.items[0]->attempts == 1);
	dbqueue_messages_free(&seen);
	CHECK(dbqueue_browse(conn, "dead", NULL, &seen, &error) == 1);
	CHECK(strstr(seen.items[0]->headers, "hopeless") != NULL);
	dbqueue_messages_free(&seen);
	CHECK(yields(dbqueue_call(conn, "purge", ARGUMENTS({"queue", "dead"}), &error), "purge", "1"));
}

static void
test_bad_connections(void)
{
	dbqueue_messages messages;

	CHECK(dbqueue_dequeue(NULL, "q", NULL, &messages, &error) < 0 && messages.count == 0);
	CHECK(equal(error.sqlstate, "08006"));
	CHECK(PQsetClientEncoding(conn, "LATIN1") == 0);
	CHECK(dbqueue_dequeue(conn, "q", NULL, &messages, &error) < 0);
	CHECK(strstr(error.hint, "UTF8") != NULL);
	CHECK(dbqueue_worker_open("inproc://none", NULL, &error) == NULL);
	CHECK(equal(error.sqlstate, "22023"));
}

int
main(void)
{
	conn = PQconnectdb("client_encoding=UTF8");
	test_administration();
	test_header();
	test_leases();
	test_bad_connections();
	PQfinish(conn);
	puts(dbqueue_version());
	return EXIT_SUCCESS;
}
