/* What the writer and the reader of parcels share. */
#ifndef DBQUEUE_PARCEL_FORMAT_H
#define DBQUEUE_PARCEL_FORMAT_H

#include "message/parcel.h"

#define FORMAT_VERSION 1
#define COUNT_OFFSET 1
#define MAX_TYPES 4096

#define RECORD_TYPE 'T'
#define RECORD_BODY 'B'
#define RECORD_FIELDS 'F'

typedef struct ParcelColumn
{
	const char *name;
	int field; /* in this database's type, or -1 */
	FmgrInfo function;
	Oid parameter;
} ParcelColumn;

struct ParcelType
{
	text *name;
	MessageType *local; /* NULL for json */
	bool has_unknown_columns;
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
