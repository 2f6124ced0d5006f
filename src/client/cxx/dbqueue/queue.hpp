// A queue: sending, taking, and following jobs. Its functions are named as those in SQL.
#ifndef DBQUEUE_QUEUE_HPP
#define DBQUEUE_QUEUE_HPP

#include "connection.hpp"
#include "lease.hpp"

namespace dbqueue
{

struct SendOptions
{
	std::optional<std::string> message_type{};
	std::optional<std::string> subject{};
	std::optional<std::int64_t> id{}; // not for a batch
	int priority = 0;
	std::optional<std::string> headers{};
	Duration delay{}; // not together with a run_at
	std::optional<Duration> ttl{};
};

struct UniqueOptions
{
	bool replace = false; // on a conflict, rather than skip
	std::optional<Duration> within{};
	std::optional<Duration> max_delay{};
	std::optional<Time> run_at{};
};

enum class Outcome
{
	skipped = DBQUEUE_SKIPPED,
	enqueued = DBQUEUE_ENQUEUED,
	replaced = DBQUEUE_REPLACED
};

struct Enqueued
{
	std::int64_t id; // after a conflict, the old message's
	Outcome outcome;
};

// Selects the messages that have all of these.
struct Filter
{
	std::optional<std::string> subject{};
	std::optional<std::int64_t> id{};
	std::optional<std::string> message_type{};
};

struct HistoryFilter
{
	std::optional<Time> before{}; // for the next page, the last job's finished_at
	std::optional<std::int64_t> id{};
	std::optional<std::string> subject{};
	std::optional<std::string> outcome{}; // "done", "dead", "expired" or "cancelled"
};

struct Key
{
	std::optional<std::string> key; // none for the messages that have no key
	std::int64_t waiting = 0;
	std::int64_t in_flight = 0;
	std::optional<Duration> oldest_age;
	std::optional<std::int64_t> blocked_by;
};

// A queue's name on a connection. Making one asks the server nothing, and copies share the
// connection. A call that is asked for no messages asks the server nothing either.
class Queue
{
public:
	Queue(Connection &connection, std::string name_or_address)
		: session_(connection.session_), name_(std::move(name_or_address))
	{
	}

	const std::string &name() const noexcept
	{
		return name_;
	}

	// Returns the message's id.
	std::int64_t enqueue(const std::string &body, const SendOptions &options = {})
	{
		const dbqueue_send_options send = c_options(options);
		std::int64_t id = 0;

		call(dbqueue_enqueue, internal::c_text(body), &send, &id);
		return id;
	}

	std::int64_t enqueue_at(const Time &run_at, const std::string &body,
							const SendOptions &options = {})
	{
		const dbqueue_send_options send = c_options(options);
		std::int64_t id = 0;

		call(dbqueue_enqueue_at, internal::c_text(run_at.text()), internal::c_text(body), &send,
			 &id);
		return id;
	}

	std::vector<std::int64_t> enqueue_batch(const std::vector<std::string> &bodies,
											const SendOptions &options = {})
	{
		const dbqueue_send_options send = c_options(options);
		std::vector<std::int64_t> ids(bodies.size());
		std::vector<const char *> texts;

		texts.reserve(bodies.size());
		for (const std::string &body : bodies)
			texts.push_back(internal::c_text(body));
		call(dbqueue_enqueue_batch, texts.data(), texts.size(), &send, ids.data());
		return ids;
	}

	Enqueued enqueue_unique(const std::string &unique_key, const std::string &body,
							const UniqueOptions &unique = {}, const SendOptions &options = {})
	{
		const dbqueue_send_options send = c_options(options);
		const dbqueue_unique_options once = c_options(unique);
		std::int64_t id = 0;
		const int outcome = call(dbqueue_enqueue_unique, internal::c_text(unique_key),
								 internal::c_text(body), &once, &send, &id);

		return {id, static_cast<Outcome>(outcome)};
	}

	// Outside a transaction, the messages are gone from the queue by the time that this returns.
	[[nodiscard]] std::vector<Message> dequeue(int max_messages = 1, Duration wait = {},
											   const Filter &filter = {})
	{
		return read(dbqueue_dequeue, c_options(max_messages, wait, filter));
	}

	[[nodiscard]] std::vector<Message> browse(int max_messages = 100, std::int64_t after = 0,
											  const Filter &filter = {})
	{
		dbqueue_read_options options = c_options(max_messages, {}, filter);

		options.after = after;
		return read(dbqueue_browse, options);
	}

