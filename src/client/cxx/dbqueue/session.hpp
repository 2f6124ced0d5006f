// What a Connection shares with the objects that use it. None of this is part of the interface.
//
// An abandoned lease is given back only between transactions. Inside one, the nack would be lost
// with a rollback, and an error in it would abort the caller's work with nobody to tell. So such
// leases wait in a list, which is worked off whenever the connection is seen to be idle.
//
// A lease that is not given back just runs out, and its attempt has been counted by then. A nack
// with a receipt that holds nothing does nothing. So it is safe both to miss one and to repeat one.
//
// Destructors wait only so long for the server. A statement that is not answered by then stays
// under way, and the next call waits for it. Cutting the connection instead would silently drop the
// session's locks, when the server may only be slow.
#ifndef DBQUEUE_SESSION_HPP
#define DBQUEUE_SESSION_HPP

#include <chrono>
#include <cstring>
#include <deque>
#include <utility>
#include <vector>

#include <poll.h>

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
		require_loan();
		catch_up();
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
		require_loan();
		PQreset(conn_);
		is_overdue_ = false;
		if (unanswered_)
			abandoned_.push_front(std::move(unanswered_));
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

		if (status == PQTRANS_INTRANS || status == PQTRANS_INERROR)
			clean_up("ROLLBACK", {});
		else if (status == PQTRANS_ACTIVE && !is_overdue_)
			PQclear(PQexec(conn_, "ROLLBACK")); // this first ends the caller's COPY or query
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

	// Gives back all that can be, and waits for every answer.
	void catch_up() noexcept
	{
		do
		{
			// Before it sends even an empty statement, libpq awaits the one that is under way.
			if (std::exchange(is_overdue_, false))
				PQclear(PQexec(conn_, ""));
			give_back_abandoned();
		} while (is_overdue_);
	}

private:
	using Clock = std::chrono::steady_clock;

	// A borrowed connection may never be seen between transactions.
	static constexpr std::size_t most_abandoned = 10000;

	static constexpr std::chrono::seconds patience{5};

	// If the server refuses a nack, that lease runs out. If it is not reached, reconnect goes on.
	void give_back_abandoned() noexcept
	{
		while (!abandoned_.empty() && PQtransactionStatus(conn_) == PQTRANS_IDLE)
		{
			const Claim &claim = *abandoned_.front();

			clean_up("SELECT dbqueue.nack(queue => $1, receipt => $2, reason => $3)",
					 {claim.queue.c_str(), claim.receipt.c_str(), abandoned_reason});
			if (is_overdue_)
				unanswered_ = abandoned_.front();
			if (PQstatus(conn_) == CONNECTION_OK)
				abandoned_.pop_front();
		}
	}

	// Runs a statement whose result nobody is told. None is left under way on a borrowed
	// connection, whose owner expects to find it free, and none is put into a pipeline.
	void clean_up(const char *sql, std::initializer_list<const char *> values) noexcept
	{
		const int count = static_cast<int>(values.size());
		const char *const *texts = values.begin();

		if (!owned_ || PQpipelineStatus(conn_) != PQ_PIPELINE_OFF)
		{
			PQclear(PQexecParams(conn_, sql, count, nullptr, texts, nullptr, nullptr, 0));
			notice_a_break();
		}
		else if (PQsendQueryParams(conn_, sql, count, nullptr, texts, nullptr, nullptr, 0) != 0)
			is_overdue_ = !ends_in_time();
	}

	// Reads and discards the results of the statement that is under way.
	bool ends_in_time() noexcept
	{
		const Clock::time_point deadline = Clock::now() + patience;

		while (has_result_by(deadline))
		{
			PGresult *result = PQgetResult(conn_);

			if (result == nullptr)
				return true;
			PQclear(result);
		}
		return false;
	}

	// A lost connection has a result too, which is its error.
	bool has_result_by(Clock::time_point deadline) noexcept
	{
		while (PQstatus(conn_) == CONNECTION_OK && PQisBusy(conn_) != 0)
		{
			const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
			pollfd socket = {PQsocket(conn_), POLLIN, 0};

			if (left.count() <= 0)
				return false;
			if (poll(&socket, 1, static_cast<int>(left.count())) > 0)
				PQconsumeInput(conn_);
		}
		return true;
	}

	// After a failed write, libpq may call the connection good until it has read once more.
	void notice_a_break() noexcept
	{
		if (PQstatus(conn_) == CONNECTION_OK)
			PQconsumeInput(conn_);
	}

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

	void require_loan() const
	{
		if (conn_ == nullptr)
			throw Error("08003", "the Connection that borrowed this PGconn is gone");
	}

	void require_connected() const
	{
		if (PQstatus(conn_) != CONNECTION_OK)
			throw Error("08001", libpq_message());
	}

	// An error that libpq itself raises has no SQLSTATE, so the connection's state decides on one.
	[[noreturn]] void throw_failure(const PGresult *result)
	{
		const auto field = [result](int code)
		{ return optional_text(PQresultErrorField(result, code)).value_or(""); };

		if (!field(PG_DIAG_SQLSTATE).empty())
			throw Error(field(PG_DIAG_SQLSTATE), field(PG_DIAG_MESSAGE_PRIMARY),
						field(PG_DIAG_MESSAGE_DETAIL), field(PG_DIAG_MESSAGE_HINT));
		if (PQresultStatus(result) != PGRES_FATAL_ERROR)
			throw Error("0A000", "execute cannot run COPY to or from the client");

		const std::string message = libpq_message();

		notice_a_break();
		throw Error(PQstatus(conn_) == CONNECTION_OK ? "55000" : "08006", message);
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
	bool is_overdue_ = false;						  // clean_up has left a statement under way
	std::vector<std::shared_ptr<Claim>> uncommitted_; // settled in that Transaction
	std::shared_ptr<Claim> unanswered_;				  // its nack may never have arrived
	std::deque<std::shared_ptr<Claim>> abandoned_;	  // to be given back
};

} // namespace dbqueue::internal

#endif
