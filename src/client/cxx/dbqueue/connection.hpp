// A connection to the database, and its transactions.
#ifndef DBQUEUE_CONNECTION_HPP
#define DBQUEUE_CONNECTION_HPP

#include "session.hpp"

namespace dbqueue
{

// A Connection and all that is made from it, leases included, are for one thread at a time. Each of
// their calls is one statement in the connection's current transaction, or else commits by itself.
class Connection
{
public:
	// Takes a database's name, a connection string or a URI. The PG* variables supply the rest.
	// The connection stays open until this object and all that were made from it are gone.
	explicit Connection(const std::string &conninfo = {})
		: session_(std::make_shared<internal::Session>(conninfo))
	{
	}

	// Uses a connection of the caller's, whose client_encoding must be UTF8, and never closes it.
	// That must outlive this object. Whatever was made from this object throws once it is gone.
	static Connection borrow(PGconn *conn)
	{
		if (conn == nullptr)
			throw Error("08003", "there is no PGconn to borrow");
		return Connection(std::make_shared<internal::Session>(conn));
	}

	Connection(Connection &&) noexcept = default;

	Connection &operator=(Connection &&other) noexcept
	{
		Connection old(std::move(other));

		session_.swap(old.session_);
		return *this;
	}

	~Connection()
	{
		if (session_)
			session_->end_loan();
	}

	// Runs one statement of your own. The parameters are $1, $2 and so on, in their text form.
	Result execute(const std::string &sql,
				   const std::vector<std::optional<std::string>> &parameters = {})
	{
		std::vector<const char *> values;

		values.reserve(parameters.size());
		for (const std::optional<std::string> &parameter : parameters)
			values.push_back(internal::c_text(parameter));
		return internal::held(session_).execute(internal::c_text(sql), values);
	}

	// Connects again, as after an error of class 08. Queues and leases go on working, and what
	// you have SET is forgotten. An open Transaction must have ended first.
	void reconnect()
	{
		internal::held(session_).reconnect();
	}

	// Gives back the leases that were dropped during a transaction, if that has ended. Every call
	// does so too. This one is for after a COMMIT or ROLLBACK that you have sent through libpq.
	void give_back_abandoned() noexcept
	{
		if (session_)
			session_->catch_up();
	}

	// For libpq's functions, other than PQfinish.
	PGconn *native() const
	{
		return internal::held(session_).conn();
	}

private:
	friend class Admin;
	friend class Queue;
	friend class Subscription;
	friend class Transaction;

	explicit Connection(std::shared_ptr<internal::Session> session) noexcept
		: session_(std::move(session))
	{
	}

	std::shared_ptr<internal::Session> session_;
};

// Begins a transaction, which is rolled back unless it has been committed. They do not nest.
class Transaction
{
public:
	explicit Transaction(Connection &connection) : session_(connection.session_)
	{
		internal::held(session_).begin();
	}

	Transaction(Transaction &&) noexcept = default;

	Transaction &operator=(Transaction &&other) noexcept
	{
		Transaction old(std::move(other));

		session_.swap(old.session_);
		return *this;
	}

	~Transaction()
	{
		rollback();
	}

	// If this throws, the transaction is rolled back, except with 08007: then nobody knows.
	void commit()
	{
		require_open();
		std::exchange(session_, nullptr)->commit();
	}

	// Does nothing if the transaction has ended.
	void rollback() noexcept
	{
		if (session_)
			std::exchange(session_, nullptr)->roll_back();
	}

	// Adds these headers, a JSON object, to all that the transaction enqueues from now on.
	void set_headers(const std::string &headers)
	{
		require_open();
		internal::call(dbqueue_set_headers, session_->conn(), internal::c_text(headers));
	}

private:
	void require_open() const
	{
		if (!session_)
			throw Error("25P01", "the transaction has ended, or has been moved from");
	}

	std::shared_ptr<internal::Session> session_;
};

} // namespace dbqueue

#endif
