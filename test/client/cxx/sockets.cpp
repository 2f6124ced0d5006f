// Subscribers, listeners and workers, on real sockets. The arguments are a url for a folder,
// two TLS urls, the server's certificate, and another one.
#include <atomic>

#include "check.hpp"

static const char *folder;
static const char *tls_urls[2];
static const char *certificate;
static const char *wrong_certificate;

// A service of one case, with its url and the secret that its clients need.
struct Service
{
	std::string name;
	std::string url;
	std::string secret{};
};

static Service
named(const std::string &name, const char *url)
{
	return {name, url != nullptr ? url : folder + ("/" + name)};
}

static Service
new_publisher(const std::string &name, bool is_certified, const char *url = nullptr)
{
	Admin admin(*observer);
	Service service = named(name, url);

	admin.create_queue(name, {{"role", "source"}});
	admin.call("create_publisher", {{"name", name},
									{"queue", name},
									{"url", service.url},
									{"retention", "1 h"},
									{"certified", is_certified ? "true" : "false"}});
	if (is_certified)
		service.secret = ask("SELECT dbqueue.add_listener('" + name + "', 'ear')");
	return service;
}

// The group takes from "q", which gets that many messages.
static Service
new_group(int messages, const char *url = nullptr)
{
	static int groups = 0;
	Service service = named("group" + std::to_string(++groups), url);

	ask("SELECT count(dbqueue.drop_service(name)) FROM dbqueue.services WHERE kind = 'worker_group'");
	ask("SELECT count(dbqueue.enqueue('q', to_jsonb(n))) FROM generate_series(1, " +
		std::to_string(messages) + ") n");
	service.secret = ask("SELECT dbqueue.create_worker_group('" + service.name + "', 'q', '" +
						 service.url + "', '1 h')");
	return service;
}

static Worker
new_worker(const Service &group, int tasks)
{
	WorkerOptions options;

	options.tasks = tasks;
	return {group.url, "hand", group.secret, options};
}

static void
subscriber()
{
	const Service news = new_publisher("news", false);
	Queue queue(*observer, "news");
	std::atomic<bool> is_connected = false;
	SocketOptions options;

	options.on_notice = [&](const std::string &notice)
	{
		if (notice.rfind("connected", 0) == 0)
			is_connected = true;
		throw std::runtime_error("this is ignored");
	};

	Subscriber first(news.url, "news:b", options);
	Subscriber moved(std::move(first));
	std::optional<Frame> frame;

	THROWS("55000", first.next());
	CHECK(!moved.next(-1ms));
	while (!frame)
	{
		queue.enqueue("1", {std::nullopt, "a"});
		queue.enqueue("2", {std::nullopt, "b"});
		frame = moved.next(50ms);
	}
	await([&] { return is_connected.load(); });
	first = std::move(moved);
	CHECK(frame->body == "2" && frame->topic == "news:b" && frame->seq > 1 && frame->missed == 0);

	THROWS("22023", Subscriber("nonsense"));
}

static void
listener()
{
	const Service bills = new_publisher("bills", true);
	const auto open = [&] { return Listener(bills.url, "ear", bills.secret); };

	Queue(*observer, "bills").enqueue_batch({"1", "2", "3"});
	THROWS("28000", Listener(bills.url, "ear", "wrong").next());

	std::optional<Message> first;

	{
		Listener ear = open();

		first = ear.next();

		Listener moved(std::move(ear));

		THROWS("55000", ear.confirm());
		EQUAL(moved.next().value().body, "2");
		moved.confirm(forever);
		EQUAL(moved.next().value().body, "3");
	}
	EQUAL(first.value().body, "1");

	Listener ear = open();

	EQUAL(ear.next().value().body, "3");
	CHECK(!ear.next(1ms));
	Admin(*observer).rewind_listener("bills", "ear", first->no + 1);
	EQUAL(ear.next().value().body, "2");
}

static void
listener_that_cannot_store()
{
	const Service notes = new_publisher("notes", true);
	const std::string backlog = "SELECT backlog FROM dbqueue.listeners WHERE publisher = 'notes'";
	bool is_full = true;
	ListenerOptions options;

	options.max_messages = 1;
	options.before_confirm = [&]
	{
		if (is_full)
			throw Error("53100", "the disk is full");
	};
	Queue(*observer, "notes").enqueue_batch({"1", "2"});
	{
		Listener ear(notes.url, "ear", notes.secret, options);

		EQUAL(ear.next().value().body, "1");
		THROWS("53100", ear.next());
		THROWS("53100", ear.confirm());
	}
	EQUAL(ask(backlog), "2");

	Listener ear(notes.url, "ear", notes.secret, options);

	EQUAL(ear.next().value().body, "1");
	THROWS("53100", ear.next());
	is_full = false;
	EQUAL(ear.next().value().body, "2");
	EQUAL(ask(backlog), "1");
}

