/*
 * A message type is a composite type in dbq_type. A composite cannot hold NOT NULL, so the names
 * of its required fields are the labels of an enum beside it, NAME$required.
 */
#ifndef DBQUEUE_MESSAGE_TYPE_H
#define DBQUEUE_MESSAGE_TYPE_H

#include "access/tupdesc.h"
#include "nodes/execnodes.h"

#define MAX_FIELDS 90
#define JSON_MESSAGE_TYPE "json"

typedef struct Field
{
	const char *name;
	AttrNumber attribute; /* in the composite type */
	Oid type;
	int32 typmod;
	bool is_required;
	bool is_array;
	bool is_temporal; /* what its text means depends on the session's settings and clock */
	bool is_integer;  /* or an array or vector of integers */
	FmgrInfo input;
	Oid input_parameter;

	/* The last assignment cast that a typed enqueue needed. */
	Oid cast_from;
	ExprState *cast;
} Field;

typedef struct MessageType
{
	const char *name;
	Oid type;
	TupleDesc columns;
	MemoryContext memory;
	int field_count;
	Field fields[FLEXIBLE_ARRAY_MEMBER];
} MessageType;

/* Takes a folded name. NULL for the built-in type, which has no fields. */
extern MessageType *message_type_lookup(const char *name);

/* The field's position, or -1. */
extern int message_type_find_field(const MessageType *type, const char *name, int length);

/* May a field have this type? If not, the reason. */
extern const char *message_type_objection(Oid field_type);

#endif
