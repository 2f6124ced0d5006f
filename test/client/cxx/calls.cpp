// The calls of dbqueue.hpp on a connection: their arguments, their results and their errors.
#include "check.hpp"

using Clock = std::chrono::system_clock;

template <class Action>
static Error
error_of(Action action)
{
	try
	{
		action();
	}
	catch (const Error &error)
	{
		return error;
	}
	throw std::logic_error("nothing was thrown");
}

static std::string
bodies(const std::vector<Message> &messages)
{
	std::string joined;

	for (const Message &message : messages)
		joined += message.body;
	return joined;
}

static void
errors()
{
	Connection db;
	const Error own = error_of(
		[&] {
			db.execute(
				"DO $$BEGIN RAISE 'm' USING ERRCODE = 'ZZ001', DETAIL = 'd', HINT = 'h'; END$$");
		});

	EQUAL(own.sqlstate() + own.what() + own.detail() + own.hint(), "ZZ001mdh");

	const Error library = error_of([&] { Queue(db, "none").enqueue("1"); });

	EQUAL(library.sqlstate(), "42704");
	CHECK(std::string(library.what()).find("\"none\"") != std::string::npos);

	THROWS("08001", Connection("dbname=none"));
	THROWS("08001", Connection("colour=red"));
	THROWS("22021", Queue(db, std::string("q\0x", 3)).enqueue("1"));
	THROWS("22021", Queue(db, "q").enqueue(std::string("1\0002", 3)));
	THROWS("0A000", db.execute("COPY (SELECT 1) TO STDOUT"));
	EQUAL(states(), "");
}

static void
statements()
{
	Connection db("client_encoding=LATIN1");
	const Result result =
		db.execute("SELECT $1::text AS a, $2::text AS b, length($1)", {"\xC3\xAB'", std::nullopt});

	CHECK(result.rows() == 1 && result.columns() == 3);
	CHECK(result.get(0, "a") == "\xC3\xAB'" && !result.get(0, "b") && result.get(0, 2) == "2");
	CHECK(db.execute("SELECT $1::text || $2", {"a", "b"}).get(0, 0) == "ab");
	THROWS("22023", result.get(1, 0));
	THROWS("42703", result.get(0, 3));
	THROWS("42703", result.get(0, "c"));
}

static void
transactions()
{
	Connection db;
	Queue q(db, "q");

	{
		const Transaction transaction(db);

		q.enqueue("1");
		THROWS("25001", Transaction(db));
	}

	Transaction failed(db);

	q.enqueue("2");
	THROWS("22P02", q.enqueue("{"));
	THROWS("25P02", failed.commit());
	THROWS("25P01", failed.commit());

	// libpq breaks off the COPY only when it is given the next statement.
	Transaction copying(db);

	q.enqueue("2");
	db.execute("CREATE TEMPORARY TABLE copied (n integer)");
	THROWS("0A000", db.execute("COPY copied FROM STDIN"));
	THROWS("25P02", copying.commit());

	Transaction ended(db);

	db.execute("ROLLBACK");
	THROWS("25P01", ended.commit());

	Transaction moved = [&]
	{
		Transaction first(db);

		first.set_headers(R"({"trace": 1})");
		q.enqueue("3");
		return Transaction(std::move(first));
	}();

	EQUAL(states(), "");
	moved.commit();
	q.enqueue("4");

	const std::vector<Message> messages = q.dequeue(10);

	EQUAL(bodies(messages), "34");
	CHECK(messages[0].headers == R"({"trace": 1})" && !messages[1].headers);
}

static void
moved_from()
{
	Connection first;
	Queue q(first, "q");
	Connection second(std::move(first));
	Queue moved(std::move(q));

	THROWS("55000", first.execute("SELECT"));
	THROWS("55000", Transaction(first));
	THROWS("55000", Admin(first).view("queues"));
	THROWS("55000", q.enqueue("1"));
	moved.enqueue("1");
	first = std::move(second);
	EQUAL(bodies(Queue(first, "q").dequeue()), "1");
}

