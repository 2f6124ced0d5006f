// The three clients of a service's url. Making one succeeds while nothing listens there: it
// connects when it can, and again after every break.
//
// Each next() returns nothing if no message has come within the wait.
#ifndef DBQUEUE_SOCKETS_HPP
#define DBQUEUE_SOCKETS_HPP

#include <exception>
#include <functional>
#include <mutex>
#include <utility>

#include "message.hpp"
#include "time.hpp"

namespace dbqueue
{

struct SocketOptions
{
	std::optional<std::string> ca_file{}; // certificates to trust, in PEM; for tls+tcp and wss

	// Told of connections made and lost, and of retries. It is called on any thread, but on one at
	// a time, and never after its client is destroyed. What it throws is ignored.
	std::function<void(const std::string &notice)> on_notice{};
};

struct ListenerOptions : SocketOptions
{
	int max_messages = 100; // that it fetches at once

	// Makes the work durable, once for many messages. If it throws, nothing is confirmed, and the
	// exception comes out of next() or confirm(). The listener's destructor may call it too.
	std::function<void()> before_confirm{};
};

struct WorkerOptions : SocketOptions
{
	int tasks = 1; // that it holds at once
	int weight = 1;
};

namespace internal
{

// A client of the C library, with its callbacks. It stays at one address, which the library knows.
template <class Handle, auto Open, auto Close>
class Socket
{
public:
	Socket(const std::string &url, dbqueue_socket_options options, const SocketOptions &common,
		   std::function<void()> before_confirm = {})
		: on_notice_(common.on_notice), before_confirm_(std::move(before_confirm))
	{
		options.ca_file = c_text(common.ca_file);
		options.on_notice = pass_notice;
		options.before_confirm = pass_confirmation;
		options.notice_argument = options.confirm_argument = this;
		handle_ = call(Open, c_text(url), &options);
	}

	Socket(const Socket &) = delete;
	Socket &operator=(const Socket &) = delete;

	~Socket()
	{
		Close(handle_);
	}

	Handle *handle() const noexcept
	{
		return handle_;
	}

	void stop_notices() noexcept
	{
		const std::lock_guard<std::mutex> guard(notice_lock_);

		on_notice_ = nullptr;
	}

	// Throws what before_confirm has thrown, if it has.
	void pass_on_failure()
	{
		if (failure_)
			std::rethrow_exception(std::exchange(failure_, nullptr));
	}

private:
	// No exception may pass through the C library's frames.
	static void pass_notice(void *argument, const char *notice) noexcept
	{
		Socket &self = *static_cast<Socket *>(argument);
		const std::lock_guard<std::mutex> guard(self.notice_lock_);

		try
		{
			if (self.on_notice_)
				self.on_notice_(notice);
		}
		catch (...)
		{
			// This may be a thread of nng's, so there is no caller to tell.
		}
	}

	static bool pass_confirmation(void *argument) noexcept
	{
		Socket &self = *static_cast<Socket *>(argument);

		try
		{
			if (self.before_confirm_)
				self.before_confirm_();
			return true;
		}
		catch (...)
		{
			self.failure_ = std::current_exception();
			return false;
		}
	}

	std::mutex notice_lock_; // guards on_notice_
	std::function<void(const std::string &)> on_notice_;
	std::function<void()> before_confirm_;
	std::exception_ptr failure_;
	Handle *handle_ = nullptr;
};

using SubscriberSocket =
	Socket<dbqueue_subscriber, dbqueue_subscriber_open, dbqueue_subscriber_close>;
using ListenerSocket = Socket<dbqueue_listener, dbqueue_listener_open, dbqueue_listener_close>;
using WorkerSocket = Socket<dbqueue_worker, dbqueue_worker_open, dbqueue_worker_close>;

inline dbqueue_socket_options
identified(const std::string &name, const std::string &secret)
{
	dbqueue_socket_options options{};

	options.name = c_text(name);
	options.secret = c_text(secret);
	return options;
}

} // namespace internal

// A message from a plain publisher.
struct Frame : Message
{
	std::string topic;
	std::int64_t seq = 0;
	std::int64_t missed = 0; // this queue's frames lost just before; 0 if subjects are filtered
};

// A subscriber of a plain publisher, for one thread at a time.
class Subscriber
{
public:
	// It gets the messages whose "queue:subject" starts with the topic.
	explicit Subscriber(const std::string &url, const std::string &topic = {},
						const SocketOptions &options = {})
	{
		dbqueue_socket_options socket{};

		socket.topic = internal::c_text(topic);
		socket_ = std::make_unique<internal::SubscriberSocket>(url, socket, options);
	}

	[[nodiscard]] std::optional<Frame> next(Duration wait = forever)
	{
		const dbqueue_message *message = nullptr;

		if (internal::call(dbqueue_subscriber_next, internal::held(socket_).handle(),
						   internal::c_socket_wait(wait), &message) == 0)
			return std::nullopt;
		return Frame{internal::copy_of(*message), message->topic, message->seq, message->missed};
	}

private:
	std::unique_ptr<internal::SubscriberSocket> socket_;
};

// A listener of a certified publisher, for one thread at a time.
//
// Asking for the next message says that the last one has been handled, and it is then confirmed.
// So if you fail to handle one, destroy the listener: that message will come again.
class Listener
{
public:
	Listener(const std::string &url, const std::string &name, const std::string &secret,
			 const ListenerOptions &options = {})
	{
		dbqueue_socket_options socket = internal::identified(name, secret);

		socket.max_messages = options.max_messages;
		socket_ = std::make_unique<internal::ListenerSocket>(url, socket, options,
															 options.before_confirm);
	}

