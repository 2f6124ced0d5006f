// c++ -std=c++17 sale.cpp $(pkg-config --cflags --libs dbqueue) -o sale && ./sale
#include <iostream>

#include <dbqueue.hpp>

using namespace std::chrono_literals;

// The message commits, or not, with whatever else the transaction does.
static void
send_sale(dbqueue::Connection &db, dbqueue::Queue &sales)
{
	dbqueue::Transaction transaction(db);

	sales.enqueue(R"({"customer": "Jones", "item": "radio", "price": 39.95})");
	transaction.commit();
}

// Printing cannot be rolled back, so it is done under a lease. After an exception the lease goes
// out of scope, which gives the message back for another attempt.
static void
print_sale(dbqueue::Queue &sales)
{
	const auto lease_time = 30s;
	const auto wait = 5s;

	for (dbqueue::Lease &lease : sales.receive(1, lease_time, wait))
	{
		if (!(std::cout << lease->type << ' ' << lease->body << std::endl))
			throw std::runtime_error("could not print the sale");
		lease.ack();
	}
}

int
main()
{
	try
	{
		dbqueue::Connection db;
		dbqueue::Queue sales(db, "sales");

		send_sale(db, sales);
		print_sale(sales);
		return 0;
	}
	catch (const dbqueue::Error &error)
	{
		std::cerr << error.what() << " (SQLSTATE " << error.sqlstate() << ")\n";
	}
	catch (const std::exception &error)
	{
		std::cerr << error.what() << '\n';
	}
	return 1;
}