static void
header()
{
	Connection db;
	Queue q(db, "typed");
	const std::string body = R"({"price": 123456789012345678901234567890.50})";
	SendOptions options;

	Admin(db).create_message_type("sale", "price numeric");
	Admin(db).create_queue("typed", {{"message_types", "{json,sale}"}});
	options.message_type = "sale";
	options.subject = "a\"\\\n\xC3\xAB";
	options.id = INT64_MAX;
	options.priority = -2;
	options.headers = R"({"n": 1.10})";
	options.delay = 1ms;
	options.ttl = 1h;
	CHECK(q.enqueue(body, options) == INT64_MAX);

	const Message message = q.dequeue(1, forever).at(0);

	CHECK(message.no == 1 && message.id == INT64_MAX && message.priority == -2);
	CHECK(message.type == "sale" && message.subject == options.subject);
	CHECK(message.body == body && message.headers == options.headers);
	CHECK(message.sender == PQuser(db.native()) && !message.origin && !message.receipt);
	CHECK(message.time < message.due && message.due < message.expires && message.attempts == 0);
	CHECK(message.json.find(body) != std::string::npos);
}

static void
filters()
{
	Connection db;
	Queue q(db, "q");
	const auto ids = q.enqueue_batch({"1", "2"});

	q.enqueue("3", {std::nullopt, "three"});
	CHECK(q.enqueue_batch({}).empty());
	EQUAL(bodies(q.browse()), "123");
	EQUAL(bodies(q.browse(1, q.browse().at(0).no)), "2");
	EQUAL(bodies(q.browse(9, 0, {std::nullopt, ids[1]})), "2");
	THROWS("42704", q.browse(9, 0, {std::nullopt, std::nullopt, "none"}));
	EQUAL(bodies(q.dequeue(9, 0s, {"three"})), "3");
	EQUAL(bodies(q.dequeue()), "1");
}

// In C these would mean the default, no limit, or for ever.
static void
zeros_and_negatives()
{
	Connection db;
	Queue q(db, "q");
	SendOptions no_time;

	no_time.ttl = 0s;
	CHECK(q.dequeue(1, -1ms).empty());
	THROWS("22023", q.enqueue("1", no_time));
	THROWS("22023", q.enqueue_unique("k", "1", {false, 0s}));
	q.enqueue("1");
	THROWS("22023", q.receive(1, 0s));
	THROWS("22023", q.dequeue(-1));
	CHECK(q.dequeue(0).empty() && q.receive(0).empty() && q.browse(0).empty());
	EQUAL(states(), "ready 0");
	EQUAL(bodies(q.dequeue(1, forever - 1ms)), "1");
	CHECK(q.history(0).empty());
}

static void
times()
{
	const Clock::time_point epoch;

	EQUAL(Time(epoch + 86400s + 1ns).text(), "1970-01-02T00:00:00.000001+00:00");
	EQUAL(Time(epoch - 1ns).text(), "1970-01-01T00:00:00.000000+00:00");
	EQUAL(Time(epoch - 1ms).text(), "1969-12-31T23:59:59.999000+00:00");
	EQUAL(Time(Clock::time_point::max()).text(), "2262-04-11T23:47:16.854776+00:00");
	THROWS("22008", Time(std::chrono::time_point<Clock, std::chrono::seconds>::max()));

	Connection db("options=-ctimezone=Asia/Tokyo");
	Queue q(db, "q");
	const std::int64_t id = q.enqueue_at(epoch + 4102444800s, "1");

	CHECK(q.track(id).at(0).due == "2100-01-01T09:00:00+09:00");
	CHECK(q.reschedule(id, "2101-01-01T00:00:00Z") == 1);
	CHECK(q.track(id).at(0).due == "2101-01-01T09:00:00+09:00");
	CHECK(q.cancel(id) == 1 && q.track(id).at(0).state == "cancelled");
}

static void
unique_keys()
{
	Connection db;
	Queue q(db, "q");
	UniqueOptions debounce{true, std::nullopt, std::nullopt, Clock::now() + 1h};
	const auto [id, outcome] = q.enqueue_unique("k", "1");

	CHECK(outcome == Outcome::enqueued);
	CHECK(q.enqueue_unique("k", "2").outcome == Outcome::skipped);
	CHECK(q.enqueue_unique("k", "3", debounce).id == id);
	EQUAL(states(), "delayed 0");
	debounce.max_delay = 0s;
	CHECK(q.enqueue_unique("k", "4", debounce, {std::nullopt, "s"}).outcome == Outcome::replaced);
	EQUAL(bodies(q.dequeue(1, forever, {"s"})), "4");

	q.cancel(q.enqueue_unique("w", "5", {false, 1h}).id);
	CHECK(q.enqueue_unique("w", "6", {false, 1h}).outcome == Outcome::skipped);
}