	[[nodiscard]] std::optional<Message> next(Duration wait = forever)
	{
		internal::held(socket_);
		if (uncopied_ == nullptr &&
			call(dbqueue_listener_next, internal::c_socket_wait(wait), &uncopied_) == 0)
			return std::nullopt;

		Message message = internal::copy_of(*uncopied_);

		uncopied_ = nullptr;
		return message;
	}

	// Says that the last message has been handled too, and returns once the server has stored that.
	void confirm(Duration wait = std::chrono::seconds(30))
	{
		if (uncopied_ != nullptr)
			throw Error("55000", "the last message has not been handed out");
		call(dbqueue_listener_confirm, internal::c_socket_wait(wait));
	}

private:
	template <class Function, class... Values>
	int call(Function function, Values... values)
	{
		internal::ListenerSocket &socket = internal::held(socket_);

		try
		{
			return internal::call(function, socket.handle(), values...);
		}
		catch (const Error &)
		{
			socket.pass_on_failure();
			throw;
		}
	}

	std::unique_ptr<internal::ListenerSocket> socket_;

	// A message that there was no memory to copy. It must not count as handled.
	const dbqueue_message *uncopied_ = nullptr;
};

// A message that a Worker holds under a lease, which the library extends for as long as this lasts.
// A task that is destroyed or assigned to before it is settled is given back as a failed attempt.
//
// The four calls that settle it return false if the lease was no longer held. They wait up to 30 s
// for a connection. If the server refuses one, or is not reached, it throws and the lease runs out.
class Task
{
public:
	// One that holds nothing, as one that has been moved from does.
	Task() noexcept = default;

	Task(Task &&other) noexcept
	{
		swap(other);
	}

	Task &operator=(Task &&other) noexcept
	{
		Task(std::move(other)).swap(*this);
		return *this;
	}

	~Task()
	{
		if (socket_)
			dbqueue_worker_abandon(socket_->handle(), leased_, internal::abandoned_reason);
	}

	// The message stays readable after the task is settled.
	const Message &operator*() const noexcept
	{
		return message_;
	}

	const Message *operator->() const noexcept
	{
		return &message_;
	}

	bool is_unsettled() const noexcept
	{
		return socket_ != nullptr;
	}

	bool done()
	{
		return settle(dbqueue_worker_done);
	}

	// A failed attempt, after which the message backs off.
	bool fail(const std::optional<std::string> &reason = {})
	{
		return settle(dbqueue_worker_fail, internal::c_text(reason), true);
	}

	// Makes it a dead letter at once.
	bool reject(const std::optional<std::string> &reason = {})
	{
		return settle(dbqueue_worker_fail, internal::c_text(reason), false);
	}

	// Gives it back untried, which spends no attempt.
	bool release()
	{
		return settle(dbqueue_worker_release);
	}

private:
	friend class Worker;

	void swap(Task &other) noexcept
	{
		socket_.swap(other.socket_);
		std::swap(leased_, other.leased_);
		std::swap(message_, other.message_);
	}

	// The C library frees the message, whatever comes of the call.
	template <class Function, class... Values>
	bool settle(Function function, Values... values)
	{
		if (!socket_)
			throw Error("55000", "the task has been settled, or moved from");

		const std::shared_ptr<internal::WorkerSocket> socket = std::exchange(socket_, nullptr);

		return internal::call(function, socket->handle(), leased_, values...) > 0;
	}

	std::shared_ptr<internal::WorkerSocket> socket_; // null once it is settled
	const dbqueue_message *leased_ = nullptr;
	Message message_;
};

// A worker of a worker group. Any number of threads may call it, and pass its tasks around.
//
// Its connection stays open until it and all its unsettled tasks are gone. The messages that it has
// taken and not handed out are then released.
class Worker
{
public:
	Worker(const std::string &url, const std::string &name, const std::string &secret,
		   const WorkerOptions &options = {})
	{
		dbqueue_socket_options socket = internal::identified(name, secret);

		socket.tasks = options.tasks;
		socket.weight = &options.weight;
		socket_ = std::make_shared<internal::WorkerSocket>(url, socket, options);
	}

	Worker(Worker &&) noexcept = default;

	Worker &operator=(Worker &&other) noexcept
	{
		Worker old(std::move(other));

		socket_.swap(old.socket_);
		return *this;
	}

	// What the callback refers to may go with this object, while tasks keep the socket open.
	~Worker()
	{
		if (socket_)
			socket_->stop_notices();
	}

	[[nodiscard]] std::optional<Task> next(Duration wait = forever)
	{
		Task task;

		if (internal::call(dbqueue_worker_next, internal::held(socket_).handle(),
						   internal::c_socket_wait(wait), &task.leased_) == 0)
			return std::nullopt;
		task.socket_ = socket_;
		task.message_ = internal::copy_of(*task.leased_);
		return task;
	}

	// From now on, next() hands out only what has been taken already. It does not end a wait that
	// is under way, so threads that are to stop should wait for a limited time.
	void stop_taking()
	{
		dbqueue_worker_stop_taking(internal::held(socket_).handle());
	}

private:
	std::shared_ptr<internal::WorkerSocket> socket_;
};

} // namespace dbqueue

#endif
