/* Calls libdbqueue's jobs, keys, crons and subscriptions, on the empty database that PG* names. */
#include "check.h"

static void
execute(const char *sql)
{
	PGresult *result = PQexec(conn, sql);

	CHECK(PQresultStatus(result) != PGRES_FATAL_ERROR);
	PQclear(result);
}

static bool
refused(int64_t returned, const char *sqlstate)
{
	return returned == -1 && equal(error.sqlstate, sqlstate);
}

static int
count_rows(PGresult *result)
{
	int count = result != NULL ? PQntuples(result) : -1;

	PQclear(result);
	return count;
}

static bool
is_due_at(int64_t id, const char *time)
{
	dbqueue_jobs jobs;
	bool matches = dbqueue_track(conn, "q", id, 0, &jobs, &error) == 1 &&
				   equal(jobs.items[0]->state, "delayed") && equal(jobs.items[0]->due, time);

	dbqueue_jobs_free(&jobs);
	return matches;
}

static void
test_define(void)
{
	const char *options = "{\"history\": \"1 h\", \"dead_letter\": \"dead\"}";

	CHECK(dbqueue_define(conn, "queue", "dead", NULL, &error) == DBQUEUE_CREATED);
	CHECK(dbqueue_define(conn, "queue", "q", NULL, &error) == DBQUEUE_CREATED);
	CHECK(dbqueue_define(conn, "queue", "q", options, &error) == DBQUEUE_ALTERED);
	CHECK(dbqueue_define(conn, "queue", "q", options, &error) == DBQUEUE_UNCHANGED);
	CHECK(refused(dbqueue_define(conn, "queue", "q", "{\"colour\": 1}", &error), "22023"));
}

static void
test_times(void)
{
	const int64_t big = INT64_MIN;
	int64_t id;

	CHECK(dbqueue_enqueue_at(conn, "q", "2100-01-02T03:04:05.678901+01:00", "1",
							 &(dbqueue_send_options){.id = &big}, &id, &error) == 0);
	CHECK(id == big && is_due_at(id, "2100-01-02T02:04:05.678901+00:00"));
	CHECK(dbqueue_reschedule(conn, "q", id, "2101-01-02T00:00:00Z", &error) == 1);
	CHECK(is_due_at(id, "2101-01-02T00:00:00+00:00"));
	CHECK(dbqueue_cancel(conn, "q", id, &error) == 1);
	CHECK(dbqueue_cancel(conn, "q", id, &error) == 0);
	CHECK(dbqueue_reschedule(conn, "q", id, "2101-01-02Z", &error) == 0);

	CHECK(refused(dbqueue_enqueue_at(conn, "q", "soon", "1", NULL, NULL, &error), "22007"));
	CHECK(refused(dbqueue_enqueue_at(conn, "q", NULL, "1", NULL, NULL, &error), "22004"));
	CHECK(refused(dbqueue_enqueue_at(conn, "q", "2100-01-01Z", "1",
									 &(dbqueue_send_options){.delay_ms = 1}, NULL, &error),
				  "22023"));
}

static void
test_unique(void)
{
	dbqueue_unique_options later = {.replace = true, .run_at = "2100-01-01T00:00:00Z"};
	dbqueue_unique_options window = {.within_ms = 1000000};
	dbqueue_messages taken;
	int64_t first;
	int64_t again;

	CHECK(dbqueue_enqueue_unique(conn, "q", "k", "1", NULL, NULL, &first, &error) ==
		  DBQUEUE_ENQUEUED);
	CHECK(dbqueue_enqueue_unique(conn, "q", "k", "2", NULL, NULL, &again, &error) ==
		  DBQUEUE_SKIPPED);
	CHECK(again == first);
	CHECK(dbqueue_enqueue_unique(conn, "q", "k", "3", &later, NULL, NULL, &error) ==
		  DBQUEUE_REPLACED);
	CHECK(is_due_at(first, "2100-01-01T00:00:00+00:00"));
	later.max_delay_ms = 1;
	CHECK(dbqueue_enqueue_unique(conn, "q", "k", "4", &later,
								 &(dbqueue_send_options){.subject = "s"}, NULL,
								 &error) == DBQUEUE_REPLACED);
	CHECK(dbqueue_dequeue(conn, "q", &(dbqueue_read_options){.wait_ms = DBQUEUE_FOREVER}, &taken,
						  &error) == 1);
	CHECK(equal(taken.items[0]->body, "4") && equal(taken.items[0]->subject, "s"));
	dbqueue_messages_free(&taken);

	CHECK(dbqueue_enqueue_unique(conn, "q", "w", "5", &window, NULL, &first, &error) ==
		  DBQUEUE_ENQUEUED);
	CHECK(dbqueue_cancel(conn, "q", first, &error) == 1);
	CHECK(dbqueue_enqueue_unique(conn, "q", "w", "6", &window, NULL, NULL, &error) ==
		  DBQUEUE_SKIPPED);
	window.replace = true;
	CHECK(
		refused(dbqueue_enqueue_unique(conn, "q", "w", "7", &window, NULL, NULL, &error), "22023"));
}