static void
request_and_reply()
{
	Connection db;
	Queue q(db, "q");
	const std::int64_t id = q.enqueue("6", {std::nullopt, "square"});
	std::thread server(
		[]
		{
			Connection own;

			Queue(own, "q").receive(1, 1h, forever).at(0).nack("busy", 0s);
			Queue(own, "q").receive(1, 1h, forever).at(0).complete("36");
		});
	const Job job = q.track(id, forever).at(0);

	server.join();
	CHECK(job.state == "done" && job.result == "36" && job.last_error == "busy");
	CHECK(job.no > 0 && job.attempts == 2 && job.finished_at && !job.due && !job.message);

	CHECK(q.history(1).at(0).message.value().body == "6");
	CHECK(q.history(9, {std::nullopt, id}).size() == 1);
	CHECK(q.history(9, {std::nullopt, std::nullopt, "square", "done"}).size() == 1);
	CHECK(q.history(9, {std::nullopt, std::nullopt, "square", "dead"}).empty());
	CHECK(q.history(9, {job.finished_at, id}).empty());
}

static void
redriving()
{
	Connection db;
	Queue q(db, "q");
	Queue dead(db, "dead");

	q.enqueue_batch({"1", "2"});
	for (Lease &lease : q.receive(2))
		lease.reject();

	const std::vector<Message> letters = dead.browse();

	THROWS("42704", dead.redrive_messages({letters.at(1).no}, "none"));
	CHECK(dead.redrive_messages({letters.at(1).no}) == 1);
	EQUAL(bodies(q.browse()), "2");
}

static void
keys()
{
	Connection db;
	Queue q(db, "keyed");

	Admin(db).define("queue", "keyed", R"({"key": "subject"})");
	q.enqueue_batch({"1", "2", "3"}, {std::nullopt, "ann"});
	q.enqueue("4");

	const std::vector<Lease> head = q.receive(1, 1h, 0s, {"ann"});

	await([&] { return q.keys(1, "ann").at(0).oldest_age > 0s; });

	const Key ann = q.keys(1, "ann").at(0);
	const Key none = q.keys().at(1);

	CHECK(ann.key == "ann" && ann.waiting == 2 && ann.in_flight == 1);
	CHECK(ann.blocked_by == head.at(0)->no && ann.oldest_age >= 1s);
	CHECK(!none.key && !none.blocked_by && q.keys(0).empty());
}

static void
subscriptions()
{
	Connection db;
	Admin admin(db);
	Subscription search(db, "search");

	admin.define("queue", "log", R"({"role": "source"})");
	admin.create_subscription("search", "log", {{"retention", "1 h"}});
	Queue(db, "log").enqueue_batch({"1", "2", "3"});

	const Message first = search.peek(1, forever).at(0);

	EQUAL(bodies(search.peek(9, 0s, first.receipt)), "23");
	CHECK(search.confirm(first) && !search.confirm(first));
	CHECK(search.peek(0).empty() && search.consume(0).empty());
	{
		const Transaction transaction(db);

		EQUAL(bodies(search.consume(1, forever)), "2");
	}

	const std::vector<Message> rest = search.consume(9, forever);

	EQUAL(bodies(rest), "23");
	THROWS("22023", search.confirm(rest[0]));
	CHECK(!search.rewind_to(Clock::now() + 1h) && !admin.rewind_to("search", Clock::now() + 1h));
	CHECK(search.rewind_to(rest[0].time) <= rest[0].no);
	CHECK(admin.rewind_to("search", first.time) == first.no);
	EQUAL(bodies(search.consume(9, forever)), "123");
	admin.drop_service("search");
}