	// Call it outside a transaction, since a lease begins only with the commit.
	[[nodiscard]] std::vector<Lease> receive(int max_messages = 1,
											 Duration lease = std::chrono::seconds(30),
											 Duration wait = {}, const Filter &filter = {})
	{
		dbqueue_read_options options = c_options(max_messages, wait, filter);
		std::vector<Lease> leases;

		options.lease_ms = internal::c_period(lease, "lease");
		for (Message &message : read(dbqueue_receive, options))
			leases.push_back(adopt(std::move(message)));
		return leases;
	}

	// Takes over the lease of a message of this queue, such as one from Lease::detach.
	[[nodiscard]] Lease adopt(Message message)
	{
		internal::held(session_);
		return Lease(session_, name_, std::move(message));
	}

	// These three return how many messages they have acted on.
	int cancel(std::int64_t id)
	{
		return call(dbqueue_cancel, id);
	}

	int reschedule(std::int64_t id, const Time &run_at)
	{
		return call(dbqueue_reschedule, id, internal::c_text(run_at.text()));
	}

	std::int64_t redrive_messages(const std::vector<std::int64_t> &msg_nos,
								  const std::optional<std::string> &to_queue = {})
	{
		return call(dbqueue_redrive_messages, msg_nos.data(), msg_nos.size(),
					internal::c_text(to_queue));
	}

	// With a wait, it returns as soon as the messages with that id have finished.
	std::vector<Job> track(std::int64_t id, Duration wait = {})
	{
		return internal::call_for_list(dbqueue_jobs_free, dbqueue_track, conn(),
									   internal::c_text(name_), id, internal::c_delay(wait));
	}

	// The newest come first.
	std::vector<Job> history(int max_messages = 100, const HistoryFilter &filter = {})
	{
		const dbqueue_history_options options = {
			max_messages, internal::c_time(filter.before), filter.id ? &*filter.id : nullptr,
			internal::c_text(filter.subject), internal::c_text(filter.outcome)};

		if (max_messages == 0)
			return {};
		return internal::call_for_list(dbqueue_jobs_free, dbqueue_history, conn(),
									   internal::c_text(name_), &options);
	}

	// The keys that have waited longest, or the one that is named.
	std::vector<Key> keys(int max_keys = 100, const std::optional<std::string> &key = {})
	{
		if (max_keys == 0)
			return {};

		const Result result(call(dbqueue_keys, max_keys, internal::c_text(key)));
		std::vector<Key> found(static_cast<std::size_t>(result.rows()));
		int row = 0;

		for (Key &each : found)
		{
			each.key = result.get(row, "key");
			each.waiting = std::stoll(result.get(row, "waiting").value_or("0"));
			each.in_flight = std::stoll(result.get(row, "in_flight").value_or("0"));
			if (const auto age = result.get(row, "oldest_age_ms"))
				each.oldest_age = Duration(std::stoll(*age));
			if (const auto head = result.get(row, "blocked_by"))
				each.blocked_by = std::stoll(*head);
			row++;
		}
		return found;
	}

private:
	// Each of these three points into its argument.
	static dbqueue_send_options c_options(const SendOptions &options)
	{
		return {internal::c_text(options.message_type), internal::c_text(options.subject),
				options.id ? &*options.id : nullptr,	options.priority,
				internal::c_text(options.headers),		internal::c_delay(options.delay),
				internal::c_period(options.ttl, "ttl")};
	}

	// C has no max_delay of zero, so the shortest stands in for it.
	static dbqueue_unique_options c_options(const UniqueOptions &unique)
	{
		return {unique.replace, internal::c_period(unique.within, "within"),
				unique.max_delay ? std::max(*unique.max_delay, Duration(1)).count() : 0,
				internal::c_time(unique.run_at)};
	}

	static dbqueue_read_options c_options(int max_messages, Duration wait, const Filter &filter)
	{
		dbqueue_read_options options{};

		options.max_messages = max_messages;
		options.wait_ms = internal::c_delay(wait);
		options.subject = internal::c_text(filter.subject);
		options.id = filter.id ? &*filter.id : nullptr;
		options.message_type = internal::c_text(filter.message_type);
		return options;
	}

	PGconn *conn()
	{
		return internal::held(session_).conn();
	}

	template <class Returned, class... Parameters, class... Values>
	Returned call(Returned (*function)(Parameters...), Values... values)
	{
		return internal::call(function, conn(), internal::c_text(name_), values...);
	}

	// In C, a max_messages of zero would mean the default.
	std::vector<Message> read(decltype(&dbqueue_dequeue) function,
							  const dbqueue_read_options &options)
	{
		if (options.max_messages == 0)
			return {};
		return internal::call_for_list(dbqueue_messages_free, function, conn(),
									   internal::c_text(name_), &options);
	}

	std::shared_ptr<internal::Session> session_;
	std::string name_;
};

} // namespace dbqueue

#endif
