// A message under a lease, from Queue::receive.
#ifndef DBQUEUE_LEASE_HPP
#define DBQUEUE_LEASE_HPP

#include "message.hpp"
#include "session.hpp"
#include "time.hpp"

namespace dbqueue
{

// A lease that is destroyed or assigned to before it is settled is given back as a failed attempt:
// at once, or when the connection's open transaction has ended. If that fails, it runs out.
//
// The five calls that settle it return false if the message has since gone to someone else. If one
// throws, or its Transaction is rolled back, the lease is still unsettled.
class Lease
{
public:
	// One that holds nothing, as one that has been moved from does.
	Lease() noexcept = default;
	Lease(Lease &&) noexcept = default;

	Lease &operator=(Lease &&other) noexcept
	{
		Lease old(std::move(other));

		session_.swap(old.session_);
		claim_.swap(old.claim_);
		std::swap(message_, old.message_);
		return *this;
	}

	~Lease()
	{
		if (claim_)
			session_->drop(claim_);
	}

	// The message stays readable after the lease is settled.
	const Message &operator*() const noexcept
	{
		return message_;
	}

	const Message *operator->() const noexcept
	{
		return &message_;
	}

	// It does not ask the server, so the lease may have run out.
	bool is_unsettled() const noexcept
	{
		return claim_ && !claim_->is_settled;
	}

	bool ack()
	{
		return settle(dbqueue_ack);
	}

	// An ack with a result for the queue's history.
	bool complete(const std::string &result)
	{
		return settle(dbqueue_complete, internal::c_text(result));
	}

	// A failed attempt. Without a delay, the message backs off.
	bool nack(const std::optional<std::string> &reason = {}, std::optional<Duration> delay = {})
	{
		return settle(dbqueue_nack, delay ? internal::c_delay(*delay) : -1,
					  internal::c_text(reason), true);
	}

	// Makes it a dead letter at once.
	bool reject(const std::optional<std::string> &reason = {})
	{
		return settle(dbqueue_nack, -1, internal::c_text(reason), false);
	}

	// Gives it back untried, which spends no attempt.
	bool release(Duration delay = {})
	{
		return settle(dbqueue_release, internal::c_delay(delay));
	}

	// Makes the lease end that long from now. Returns false if it could not be kept.
	bool extend(Duration lease = std::chrono::seconds(30))
	{
		require_unsettled();
		return act(dbqueue_extend_lease, internal::c_period(lease, "lease"));
	}

	// Leaves the lease to the caller, and returns the message with its receipt. To settle it on
	// another connection, such as another thread's, pass that to Queue::adopt.
	[[nodiscard]] Message detach()
	{
		require_unsettled();
		claim_.reset();
		session_.reset();
		return std::exchange(message_, {});
	}

private:
	friend class Queue;

	Lease(std::shared_ptr<internal::Session> session, const std::string &queue, Message message)
		: session_(std::move(session)), message_(std::move(message))
	{
		if (!message_.receipt)
			throw Error("22023", "the message has no receipt");
		claim_ = std::make_shared<internal::Claim>(
			internal::Claim{internal::c_text(queue), internal::c_text(message_.receipt)});
	}

	void require_unsettled() const
	{
		if (!is_unsettled())
			throw Error("55000", "the lease has been settled, or moved from");
	}

	template <class Function, class... Values>
	bool act(Function function, Values... values)
	{
		return internal::call(function, session_->conn(), claim_->queue.c_str(),
							  claim_->receipt.c_str(), values...) > 0;
	}

	template <class Function, class... Values>
	bool settle(Function function, Values... values)
	{
		require_unsettled();
		session_->note_settling(claim_);

		const bool was_held = act(function, values...);

		claim_->is_settled = true;
		return was_held;
	}

	std::shared_ptr<internal::Session> session_;
	std::shared_ptr<internal::Claim> claim_;
	Message message_;
};

} // namespace dbqueue

#endif
