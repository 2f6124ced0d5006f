// What a Connection shares with the objects that use it. None of this is part of the interface.
//
// An abandoned lease is given back only between transactions. Inside one, the nack would be lost
// with a rollback, and an error in it would abort the caller's work with nobody to tell. So such
// leases wait in a list, which is worked off whenever the connection is seen to be idle.
//
// A lease that is not given back just runs out, and its attempt has been counted by then. A nack
// with a receipt that holds nothing does nothing. So it is safe both to miss one and to repeat one.
#ifndef DBQUEUE_SESSION_HPP
#define DBQUEUE_SESSION_HPP

#include <cstring>
#include <deque>
#include <utility>
#include <vector>

#include "message.hpp"
#include "result.hpp"

namespace dbqueue::internal
{

// The state of one lease, which may outlast its Lease object.
struct Claim
{
	std::string queue;
	std::string receipt;
	bool is_settled = false;
	bool is_dropped = false; // its Lease is gone
};

class Session
{
public:
	explicit Session(const std::string &conninfo) : owned_(connect(conninfo), PQfinish)
	{
		conn_ = owned_.get();
		require_connected();
	}

	explicit Session(PGconn *borrowed) : conn_(borrowed), owned_(nullptr, PQfinish)
	{
	}

	Session(const Session &) = delete;
	Session &operator=(const Session &) = delete;

	// An open transaction would keep the leases from being given back, and closing ends it anyway.
	~Session()
	{
		if (!abandoned_.empty())
			roll_back();
	}

	// The connection, for the next statement.
	PGconn *conn()
	{
		if (conn_ == nullptr)
			throw Error("08003", "the Connection that borrowed this PGconn is gone");
		give_back_abandoned();
		return conn_;
	}

	// The Connection is gone, so the owner of a borrowed PGconn may now close it.
	void end_loan() noexcept
	{
		if (owned_)
			return;
		if (has_transaction_)
			roll_back();
		give_back_abandoned();
		conn_ = nullptr;
	}

	void reconnect()
	{
		if (has_transaction_)
			throw Error("25001", "cannot reconnect until the Transaction has ended");
		PQreset(conn());
		require_connected();
		give_back_abandoned();
	}

	Result execute(const char *sql, const std::vector<const char *> &values = {})
	{
		Result result(PQexecParams(conn(), sql, static_cast<int>(values.size()), nullptr,
								   values.data(), nullptr, nullptr, 0));
		const ExecStatusType status = PQresultStatus(result.native());

		if (status != PGRES_TUPLES_OK && status != PGRES_COMMAND_OK && status != PGRES_EMPTY_QUERY)
			throw_failure(result.native());
		give_back_abandoned();
		return result;
	}

	void begin()
	{
		const PGTransactionStatusType status = PQtransactionStatus(conn_);

		if (has_transaction_ || status == PQTRANS_INTRANS || status == PQTRANS_INERROR)
			throw Error("25001", "a transaction is already open on this connection");
		execute("BEGIN");
		has_transaction_ = true;
	}

	void commit()
	{
		try
		{
			send_commit();
		}
		catch (...)
		{
			roll_back();
			throw;
		}
		has_transaction_ = false;
		uncommitted_.clear();
	}

	void roll_back() noexcept
	{
		const PGTransactionStatusType status = PQtransactionStatus(conn_);

		if (status != PQTRANS_IDLE && status != PQTRANS_UNKNOWN)
			PQclear(PQexec(conn_, "ROLLBACK"));
		has_transaction_ = false;
		for (const std::shared_ptr<Claim> &claim : uncommitted_)
		{
			if (std::exchange(claim->is_settled, false) && claim->is_dropped)
				remember(claim);
		}
		uncommitted_.clear();
		give_back_abandoned();
	}

	// The lease is about to be settled, and a rollback will undo that.
	void note_settling(const std::shared_ptr<Claim> &claim)
	{
		if (has_transaction_)
			uncommitted_.push_back(claim);
	}

