// A message and a job, as plain values that depend on nothing else.
#ifndef DBQUEUE_MESSAGE_HPP
#define DBQUEUE_MESSAGE_HPP

#include <cstdint>
#include <vector>

#include "error.hpp"

namespace dbqueue
{

// Times are in ISO 8601.
struct Message
{
	std::int64_t no = 0;
	std::int64_t id = 0;
	std::string type;
	std::optional<std::string> subject;
	int priority = 0;
	std::string time;
	std::string sender;
	std::optional<std::string> origin;
	std::optional<std::string> headers;
	std::optional<std::string> due;
	std::optional<std::string> expires;
	int attempts = 0;
	std::string body;
	std::optional<std::string> receipt; // if it is leased, or peeked at
	std::string json;					// the whole message, as a JSON object on one line
};

// What has become of a message.
struct Job
{
	std::int64_t no = 0; // 0 if this transaction has enqueued it
	std::string state;	 // such as "ready" or "leased"; once it has finished, its outcome
	int attempts = 0;
	std::optional<std::string> due;
	std::optional<std::string> last_error;
	std::optional<std::string> result;
	std::optional<std::string> finished_at;
	std::optional<Message> message; // only from Queue::history
};

namespace internal
{

// The last_error of a message whose Lease or Task was destroyed.
inline constexpr const char *abandoned_reason = "the consumer dropped it without settling it";

inline Message
copy_of(const dbqueue_message &from)
{
	return {from.no,
			from.id,
			from.type,
			optional_text(from.subject),
			from.priority,
			from.time,
			from.sender,
			optional_text(from.origin),
			optional_text(from.headers),
			optional_text(from.due),
			optional_text(from.expires),
			from.attempts,
			from.body,
			optional_text(from.receipt),
			from.json};
}

inline Job
copy_of(const dbqueue_job &from)
{
	return {from.no,
			from.state,
			from.attempts,
			optional_text(from.due),
			optional_text(from.last_error),
			optional_text(from.result),
			optional_text(from.finished_at),
			from.message != nullptr ? std::optional(copy_of(*from.message)) : std::nullopt};
}

// Calls a function that fills a list, which is its last argument but one, and copies the list.
template <class List, class Function, class... Values>
auto
call_for_list(void (*free_list)(List *), Function function, Values... values)
{
	List list{};
	const std::unique_ptr<List, void (*)(List *)> guard(&list, free_list);
	std::vector<decltype(copy_of(**list.items))> copies;

	call(function, values..., &list);
	copies.reserve(list.count);
	for (std::size_t i = 0; i < list.count; i++)
		copies.push_back(copy_of(*list.items[i]));
	return copies;
}

} // namespace internal
} // namespace dbqueue

#endif