static void
test_results(void)
{
	const char *result = "{\"sum\": 123456789012345678901234567890.50}";
	dbqueue_messages leased;
	dbqueue_jobs jobs;
	int64_t id;

	CHECK(refused(dbqueue_set_headers(conn, "{\"trace\": 1}", &error), "25P01"));
	execute("BEGIN");
	CHECK(dbqueue_set_headers(conn, "{\"trace\": 1}", &error) == 0);
	CHECK(dbqueue_enqueue(conn, "q", "8", &(dbqueue_send_options){.subject = "sum"}, &id, &error) ==
		  0);
	CHECK(dbqueue_track(conn, "q", id, 0, &jobs, &error) == 1 && jobs.items[0]->no == 0);
	dbqueue_jobs_free(&jobs);
	execute("COMMIT");
	CHECK(yields(PQexec(conn, "SHOW dbqueue.headers"), "dbqueue.headers", ""));

	CHECK(dbqueue_receive(conn, "q", NULL, &leased, &error) == 1);
	CHECK(dbqueue_release(conn, "q", leased.items[0]->receipt, 0, &error) == 1);
	CHECK(dbqueue_release(conn, "q", leased.items[0]->receipt, 0, &error) == 0);
	dbqueue_messages_free(&leased);
	CHECK(dbqueue_receive(conn, "q", NULL, &leased, &error) == 1 && leased.items[0]->attempts == 1);
	CHECK(dbqueue_nack(conn, "q", leased.items[0]->receipt, 0, "too cold", true, &error) == 1);
	dbqueue_messages_free(&leased);
	CHECK(dbqueue_receive(conn, "q", NULL, &leased, &error) == 1);
	CHECK(dbqueue_complete(conn, "q", leased.items[0]->receipt, result, &error) == 1);
	CHECK(dbqueue_complete(conn, "q", leased.items[0]->receipt, NULL, &error) == 0);

	CHECK(dbqueue_track(conn, "q", id, DBQUEUE_FOREVER, &jobs, &error) == 1);

	const dbqueue_job *job = jobs.items[0];

	CHECK(job->no == leased.items[0]->no && equal(job->state, "done") && job->attempts == 2);
	CHECK(equal(job->result, result) && equal(job->last_error, "too cold"));
	CHECK(strcmp(job->finished_at, leased.items[0]->time) > 0 && job->finished_at[10] == 'T');
	CHECK(job->due == NULL && job->message == NULL);
	dbqueue_jobs_free(&jobs);
	dbqueue_messages_free(&leased);

	CHECK(dbqueue_history(conn, "q", &(dbqueue_history_options){.id = &id}, &jobs, &error) == 1);
	job = jobs.items[0];
	CHECK(equal(job->state, "done") && job->attempts == 2 && equal(job->result, result));
	CHECK(job->message->no == job->no && equal(job->message->body, "8"));
	CHECK(equal(job->message->headers, "{\"trace\": 1}"));
	dbqueue_jobs_free(&jobs);
	CHECK(jobs.count == 0 && jobs.items == NULL);

	CHECK(refused(dbqueue_track(conn, "dead", id, 1, &jobs, &error), "55000") && jobs.count == 0);
}

static int
count_history(const dbqueue_history_options *options)
{
	dbqueue_jobs jobs;
	int count = dbqueue_history(conn, "q", options, &jobs, &error);

	dbqueue_jobs_free(&jobs);
	return count;
}

/* The tests above have left four messages in the history. */
static void
test_history(void)
{
	dbqueue_jobs page;

	CHECK(count_history(NULL) == 4);
	CHECK(count_history(&(dbqueue_history_options){.outcome = "cancelled"}) == 2);
	CHECK(count_history(&(dbqueue_history_options){.subject = "sum"}) == 1);
	CHECK(refused(count_history(&(dbqueue_history_options){.outcome = "lost"}), "22023"));
	CHECK(dbqueue_history(conn, "q", &(dbqueue_history_options){.max_messages = 1}, &page,
						  &error) == 1);
	CHECK(count_history(&(dbqueue_history_options){.before = page.items[0]->finished_at}) == 3);
	dbqueue_jobs_free(&page);
}

