// What becomes of a Lease, in each way that it, its transaction and its connection can end.
#include <array>
#include <csignal>
#include <future>
#include <poll.h>

#include "check.hpp"

template <class... Types>
constexpr bool are_safely_movable = ((std::is_nothrow_move_constructible_v<Types> &&
									  std::is_nothrow_move_assignable_v<Types> &&
									  std::is_nothrow_destructible_v<Types>) &&...);

template <class... Types>
constexpr bool have_one_owner = ((!std::is_copy_constructible_v<Types> &&
								  !std::is_copy_assignable_v<Types>) &&...);

static_assert(are_safely_movable<Connection, Transaction, Queue, Message, Lease, Subscription,
								 Admin, Result, Subscriber, Listener, Worker, Task, Error>);
static_assert(
	have_one_owner<Connection, Transaction, Lease, Result, Subscriber, Listener, Worker, Task>);

using Plain = std::unique_ptr<PGconn, decltype(&PQfinish)>;

// The lease outlives its batch and its Queue.
static Lease
new_lease(Connection &db, Duration time = 1h)
{
	ask("SELECT dbqueue.enqueue('q', '1')");
	return std::move(Queue(db, "q").receive(1, time).at(0));
}

static void
terminate_backend(Connection &db)
{
	const std::string pid = std::to_string(PQbackendPID(db.native()));

	EQUAL(ask("SELECT pg_terminate_backend(" + pid + ", 180000)"), "t");
}

static void
each_way_to_settle()
{
	Connection db;
	Queue q(db, "q");
	const auto ids = q.enqueue_batch({"1", "2", "3", "4", "5", "6", "7"});

	{
		std::vector<Lease> leases = q.receive(10, 1h);

		CHECK(leases.size() == 7 && leases[0]->body == "1" && (*leases[0]).attempts == 1);
		CHECK(leases[0].ack() && !leases[0].is_unsettled() && leases[0]->body == "1");
		THROWS("55000", leases[0].nack());
		THROWS("55000", leases[0].extend());
		CHECK(leases[1].complete("[1.50]"));
		CHECK(leases[2].nack("later"));
		CHECK(leases[3].nack(std::nullopt, -1ms));
		CHECK(leases[4].reject("hopeless"));
		CHECK(leases[5].release());
		CHECK(leases[6].extend(2h) && leases[6].is_unsettled());
		CHECK(q.track(ids[6]).at(0).due > leases[6]->due);
		CHECK(leases[6].release(1h));
	}
	EQUAL(states(), "delayed 1 later, ready 1, ready 0, delayed 0");
	CHECK(q.track(ids[1]).at(0).result == "[1.50]");
	EQUAL(ask("SELECT msg_headers #>> '{dead_letter,reason}' FROM dbq.dead"), "hopeless");
}

static void
exception_in_a_batch()
{
	Connection db;
	Queue q(db, "q");

	q.enqueue_batch({"1", "2", "3"});
	EQUAL(sqlstate_of(
			  [&]
			  {
				  for (Lease &lease : q.receive(3, 1h))
				  {
					  if (lease->body == "2")
						  throw Error("P0001", "the work has failed");
					  lease.ack();
				  }
			  }),
		  "P0001");
	EQUAL(states(), std::string(given_back) + ", " + given_back);
}

static void
last_attempt()
{
	Connection db;

	Admin(db).define("queue", "once", R"({"max_attempts": 1, "dead_letter": "dead"})");
	Queue(db, "once").enqueue("1");
	(void) Queue(db, "once").receive(1, 1h);
	EQUAL(ask("SELECT count(*) FROM dbq.dead"), "1");
}