static void
each_way_to_settle()
{
	const Service group = new_group(5);
	Worker worker = new_worker(group, 5);
	std::vector<Task> tasks;

	THROWS("28000", Worker(group.url, "hand", "wrong").next());
	while (tasks.size() < 5)
		tasks.push_back(worker.next().value());
	worker.stop_taking();
	CHECK(!worker.next());

	CHECK(tasks[0].done() && !tasks[0].is_unsettled() && tasks[0]->body == "1");
	THROWS("55000", tasks[0].done());
	THROWS("22021", tasks[1].fail(std::string(1, '\0')));
	CHECK(tasks[1].fail("later"));
	CHECK(tasks[2].reject("hopeless"));
	CHECK(tasks[3].release());
	tasks.clear();
	EQUAL(states(), std::string("delayed 1 later, ready 0, ") + given_back);
	EQUAL(ask("SELECT msg_headers #>> '{dead_letter,reason}' FROM dbq.dead"), "hopeless");
}

static void
moved_tasks()
{
	Worker first = new_worker(new_group(2), 2);
	Task kept = first.next().value();
	Worker worker(std::move(first));

	THROWS("55000", first.next());
	{
		Task other = worker.next().value();

		kept = std::move(other);
		THROWS("55000", other.done());
	}
	EQUAL(states(), std::string(given_back) + ", leased 1");
	CHECK((*kept).body == "2" && kept.done());
}

// The task keeps the socket open, but the callback's counter goes with the worker.
static void
outlives_its_worker()
{
	const Service group = new_group(3);
	Task task;
	Task last;

	{
		const auto notices = std::make_shared<int>(0);
		WorkerOptions options;

		options.tasks = 3;
		options.on_notice = [notices](const std::string &) { ++*notices; };

		std::optional<Worker> worker(std::in_place, group.url, "hand", group.secret, options);

		options.on_notice = nullptr;
		task = worker->next().value();
		last = worker->next().value();
		CHECK(notices.use_count() == 2);
		worker.reset();
		CHECK(notices.use_count() == 1);
	}
	CHECK(task.done());
	last = {};
	await([] { return states() == std::string(given_back) + ", ready 0"; });
}

// If each waited for a connection, as fail() does, they would outlast the case's time limit.
static void
abandoned_without_a_service()
{
	const Service group = new_group(20);
	std::atomic<bool> is_cut_off = false;
	WorkerOptions options;

	options.tasks = 20;
	options.on_notice = [&](const std::string &notice)
	{ is_cut_off = notice.rfind("reconnecting", 0) == 0; };

	Worker worker(group.url, "hand", group.secret, options);
	std::vector<Task> tasks;

	while (tasks.size() < 20)
		tasks.push_back(worker.next().value());
	Admin(*observer).pause(group.name);
	await([&] { return is_cut_off.load(); });
	tasks.clear();
	EQUAL(ask("SELECT count(*) FROM dbq.q WHERE msg_attempts = 1"), "20");
}

static void
many_threads()
{
	Worker worker = new_worker(new_group(100), 4);
	std::atomic<int> sum = 0;
	std::vector<std::thread> threads(4);

	for (std::thread &thread : threads)
	{
		thread = std::thread(
			[&]
			{
				while (sum < 5050)
				{
					if (std::optional<Task> task = worker.next(20ms); task && task->done())
						sum += std::stoi((*task)->body);
				}
			});
	}
	for (std::thread &thread : threads)
		thread.join();
	CHECK(sum == 5050);
	EQUAL(states(), "");
}

static void
over_tls()
{
	const Service sealed = new_publisher("sealed", true, tls_urls[0]);
	const Service group = new_group(2, tls_urls[1]);
	ListenerOptions listening;
	WorkerOptions working;

	Queue(*observer, "sealed").enqueue("1");
	listening.ca_file = working.ca_file = certificate;
	THROWS("22023", Listener(sealed.url, "ear", sealed.secret));
	THROWS("22023", Worker(group.url, "hand", group.secret));
	{
		Worker worker(group.url, "hand", group.secret, working);

		CHECK(worker.next().value().done());
		EQUAL(worker.next().value()->body, "2");
		EQUAL(states(), given_back);
	}

	Listener ear(sealed.url, "ear", sealed.secret, listening);

	EQUAL(ear.next().value().body, "1");

	// Both services are now known to listen, so the handshake fails in the constructor.
	listening.ca_file = working.ca_file = wrong_certificate;
	THROWS("08001", Listener(sealed.url, "ear", sealed.secret, listening));
	THROWS("08001", Worker(group.url, "hand", group.secret, working));
	ear.confirm();
	EQUAL(ask("SELECT backlog FROM dbqueue.listeners WHERE publisher = 'sealed'"), "0");
}

int
main(int argc, char **argv)
{
	if (argc != 6)
		return 2;
	folder = argv[1];
	tls_urls[0] = argv[2];
	tls_urls[1] = argv[3];
	certificate = argv[4];
	wrong_certificate = argv[5];
	return run_cases({CASE(subscriber), CASE(listener), CASE(listener_that_cannot_store),
					  CASE(each_way_to_settle), CASE(moved_tasks), CASE(outlives_its_worker),
					  CASE(abandoned_without_a_service), CASE(many_threads), CASE(over_tls)});
}