static void
administration()
{
	Connection db;
	Admin admin(db);

	CHECK(admin.define("queue", "source", R"({"role": "source"})") == Change::created);
	CHECK(admin.define("queue", "source") == Change::unchanged);
	CHECK(admin.define("queue", "source", R"({"capacity": 5})") == Change::altered);
	admin.set_option("queue", "source", "capacity", std::nullopt);
	CHECK(admin.define("queue", "source", R"({"capacity": null})") == Change::unchanged);

	admin.create_transfer("move", "source", "q");
	admin.pause("move");
	CHECK(admin.view("services").get(0, "state") == "paused");
	admin.resume("move");
	Queue(db, "source").enqueue("1");
	EQUAL(bodies(Queue(db, "q").dequeue(1, forever)), "1");
	admin.drop_service("move");

	admin.create_cron("tick", "q", "1 s", {{"body", "7"}, {"subject", std::nullopt}});
	EQUAL(bodies(Queue(db, "q").dequeue(1, forever)), "7");
	admin.drop_service("tick");
	db.execute("SET timezone = UTC");
	CHECK(admin.cron_times("@daily").size() == 5 && admin.cron_times("@daily", {}, {}, 0).empty());
	EQUAL(admin.cron_times("0 9 * * *", "Asia/Tokyo", "2030-01-01T12:00Z", 2).at(1),
		  "2030-01-03T00:00:00+00:00");

	CHECK(admin.call("purge", {{"queue", "dead"}}).get(0, 0) == "0");
	THROWS("42602", admin.call("purge(); --"));
}

static void
blocked_service()
{
	Connection db;
	Admin admin(db);
	Queue source(db, "outgoing");

	admin.create_queue("outgoing", {{"role", "source"}, {"dead_letter", "dead"}});
	admin.create_queue("picky");
	db.execute("CREATE INDEX ON dbq.picky ((1 / (msg_id - 1)))");
	admin.create_transfer("stuck", "outgoing", "picky");
	source.enqueue_batch({"1", "2"});

	const auto find_problem = [&]() -> std::optional<Problem>
	{
		for (const Problem &problem : admin.domain_health(1min))
		{
			if (problem.problem.find("division by zero") != std::string::npos)
				return problem;
		}
		return std::nullopt;
	};

	await(find_problem);

	const Problem problem = find_problem().value();
	const std::int64_t first = source.browse().at(0).no;

	CHECK(problem.data_source == "local" && problem.severity == "error");
	CHECK(problem.entity.find("stuck") != std::string::npos && !problem.remedy.empty());
	THROWS("55000", admin.skip_message("stuck", first + 1));
	admin.skip_message("stuck", first);
	EQUAL(bodies(Queue(db, "picky").dequeue(1, forever)), "2");
	EQUAL(bodies(Queue(db, "dead").dequeue()), "1");
	admin.drop_service("stuck");
}

static void
backfilling()
{
	Connection db;
	Admin admin(db);
	Queue changes(db, "changes");

	db.execute("CREATE TABLE items (n integer PRIMARY KEY)");
	db.execute("INSERT INTO items VALUES (1), (2), (3)");
	admin.create_queue("changes");
	admin.call("create_capture",
			   {{"name", "items"}, {"source_table", "items"}, {"queue", "changes"}});
	admin.backfill("items", 2);
	CHECK(changes.browse().size() == 3);
	EQUAL(ask("SELECT count(DISTINCT xmin::text) FROM dbq.changes"), "2");
	THROWS("42704", admin.backfill("none"));

	const Transaction transaction(db);

	THROWS("25001", admin.backfill("items"));
}

static void
definitions()
{
	Connection db;
	Admin admin(db);

	admin.define("queue", "exported", R"({"capacity": 5})");

	const std::vector<std::string> exported = admin.definitions();

	admin.drop_queue("exported");
	for (const std::string &statement : exported)
		db.execute(statement);
	CHECK(admin.define("queue", "exported", R"({"capacity": 5})") == Change::unchanged);
}

static void
taking_over()
{
	Connection db;
	const Transaction transaction(db);

	Admin(db).call("create_domain", {{"name", "shop"}, {"data_source", "hq"}});
	db.execute("SET LOCAL track_functions = 'all'");
	Admin(db).take_over_domain();
	CHECK(db.execute("SELECT pg_stat_get_xact_function_calls('dbqueue.take_over_domain'::regproc)")
			  .get(0, 0) == "1");
}

int
main()
{
	return run_cases({CASE(errors), CASE(statements), CASE(transactions), CASE(moved_from),
					  CASE(header), CASE(filters), CASE(zeros_and_negatives), CASE(times),
					  CASE(unique_keys), CASE(request_and_reply), CASE(redriving), CASE(keys),
					  CASE(subscriptions), CASE(administration), CASE(blocked_service),
					  CASE(backfilling), CASE(definitions), CASE(taking_over)});
}
