/* What the subcommands of dbqueue share: their options and their exit statuses. */
#ifndef DBQUEUE_CLI_H
#define DBQUEUE_CLI_H

#include "dbqueue.h"

/* A command that a signal cuts short exits with 128 plus the signal's number. */
typedef enum ExitStatus
{
	EXIT_OK = 0,
	EXIT_FAILED = 1,
	EXIT_USAGE = 2,
	EXIT_NO_CONNECTION = 3,
	EXIT_UNHEALTHY = 4
} ExitStatus;

/* The most tasks that the server lets one worker hold. */
#define MAX_WORK_TASKS 1000

/* The first value of each of these stands for a flag that is not given. */
typedef enum FileFormat
{
	FORMAT_NONE,
	FORMAT_JSONL,
	FORMAT_ARRAY,
	FORMAT_CSV
} FileFormat;

typedef enum DateOrder
{
	DATE_ORDER_NONE,
	DATE_ORDER_DMY,
	DATE_ORDER_MDY,
	DATE_ORDER_YMD
} DateOrder;

/* How enqueue reads its input. */
typedef struct FileOptions
{
	FileFormat format;
	char delimiter; /* 0 if not given */
	DateOrder date_order;
	bool has_decimal_comma;
} FileOptions;

/* The parsed command line. Each subcommand uses some of the members. */
typedef struct Options
{
	const char *dbname;
	const char *host;
	const char *port;
	const char *username;
	bool never_prompts;

	dbqueue_send_options send;
	FileOptions file;
	dbqueue_socket_options socket;
	int weight; /* -1 if not given */
	const char *queue;
	int reject_status; /* 0 if not given */
	int64_t count;	   /* 0 if not given */
	int64_t wait_ms;
	bool wants_json;
	bool checks_health;
	bool ignores_warnings;
	bool covers_domain;
	bool has_wait;

	char **operands; /* ends with NULL */
} Options;

/* Each of these runs one subcommand, and returns its exit status. */
extern int run_status(const Options *options);
extern int run_enqueue(const Options *options);
extern int run_dequeue(const Options *options);
extern int run_consume(const Options *options);
extern int run_export(const Options *options);
extern int run_subscribe(const Options *options);
extern int run_work(const Options *options);

#endif
