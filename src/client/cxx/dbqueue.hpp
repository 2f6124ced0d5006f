// libdbqueue for C++17. Include this header, and link with -ldbqueue.
//
//     dbqueue::Connection db("dbname=shop");
//     dbqueue::Queue emails(db, "emails");
//
//     for (dbqueue::Lease &lease : emails.receive(10))
//     {
//         send(lease->body);
//         lease.ack();
//     }
//
// All text is UTF-8. Bodies, headers and results are JSON text, which the library never rewrites.
// A failure throws dbqueue::Error. No destructor throws, and every object can be moved.
#ifndef DBQUEUE_HPP
#define DBQUEUE_HPP

#if __cplusplus < 201703L
#error "dbqueue.hpp needs C++17 or later: compile with -std=c++17"
#else

#include "dbqueue/admin.hpp"
#include "dbqueue/connection.hpp"
#include "dbqueue/queue.hpp"
#include "dbqueue/sockets.hpp"
#include "dbqueue/subscription.hpp"

#endif
#endif
