// c++ sale.cpp $(pkg-config --cflags --libs dbqueue) -o sale && ./sale
#include <iostream>
#include <memory>
#include <stdexcept>

#include <dbqueue.h>

using Connection = std::unique_ptr<PGconn, decltype(&PQfinish)>;
using Result = std::unique_ptr<PGresult, decltype(&PQclear)>;
using MessagesGuard = std::unique_ptr<dbqueue_messages, decltype(&dbqueue_messages_free)>;

static void
execute(PGconn *conn, const char *command)
{
	const Result result(PQexec(conn, command), PQclear);

	if (PQresultStatus(result.get()) != PGRES_COMMAND_OK)
		throw std::runtime_error(PQerrorMessage(conn));
}

// The message commits, or not, with whatever else the transaction does.
static void
send_sale(PGconn *conn)
{
	const char *sale = R"({"customer": "Jones", "item": "radio", "price": 39.95})";
	dbqueue_error error;

	execute(conn, "BEGIN");
	if (dbqueue_enqueue(conn, "sales", sale, nullptr, nullptr, &error) < 0)
		throw std::runtime_error(error.message);
	execute(conn, "COMMIT");
}

// An exception before the commit leaves the message in the queue.
static void
print_sale(PGconn *conn)
{
	dbqueue_read_options options{};
	dbqueue_messages messages{};
	const MessagesGuard guard(&messages, dbqueue_messages_free);
	dbqueue_error error;

	options.wait_ms = 5000;
	execute(conn, "BEGIN");
	if (dbqueue_dequeue(conn, "sales", &options, &messages, &error) < 0)
		throw std::runtime_error(error.message);
	for (size_t i = 0; i < messages.count; i++)
		std::cout << messages.items[i]->type << ' ' << messages.items[i]->body << '\n';
	execute(conn, "COMMIT");
}

int
main()
{
	try
	{
		const Connection conn(PQconnectdb("client_encoding=UTF8"), PQfinish);

		if (PQstatus(conn.get()) != CONNECTION_OK)
			throw std::runtime_error(PQerrorMessage(conn.get()));
		send_sale(conn.get());
		print_sale(conn.get());
	}
	catch (const std::exception &failure)
	{
		std::cerr << failure.what() << '\n';
		return 1;
	}
}