	// The claim's Lease is going.
	void drop(const std::shared_ptr<Claim> &claim) noexcept
	{
		claim->is_dropped = true;
		if (claim->is_settled)
			return;
		remember(claim);
		give_back_abandoned();
	}

	// If the server refuses a nack, that lease runs out. If it is not reached, reconnect goes on.
	void give_back_abandoned() noexcept
	{
		while (!abandoned_.empty() && PQtransactionStatus(conn_) == PQTRANS_IDLE)
		{
			const Claim &claim = *abandoned_.front();

			dbqueue_nack(conn_, claim.queue.c_str(), claim.receipt.c_str(), -1, abandoned_reason,
						 true, nullptr);
			if (PQstatus(conn_) == CONNECTION_OK)
				abandoned_.pop_front();
		}
	}

private:
	// A borrowed connection may never be seen between transactions.
	static constexpr std::size_t most_abandoned = 10000;

	// The later keyword overrides the connection string.
	static PGconn *connect(const std::string &conninfo)
	{
		const char *const keywords[] = {"dbname", "client_encoding", nullptr};
		const char *const values[] = {c_text(conninfo), "UTF8", nullptr};

		return PQconnectdbParams(keywords, values, 1);
	}

	std::string libpq_message() const
	{
		std::string message = PQerrorMessage(conn_);

		message.erase(message.find_last_not_of('\n') + 1);
		return message;
	}

	void require_connected() const
	{
		if (PQstatus(conn_) != CONNECTION_OK)
			throw Error("08001", libpq_message());
	}

	// An error that libpq itself raises has no SQLSTATE, so the connection's state decides on one.
	[[noreturn]] void throw_failure(const PGresult *result) const
	{
		const auto field = [result](int code)
		{ return optional_text(PQresultErrorField(result, code)).value_or(""); };

		if (!field(PG_DIAG_SQLSTATE).empty())
			throw Error(field(PG_DIAG_SQLSTATE), field(PG_DIAG_MESSAGE_PRIMARY),
						field(PG_DIAG_MESSAGE_DETAIL), field(PG_DIAG_MESSAGE_HINT));
		if (PQresultStatus(result) != PGRES_FATAL_ERROR)
			throw Error("0A000", "execute cannot run COPY to or from the client");
		throw Error(PQstatus(conn_) == CONNECTION_OK ? "55000" : "08006", libpq_message());
	}

	void send_commit()
	{
		const PGTransactionStatusType status = PQtransactionStatus(conn());

		if (status == PQTRANS_UNKNOWN)
			throw Error("08006", "the connection is lost, so the transaction is rolled back");
		if (status == PQTRANS_IDLE)
			throw Error("25P01", "the transaction has been ended by a statement");
		if (status == PQTRANS_INERROR || !commits())
			throw Error("25P02", "a statement has failed, so the transaction is rolled back");
	}

	// After a failed statement, PostgreSQL answers COMMIT with "ROLLBACK", and no error. One that
	// is still under way may fail only now, as a COPY does when libpq breaks it off.
	bool commits()
	{
		try
		{
			return std::strcmp(PQcmdStatus(execute("COMMIT").native()), "COMMIT") == 0;
		}
		catch (const Error &error)
		{
			if (PQstatus(conn_) == CONNECTION_OK)
				throw;
			throw Error("08007", "the connection is lost, and the commit's outcome is unknown",
						error.what());
		}
	}

	void remember(const std::shared_ptr<Claim> &claim) noexcept
	{
		try
		{
			if (abandoned_.size() == most_abandoned)
				abandoned_.pop_front();
			abandoned_.push_back(claim);
		}
		catch (const std::bad_alloc &)
		{
			// The lease runs out instead.
		}
	}

	PGconn *conn_ = nullptr; // null once a loan has ended
	std::unique_ptr<PGconn, void (*)(PGconn *)> owned_;
	bool has_transaction_ = false;					  // a Transaction is open
	std::vector<std::shared_ptr<Claim>> uncommitted_; // settled in that Transaction
	std::deque<std::shared_ptr<Claim>> abandoned_;	  // to be given back
};

} // namespace dbqueue::internal

#endif