static void
test_redrive(void)
{
	const int64_t numbers[] = {INT64_MIN, 1, 3, INT64_MAX};

	execute("SELECT dbqueue.create_queue('other'); SELECT dbqueue.enqueue_batch('q', '{1,2,3}')");
	execute("SELECT dbqueue.nack('q', receipt, retry => false) FROM dbqueue.receive('q', 3)");
	CHECK(dbqueue_redrive_messages(conn, "dead", NULL, 0, NULL, &error) == 0);
	CHECK(dbqueue_redrive_messages(conn, "dead", numbers, 2, "other", &error) == 1);
	CHECK(dbqueue_redrive_messages(conn, "dead", numbers, 4, NULL, &error) == 1);
	CHECK(yields(PQexec(conn, "TABLE dbq.other"), "body", "1"));
	CHECK(yields(PQexec(conn, "TABLE dbq.dead"), "body", "2"));
	CHECK(yields(PQexec(conn, "TABLE dbq.q"), "body", "3"));
}

static void
test_keys_and_crons(void)
{
	CHECK(dbqueue_define(conn, "queue", "keyed", "{\"key\": \"subject\"}", &error) > 0);
	execute("SELECT dbqueue.enqueue('keyed', '1', subject => s) FROM unnest('{a,a,b}'::text[]) s");
	CHECK(count_rows(dbqueue_keys(conn, "keyed", 0, NULL, &error)) == 2);
	CHECK(count_rows(dbqueue_keys(conn, "keyed", 1, NULL, &error)) == 1);
	CHECK(yields(dbqueue_keys(conn, "keyed", 0, "a", &error), "waiting", "2"));
	CHECK(dbqueue_keys(conn, "none", 0, NULL, &error) == NULL && equal(error.sqlstate, "42704"));

	CHECK(count_rows(dbqueue_cron_times(conn, "@daily", NULL, NULL, 0, &error)) == 5);
	CHECK(yields(dbqueue_cron_times(conn, "30 9 * * *", "Asia/Tokyo", "2030-01-02Z", 1, &error),
				 "at", "2030-01-02T00:30:00+00:00"));
	CHECK(dbqueue_create_cron(conn, "leap", "other", "0 0 29 2 *", ARGUMENTS({"missed", "none"}),
							  &error) == 0);
	CHECK(dbqueue_define(conn, "cron", "leap",
						 "{\"queue\": \"other\", \"cron\": \"0 0 29 2 *\", \"missed\": \"none\"}",
						 &error) == DBQUEUE_UNCHANGED);
}

static void
test_subscriptions(void)
{
	dbqueue_messages first;
	dbqueue_messages rest;

	CHECK(dbqueue_create_queue(conn, "log", ARGUMENTS({"role", "source"}), &error) == 0);
	CHECK(dbqueue_create_subscription(conn, "s", "log", ARGUMENTS({"retention", "1 h"}), &error) ==
		  0);
	execute("SELECT dbqueue.enqueue_batch('log', '{1,2,3}')");

	CHECK(dbqueue_peek(conn, "s", 1, DBQUEUE_FOREVER, NULL, &first, &error) == 1);
	CHECK(dbqueue_peek(conn, "s", 0, 0, first.items[0]->receipt, &rest, &error) == 2);
	dbqueue_messages_free(&rest);
	CHECK(dbqueue_confirm(conn, "s", first.items[0]->receipt, &error) == 1);
	CHECK(dbqueue_confirm(conn, "s", first.items[0]->receipt, &error) == 0);
	CHECK(refused(dbqueue_confirm(conn, "s", "nonsense", &error), "22023"));

	CHECK(dbqueue_consume(conn, "s", 0, DBQUEUE_FOREVER, &rest, &error) == 2);
	CHECK(equal(rest.items[0]->body, "2") && rest.items[0]->receipt == NULL);
	dbqueue_messages_free(&rest);
	CHECK(dbqueue_consume(conn, "s", 0, 1, &rest, &error) == 0);
	CHECK(refused(dbqueue_consume(conn, "leap", 0, 0, &rest, &error), "42809") && rest.count == 0);

	CHECK(dbqueue_rewind_to(conn, "s", "2100-01-01Z", &error) == 0);
	CHECK(dbqueue_rewind_to(conn, "s", first.items[0]->time, &error) == first.items[0]->no);
	CHECK(dbqueue_consume(conn, "s", 2, DBQUEUE_FOREVER, &rest, &error) == 2);
	CHECK(equal(rest.items[0]->body, "1"));
	dbqueue_messages_free(&rest);
	dbqueue_messages_free(&first);
}

/* Times and intervals must not depend on how the connection would print them. */
int
main(void)
{
	conn = PQconnectdb("client_encoding=UTF8");
	execute("SET timezone = UTC; SET datestyle = 'SQL, DMY'; SET intervalstyle = sql_standard;"
			" SET search_path = ''; SET client_min_messages = warning");
	test_define();
	test_times();
	test_unique();
	test_results();
	test_history();
	test_redrive();
	test_keys_and_crons();
	test_subscriptions();
	PQfinish(conn);
	return EXIT_SUCCESS;
}
