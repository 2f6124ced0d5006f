/* Reading a row of one of the extension's tables by the active snapshot, without a query. */
#ifndef DBQUEUE_OWN_ROW_H
#define DBQUEUE_OWN_ROW_H

/* The columns of the one row that a unique index has for the value, or NULL. */
extern Datum *own_row_find(const char *table_name, const char *index_name, RegProcedure equals,
						   Datum value);

#endif
