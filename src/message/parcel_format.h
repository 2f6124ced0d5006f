/* What the writer and the reader of parcels share. */
#ifndef DBQUEUE_PARCEL_FORMAT_H
#define DBQUEUE_PARCEL_FORMAT_H

#include "message/parcel.h"

#define FORMAT_VERSION 1

/* The count of messages follows the version byte. */
#define COUNT_OFFSET 1
#define MAX_TYPES 4096

/* The letter that begins a record: a type, a message with a JSON body, or a message with fields. */
#define RECORD_TYPE 'T'
#define RECORD_BODY 'B'
#define RECORD_FIELDS 'F'

/* A column of a message type, as the source has it. */
typedef struct ParcelColumn
{
	const char *name;
	int field;		   /* in this database's type, or -1 */
	FmgrInfo function; /* the type's send function in a writer, its receive function in a reader */
	Oid parameter;	   /* for the receive function */
} ParcelColumn;

/* A message type that the parcel has described. Messages name it by its place in the list. */
struct ParcelType
{
	text *name;
	MessageType *local;		  /* this database's type of that name; NULL for json */
	bool has_unknown_columns; /* the source has columns that this database lacks */
	int column_count;
	ParcelColumn columns[FLEXIBLE_ARRAY_MEMBER];
};

static inline ParcelType *
parcel_add_type(Parcel *parcel, text *name, MessageType *local, int column_count)
{
	ParcelType *type = palloc0(offsetof(ParcelType, columns) + sizeof(ParcelColumn) * column_count);

	if (list_length(parcel->types) == MAX_TYPES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a parcel can have at most %d message types", MAX_TYPES));
	type->name = name;
	type->local = local;
	type->column_count = column_count;
	parcel->types = lappend(parcel->types, type);
	return type;
}

#endif
