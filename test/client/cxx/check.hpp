// What the tests of dbqueue.hpp share. Each runs on the empty database that PG* names.
#ifndef CHECK_HPP
#define CHECK_HPP

#include <iostream>
#include <thread>
#include <unistd.h>

#include <dbqueue.hpp>

using namespace std::chrono_literals;
using namespace dbqueue;

#define CHECK(...) check(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__, __LINE__)
#define THROWS(sqlstate, ...) \
	expect(sqlstate_of([&] { (void) (__VA_ARGS__); }), sqlstate, #__VA_ARGS__, __LINE__)
#define EQUAL(seen, expected) expect(seen, expected, #seen, __LINE__)
#define CASE(function) \
	{ \
#function, function \
	}

inline void
check(bool holds, const std::string &what, int line)
{
	if (!holds)
		throw std::logic_error("line " + std::to_string(line) + ": " + what);
}

inline void
expect(const std::string &seen, const std::string &expected, const std::string &what, int line)
{
	check(seen == expected, what + " gives \"" + seen + "\", not \"" + expected + '"', line);
}

template <class Action>
std::string
sqlstate_of(Action action)
{
	try
	{
		action();
		return "no error";
	}
	catch (const Error &error)
	{
		return error.sqlstate();
	}
}

// The case's time limit ends a wait that is in vain.
template <class Condition>
void
await(Condition condition)
{
	while (!condition())
		std::this_thread::sleep_for(5ms);
}

// A second connection, which sees only what has been committed.
inline std::optional<Connection> observer;

inline std::string
ask(const std::string &sql)
{
	return observer->execute(sql).get(0, 0).value_or("");
}

// Each message of the queue "q", as "STATE ATTEMPTS", and its last error if it has one.
inline std::string
states()
{
	return ask("SELECT string_agg(concat_ws(' ', state, msg_attempts, last_error), ', '"
			   " ORDER BY msg_no) FROM dbqueue.inspect('q') JOIN dbq.q USING (msg_no)");
}

inline const char *const given_back = "delayed 1 the consumer dropped it without settling it";

struct Case
{
	const char *name;
	void (*run)();
};

// A case that hangs ends the program before the TAP test gives up, so that its output is seen.
inline unsigned
case_seconds()
{
	const char *limit = std::getenv("PG_TEST_TIMEOUT_DEFAULT");

	return static_cast<unsigned>(std::stoi(limit != nullptr ? limit : "180")) / 2;
}

// Each case starts with the empty queues "q" and "dead". A backoff in "q" outlasts the test.
inline int
run_cases(std::initializer_list<Case> cases) noexcept
{
	int status = 0;

	for (const Case &each : cases)
	{
		try
		{
			alarm(case_seconds());
			observer.emplace();

			Admin admin(*observer);

			admin.define("queue", "dead");
			admin.define("queue", "q",
						 R"({"backoff": ["1 h"], "history": "1 h", "dead_letter": "dead"})");
			ask("SELECT dbqueue.purge('q'), dbqueue.purge('dead')");
			each.run();
			std::cout << each.name << ": ok" << std::endl;
		}
		catch (const std::exception &error)
		{
			std::cout << each.name << ": " << error.what() << std::endl;
			status = 1;
		}
	}
	observer.reset();
	return status;
}

#endif