static void
moves()
{
	Connection db;
	Lease kept;

	CHECK(!kept.is_unsettled());
	{
		Lease first = new_lease(db);
		Lease second(std::move(first));

		CHECK(!first.is_unsettled());
		THROWS("55000", first.ack());
		THROWS("55000", first.detach());
		kept = std::move(second);
	}
	EQUAL(states(), "leased 1");

	Lease &same = kept;

	kept = std::move(same);
	CHECK(kept.is_unsettled() && kept->body == "1");
	kept = new_lease(db);
	EQUAL(states(), std::string(given_back) + ", leased 1");
	CHECK(kept.ack());
}

static void
failed_settlement()
{
	Connection db;

	{
		Lease lease = new_lease(db);

		THROWS("22P02", lease.complete("not JSON"));
		THROWS("22021", lease.nack("\xFF"));
		THROWS("22023", lease.extend(0s));
		CHECK(lease.is_unsettled());
	}
	EQUAL(states(), given_back);
}

static void
taken_by_another()
{
	Connection db;
	Lease late = new_lease(db, 1ms);
	Lease later = std::move(Queue(db, "q").receive(1, 1ms, forever).at(0));
	const std::vector<Lease> present = Queue(db, "q").receive(1, 1h, forever);

	CHECK(!late.extend() && !late.ack() && !late.is_unsettled());
	later = {};
	CHECK(states().rfind("leased 3", 0) == 0);
}

static void
dropped_in_a_transaction()
{
	for (const bool commits : {true, false})
	{
		Connection db;
		Lease lease = new_lease(db);
		Transaction transaction(db);

		lease = {};
		CHECK(db.execute("SELECT pg_current_xact_id_if_assigned()").get(0, 0) == std::nullopt);
		if (commits)
			transaction.commit();
		else
			transaction.rollback();
		EQUAL(states(), given_back);
		ask("SELECT dbqueue.purge('q')");
	}
}

static void
dropped_in_an_aborted_transaction()
{
	Connection db;
	Lease lease = new_lease(db);

	{
		const Transaction transaction(db);

		THROWS("22012", db.execute("SELECT 1 / 0"));
		THROWS("25P02", lease.ack());
		lease = {};
	}
	EQUAL(states(), given_back);
}

static void
settlement_rolled_back()
{
	Connection db;
	Lease kept = new_lease(db);
	Lease dropped = new_lease(db);

	{
		const Transaction transaction(db);

		CHECK(kept.ack() && dropped.ack());
		dropped = {};
	}
	EQUAL(states(), std::string("leased 1, ") + given_back);
	CHECK(kept.is_unsettled());

	Transaction transaction(db);

	CHECK(kept.ack());
	transaction.commit();
	Transaction(db).rollback();
	CHECK(!kept.is_unsettled());
	EQUAL(states(), given_back);
}

static void
commit_refused()
{
	Connection db;

	db.execute("CREATE TEMPORARY TABLE t (n integer UNIQUE DEFERRABLE INITIALLY DEFERRED)");
	{
		Lease lease = new_lease(db);
		Transaction transaction(db);

		db.execute("INSERT INTO t VALUES (1), (1)");
		CHECK(lease.ack());
		THROWS("23505", transaction.commit());
	}
	EQUAL(states(), given_back);
}

static void
receive_rolled_back()
{
	Connection db;
	Transaction transaction(db);
	Lease lease = new_lease(db);

	transaction.rollback();
	lease = {};
	EQUAL(states(), "ready 0");
}

static void
lost_connection()
{
	Connection db;
	Lease dropped = new_lease(db);
	Lease kept = new_lease(db);

	terminate_backend(db);
	dropped = {};
	THROWS("08006", kept.ack());
	EQUAL(states(), "leased 1, leased 1");
	db.reconnect();
	EQUAL(states(), std::string(given_back) + ", leased 1");
	CHECK(kept.ack());

	// With no way back, the destructors just end.
	kept = new_lease(db);
	terminate_backend(db);
}

