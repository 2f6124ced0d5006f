/*
 * cc sale_odbc.c -lodbc -o sale
 * ./sale 'Driver=PostgreSQL Unicode;Server=localhost;Database=shop'
 */
#include <stdio.h>
#include <stdlib.h>

#include <sql.h>
#include <sqlext.h>

static void
check(SQLRETURN status, SQLSMALLINT type, SQLHANDLE handle)
{
	SQLCHAR state[6] = "";
	SQLCHAR message[512] = "";

	if (SQL_SUCCEEDED(status))
		return;
	SQLGetDiagRec(type, handle, 1, state, NULL, message, sizeof(message), NULL);
	fprintf(stderr, "%s: %s\n", state, message);
	exit(EXIT_FAILURE);
}

/* The message commits, or not, with whatever else the transaction does. */
static void
send_sale(SQLHDBC conn, SQLHSTMT statement)
{
	SQLCHAR query[] = "SELECT dbq.enq_sales(?, ?, ?)";
	char *values[] = {"Jones", "radio", "39.95"};
	SQLSMALLINT types[] = {SQL_VARCHAR, SQL_VARCHAR, SQL_NUMERIC};

	for (int i = 0; i < 3; i++)
		check(SQLBindParameter(statement, i + 1, SQL_PARAM_INPUT, SQL_C_CHAR, types[i], 0, 0,
							   values[i], 0, NULL),
			  SQL_HANDLE_STMT, statement);
	check(SQLExecDirect(statement, query, SQL_NTS), SQL_HANDLE_STMT, statement);
	SQLFreeStmt(statement, SQL_CLOSE);
	SQLFreeStmt(statement, SQL_RESET_PARAMS);
	check(SQLEndTran(SQL_HANDLE_DBC, conn, SQL_COMMIT), SQL_HANDLE_DBC, conn);
}

/* A failure before the commit leaves the message in the queue. */
static void
print_sale(SQLHDBC conn, SQLHSTMT statement)
{
	SQLCHAR query[] = "SELECT customer, item, price FROM dbq.deq_sales(wait => '5 s')";
	char columns[3][256] = {""};
	SQLLEN lengths[3];
	SQLRETURN status;

	check(SQLExecDirect(statement, query, SQL_NTS), SQL_HANDLE_STMT, statement);
	for (int i = 0; i < 3; i++)
		SQLBindCol(statement, i + 1, SQL_C_CHAR, columns[i], sizeof(columns[i]), &lengths[i]);
	if ((status = SQLFetch(statement)) != SQL_NO_DATA)
	{
		check(status, SQL_HANDLE_STMT, statement);
		printf("%s bought a %s for %s\n", columns[0], columns[1], columns[2]);
	}
	SQLFreeStmt(statement, SQL_UNBIND);
	check(SQLEndTran(SQL_HANDLE_DBC, conn, SQL_COMMIT), SQL_HANDLE_DBC, conn);
}

int
main(int argc, char **argv)
{
	SQLCHAR *source = (SQLCHAR *) (argc > 1 ? argv[1] : "DSN=dbqueue");
	SQLHENV environment;
	SQLHDBC conn;
	SQLHSTMT statement;

	SQLAllocHandle(SQL_HANDLE_ENV, SQL_NULL_HANDLE, &environment);
	SQLSetEnvAttr(environment, SQL_ATTR_ODBC_VERSION, (SQLPOINTER) SQL_OV_ODBC3, 0);
	SQLAllocHandle(SQL_HANDLE_DBC, environment, &conn);
	check(SQLDriverConnect(conn, NULL, source, SQL_NTS, NULL, 0, NULL, SQL_DRIVER_NOPROMPT),
		  SQL_HANDLE_DBC, conn);
	check(SQLSetConnectAttr(conn, SQL_ATTR_AUTOCOMMIT, SQL_AUTOCOMMIT_OFF, 0), SQL_HANDLE_DBC,
		  conn);
	check(SQLAllocHandle(SQL_HANDLE_STMT, conn, &statement), SQL_HANDLE_DBC, conn);

	send_sale(conn, statement);
	print_sale(conn, statement);

	SQLFreeHandle(SQL_HANDLE_STMT, statement);
	SQLDisconnect(conn);
	SQLFreeHandle(SQL_HANDLE_DBC, conn);
	SQLFreeHandle(SQL_HANDLE_ENV, environment);
	return EXIT_SUCCESS;
}
