/*
 * A parcel is the bytes in which a transfer sends messages to another database. docs/transfers.md
 * specifies the format. Values travel in PostgreSQL's binary form and text as UTF-8, so neither
 * end's settings can change them. The reader needs client_encoding UTF8.
 */
#ifndef DBQUEUE_PARCEL_H
#define DBQUEUE_PARCEL_H

#include "lib/stringinfo.h"

#include "message/message.h"

typedef struct ParcelType ParcelType;

typedef struct Parcel
{
	StringInfoData bytes;
	MemoryContext memory;
	List *types; /* the ParcelTypes that it has described so far */
	int count;	 /* of messages */
} Parcel;

/* Call it only in a background process, since it changes the client encoding. */
extern void parcel_start_writing(Parcel *parcel);

/* Adds a message. `route` may be NULL; service/transfer/route.h explains it. */
extern void parcel_write(Parcel *parcel, Message *message, const char *route);

/* The bytes come from another server, and are not trusted. */
extern void parcel_start_reading(Parcel *parcel, bytea *bytes);

/*
 * Reads the next of `count` messages, and checks it against this database's message type. Returns
 * its route.
 */
extern char *parcel_read(Parcel *parcel, Message *message);

/* Call it after the last message. It raises an error if any bytes are left. */
extern void parcel_end_reading(const Parcel *parcel);

#endif