static void
lost_in_a_transaction()
{
	Connection db;
	Lease lease = new_lease(db);
	Transaction transaction(db);

	CHECK(lease.ack());
	terminate_backend(db);
	THROWS("25001", db.reconnect());
	THROWS("08007", transaction.commit());
	db.reconnect();
	CHECK(lease.ack());

	transaction = Transaction(db);
	terminate_backend(db);
	CHECK(sqlstate_of([&] { db.execute("SELECT"); }) != "no error");
	THROWS("08006", transaction.commit());
}

// Stops a connection's backend for as long as it lasts.
class Frozen
{
public:
	explicit Frozen(Connection &db) : pid_(PQbackendPID(db.native()))
	{
		CHECK(pid_ > 0 && kill(pid_, SIGSTOP) == 0);
	}

	Frozen(const Frozen &) = delete;
	Frozen &operator=(const Frozen &) = delete;

	~Frozen()
	{
		kill(pid_, SIGCONT);
	}

private:
	pid_t pid_;
};

// Each part waits out the destructors' patience once, so the three run side by side.
static void
silent_server()
{
	std::optional<Connection> closing(std::in_place);
	Connection resetting;
	Connection waiting;
	std::vector<Lease> batch;
	Lease settled = new_lease(waiting);
	Lease first = new_lease(resetting);
	Lease second = new_lease(resetting);
	const int pid = PQbackendPID(waiting.native());

	// If each of these had a wait of its own, they would outlast the case's time limit.
	ask("SELECT count(dbqueue.enqueue('dead', '1')) FROM generate_series(1, 100)");
	batch = Queue(*closing, "dead").receive(100, 1h);
	CHECK(batch.size() == 100);
	{
		const Frozen frozen[] = {Frozen(*closing), Frozen(resetting)};
		const auto close = [&]
		{
			batch.clear();
			closing.reset();
		};
		const auto reset = [&]
		{
			first = {};
			second = {};
			resetting.reconnect();
		};
		std::future<void> others[] = {std::async(std::launch::async, close),
									  std::async(std::launch::async, reset)};
		std::optional<Transaction> transaction(std::in_place, waiting);

		Queue(waiting, "q").enqueue("2");
		CHECK(settled.ack());

		const Frozen in_transaction(waiting);

		transaction.reset();
		CHECK(settled.is_unsettled());
		settled = {};
		for (std::future<void> &other : others)
			other.get();
		EQUAL(states(), std::string("leased 1, ") + given_back + ", " + given_back);
	}

	// The statements that were under way take effect, and the session has been kept.
	CHECK(PQtransactionStatus(waiting.native()) == PQTRANS_IDLE);
	CHECK(PQbackendPID(waiting.native()) == pid);
	await([]
		  { return states() == std::string(given_back) + ", " + given_back + ", " + given_back; });
	await([] { return ask("SELECT count(last_error) FROM dbqueue.inspect('dead')") == "1"; });
}

// A backend that ends in a crash sends only a warning, and the next write to it fails.
static void
crashed_server()
{
	const Plain plain(PQconnectdb("client_encoding=UTF8"), PQfinish);
	Connection borrowed = Connection::borrow(plain.get());
	Connection owned;
	Connection calling;
	Connection executing;
	Connection committing;
	std::array<Lease, 2> dropped = {new_lease(borrowed), new_lease(owned)};
	Lease kept = new_lease(calling);
	Transaction transaction(committing);
	const int pid = PQbackendPID(owned.native());

	CHECK(pid > 0 && kill(pid, SIGQUIT) == 0);
	for (Connection *db : {&borrowed, &owned, &calling, &executing, &committing, &observer.value()})
	{
		pollfd hang_up = {PQsocket(db->native()), 0, 0};

		CHECK(poll(&hang_up, 1, -1) == 1);
	}
	dropped = {};
	THROWS("08006", kept.ack());
	THROWS("08006", executing.execute("SELECT"));
	THROWS("08007", transaction.commit());

	await([] { return sqlstate_of([] { observer->reconnect(); }) == "no error"; });
	for (Connection *db : {&borrowed, &owned, &calling})
		db->reconnect();
	CHECK(kept.ack());
	EQUAL(states(), std::string(given_back) + ", " + given_back);
}

