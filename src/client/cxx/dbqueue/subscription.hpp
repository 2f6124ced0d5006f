// A subscription, which reads a source queue through a database connection.
#ifndef DBQUEUE_SUBSCRIPTION_HPP
#define DBQUEUE_SUBSCRIPTION_HPP

#include "connection.hpp"
#include "message.hpp"
#include "time.hpp"

namespace dbqueue
{

// A subscription's name on a connection, as a Queue is a queue's.
class Subscription
{
public:
	Subscription(Connection &connection, std::string subscription)
		: session_(connection.session_), name_(std::move(subscription))
	{
	}

	const std::string &name() const noexcept
	{
		return name_;
	}

	// Moves the cursor in the current transaction. Outside one, it has moved for good on return.
	[[nodiscard]] std::vector<Message> consume(int max_messages = 100, Duration wait = {})
	{
		if (max_messages == 0)
			return {};
		return internal::call_for_list(dbqueue_messages_free, dbqueue_consume, conn(),
									   internal::c_text(name_), max_messages,
									   internal::c_delay(wait));
	}

	// Leaves the cursor where it is. `after` is the receipt of a message that was peeked at.
	[[nodiscard]] std::vector<Message> peek(int max_messages = 100, Duration wait = {},
											const std::optional<std::string> &after = {})
	{
		if (max_messages == 0)
			return {};
		return internal::call_for_list(dbqueue_messages_free, dbqueue_peek, conn(),
									   internal::c_text(name_), max_messages,
									   internal::c_delay(wait), internal::c_text(after));
	}

	// Moves the cursor past a message that was peeked at. Returns false if nothing has moved.
	bool confirm(const Message &message)
	{
		if (!message.receipt)
			throw Error("22023", "the message has no receipt");
		return confirm(*message.receipt);
	}

	bool confirm(const std::string &receipt)
	{
		return internal::call(dbqueue_confirm, conn(), internal::c_text(name_),
							  internal::c_text(receipt)) > 0;
	}

	// Returns the number of the first message that will come again, or none if nothing has moved.
	std::optional<std::int64_t> rewind_to(const Time &at)
	{
		const std::int64_t no = internal::call(dbqueue_rewind_to, conn(), internal::c_text(name_),
											   internal::c_text(at.text()));

		return no != 0 ? std::optional(no) : std::nullopt;
	}

private:
	PGconn *conn()
	{
		return internal::held(session_).conn();
	}

	std::shared_ptr<internal::Session> session_;
	std::string name_;
};

} // namespace dbqueue

#endif