static void
refused_by_the_server()
{
	Connection db;

	Admin(db).create_queue("doomed");
	Queue(db, "doomed").enqueue("1");

	std::vector<Lease> leases = Queue(db, "doomed").receive(1, 1h);

	leases.push_back(new_lease(db));
	Admin(db).drop_queue("doomed", {{"force", "true"}});
	{
		const Transaction transaction(db);

		leases.clear();
	}
	EQUAL(states(), given_back);
}

static void
outlives_its_connection()
{
	Lease acknowledged;
	Lease dropped;
	std::string backend;

	{
		Connection db;

		acknowledged = new_lease(db);
		dropped = new_lease(db);
		backend = "SELECT count(*) FROM pg_stat_activity WHERE pid = " +
				  std::to_string(PQbackendPID(db.native()));
	}
	CHECK(acknowledged.ack());
	acknowledged = {};
	EQUAL(ask(backend), "1");
	dropped = {};
	EQUAL(states(), given_back);
	await([&] { return ask(backend) == "0"; });
}

static void
closed_in_a_transaction()
{
	{
		Connection db;
		const Lease lease = new_lease(db);

		db.execute("BEGIN");
		Queue(db, "q").enqueue("2");
	}
	EQUAL(states(), given_back);
}

static void
borrowed_connection()
{
	const Plain plain(PQconnectdb("client_encoding=UTF8"), PQfinish);

	{
		Connection db = Connection::borrow(plain.get());
		Lease lease = new_lease(db);

		PQclear(PQexec(plain.get(), "BEGIN"));
		THROWS("25001", Transaction(db));
		lease = {};
		PQclear(PQexec(plain.get(), "ROLLBACK"));
		EQUAL(states(), "leased 1");
		db.give_back_abandoned();
		EQUAL(states(), given_back);

		lease = new_lease(db);
		PQclear(PQexec(plain.get(), "BEGIN"));
	}
	CHECK(PQtransactionStatus(plain.get()) == PQTRANS_INTRANS);
	THROWS("08003", Connection::borrow(nullptr));
}

static void
outlives_a_loan()
{
	Plain plain(PQconnectdb("client_encoding=UTF8"), PQfinish);
	std::optional<Connection> db = Connection::borrow(plain.get());
	Queue q(*db, "q");
	Lease lease = new_lease(*db);
	Transaction transaction(*db);

	db.reset();
	CHECK(PQtransactionStatus(plain.get()) == PQTRANS_IDLE);
	plain.reset();
	THROWS("08003", q.enqueue("1"));
	THROWS("08003", lease.ack());
	THROWS("08003", transaction.commit());
	CHECK(lease->body == "1");
}

static void
handed_to_another_connection()
{
	Connection db;
	Connection other;
	Message message = new_lease(db).detach();

	EQUAL(states(), "leased 1");
	CHECK(Queue(other, "q").adopt(std::move(message)).ack());
	EQUAL(states(), "");
	THROWS("22023", Queue(other, "q").adopt({}));
}

int
main()
{
	return run_cases({CASE(each_way_to_settle),
					  CASE(exception_in_a_batch),
					  CASE(last_attempt),
					  CASE(moves),
					  CASE(failed_settlement),
					  CASE(taken_by_another),
					  CASE(dropped_in_a_transaction),
					  CASE(dropped_in_an_aborted_transaction),
					  CASE(settlement_rolled_back),
					  CASE(commit_refused),
					  CASE(receive_rolled_back),
					  CASE(lost_connection),
					  CASE(lost_in_a_transaction),
					  CASE(silent_server),
					  CASE(crashed_server),
					  CASE(refused_by_the_server),
					  CASE(outlives_its_connection),
					  CASE(closed_in_a_transaction),
					  CASE(borrowed_connection),
					  CASE(outlives_a_loan),
					  CASE(handed_to_another_connection)});
}
