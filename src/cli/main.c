/* The dbqueue command: its arguments and its help. */
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/database.h"
#include "cli/output.h"
#include "cli/report.h"
#include "console/console.h"

#define MAX_SECONDS 1e9

/*
 * The options that every subcommand takes. Only SHORT_OPTIONS can be typed as single letters; the
 * other letters in this file just identify long options.
 */
#define SHORT_OPTIONS "d:h:p:U:wV"
#define COMMON_OPTIONS "dhpUwVH"

static const char help[] =
	"dbqueue works with message queues in PostgreSQL. It reads and prints JSON Lines.\n"
	"\n"
	"Usage:\n"
	"  dbqueue status [--json] [--check] [--fail-on error|warning]\n"
	"                 [--domain [--wait SECONDS]]\n"
	"      Show queues, services, QTMs and problems; as tables on a terminal.\n"
	"      With --check, exit with 4 if there is a problem; with --fail-on error,\n"
	"      only if there is an error. At a catalog, --domain asks every data source,\n"
	"      and waits up to --wait (5) for them.\n"
	"  dbqueue enqueue QUEUE [--type T] [--subject S] [--priority N] [--headers JSON]\n"
	"                  [--delay SECONDS] [--ttl SECONDS] [--format jsonl|array|csv]\n"
	"                  [--delimiter C] [--date-order dmy|mdy|ymd] [--decimal-comma] [FILE]\n"
	"      Enqueue each line of FILE or standard input as a body: all of them or none.\n"
	"      With --format, each element of a JSON array, or each row of a CSV file whose\n"
	"      header names the fields. The last three flags say how the file is written.\n"
	"  dbqueue dequeue QUEUE [--count N] [--wait SECONDS] [--type T] [--subject S]\n"
	"      Print up to N messages (1), and commit once they are written.\n"
	"      --wait waits that long for the first one.\n"
	"  dbqueue consume SUBSCRIPTION [--count N]\n"
	"      Print a subscription's messages as they come, and confirm them once they\n"
	"      are written. With --count, stop after N.\n"
	"  dbqueue subscribe URL [--topic PREFIX | --listener NAME] [--count N]\n"
	"      Print what a publisher sends. A listener confirms what it has printed.\n"
	"  dbqueue work --queue QUEUE [--tasks N] [--reject-status N] -- COMMAND...\n"
	"      Run COMMAND for each message, up to --tasks at once (1), with the message\n"
	"      on its standard input. Exit status 0 means done, and --reject-status makes\n"
	"      a dead letter. Any other is a failed attempt. The end of the command's\n"
	"      standard error is kept as the reason.\n"
	"  dbqueue work URL --worker NAME [--weight N] [--tasks N] [--reject-status N]\n"
	"               -- COMMAND...\n"
	"      The same as a member of a worker group, with no database connection.\n"
	"  dbqueue export\n"
	"      Print the SQL that makes every queue and service, for version control.\n"
	"  dbqueue console [--port N] [--domain]\n"
	"      Serve the web console, and print the address to open.\n"
	"      With --domain, its /metrics cover every data source of the domain.\n"
	"      DBQUEUE_CONSOLE_TOKEN replaces the random token in that address.\n"
	"  dbqueue --help | --version\n"
	"\n"
	"Connecting to the database, as psql does, also through the PG* variables:\n"
	"  -d, --dbname DBNAME   a name, a connection string or a URI\n"
	"  -h, --host HOST\n"
	"  -p PORT\n"
	"  -U, --username NAME\n"
	"  -w, --no-password     never ask for a password\n"
	"\n"
	"Connecting to a URL:\n"
	"  --ca-file FILE        certificates to trust, for tls+tcp and wss\n"
	"  DBQUEUE_SECRET        this variable holds the secret of a listener or worker group\n"
	"\n"
	"Exit status: 0 done, 1 failed, 2 bad usage, 3 no connection, 130 interrupted.";

static const struct option long_options[] = {
	{"ca-file", required_argument, NULL, 'A'},
	{"check", no_argument, NULL, 'k'},
	{"count", required_argument, NULL, 'c'},
	{"dbname", required_argument, NULL, 'd'},
	{"delay", required_argument, NULL, 'D'},
	{"domain", no_argument, NULL, 'O'},
	{"fail-on", required_argument, NULL, 'K'},
	/* These two meant --delay before other flags began in the same way. */
	{"de", required_argument, NULL, 'D'},
	{"del", required_argument, NULL, 'D'},
	{"date-order", required_argument, NULL, 'Y'},
	{"decimal-comma", no_argument, NULL, 'Z'},
	{"delimiter", required_argument, NULL, 'X'},
	{"format", required_argument, NULL, 'W'},
	{"headers", required_argument, NULL, 'e'},
	{"help", no_argument, NULL, 'H'},
	{"host", required_argument, NULL, 'h'},
	{"json", no_argument, NULL, 'j'},
	{"listener", required_argument, NULL, 'l'},
	{"no-password", no_argument, NULL, 'w'},
	{"port", required_argument, NULL, 'p'},
	{"priority", required_argument, NULL, 'P'},
	{"subject", required_argument, NULL, 's'},
	{"tasks", required_argument, NULL, 'n'},
	{"topic", required_argument, NULL, 'o'},
	{"ttl", required_argument, NULL, 'T'},
	{"type", required_argument, NULL, 't'},
	{"username", required_argument, NULL, 'U'},
	{"version", no_argument, NULL, 'V'},
	{"wait", required_argument, NULL, 'a'},
	{"weight", required_argument, NULL, 'g'},
	{"worker", required_argument, NULL, 'r'},
	{"queue", required_argument, NULL, 'q'},
	{"reject-status", required_argument, NULL, 'R'},
	{NULL, 0, NULL, 0},
};

/* A subcommand, and what it accepts. The console is not one of these; see run_console. */
typedef struct Command
{
	const char *name;
	int (*run)(const Options *options);
	const char *options; /* the letters of its own options, as in long_options */
	int fewest_operands;
	int most_operands;
	const char *needs; /* names the operands, for the error when some are missing */
} Command;

static const Command commands[] = {
	{"status", run_status, "jkKOa", 0, 0, NULL},
	{"enqueue", run_enqueue, "tsPeDTWXYZ", 1, 2, "a queue"},
	{"dequeue", run_dequeue, "cats", 1, 1, "a queue"},
	{"consume", run_consume, "c", 1, 1, "a subscription"},
	{"export", run_export, "", 0, 0, NULL},
	{"subscribe", run_subscribe, "olcA", 1, 1, "a url"},
	{"work", run_work, "rngAqR", 1, INT_MAX, "a command"},
};

static const char *
option_name(int letter)
{
	const struct option *option = long_options;

	while (option->name != NULL && option->val != letter)
		option++;
	return option->name;
}

static int64_t
parse_integer(int letter, int64_t lowest, int64_t highest)
{
	char *end;

	errno = 0;

	int64_t value = strtoll(optarg, &end, 10);

	if (errno != 0 || end == optarg || *end != '\0' || value < lowest || value > highest)
		report_usage("--%s takes a whole number from %" PRId64 " to %" PRId64 ", not \"%s\"",
					 option_name(letter), lowest, highest, optarg);
	return value;
}

/* Reads the option's value as seconds, and returns it in milliseconds. */
static int64_t
parse_seconds(int letter, double lowest)
{
	char *end;
	double seconds = strtod(optarg, &end);

	if (end == optarg || *end != '\0' || !(seconds >= lowest && seconds <= MAX_SECONDS))
		report_usage("--%s takes a number of seconds from %g to %.0f, not \"%s\"",
					 option_name(letter), lowest, MAX_SECONDS, optarg);
	return (int64_t) (seconds * 1000);
}

/* Returns 1, 2 or 3. */
static int
parse_choice(int letter, const char *first, const char *second, const char *third)
{
	const char *choices[] = {first, second, third};

	for (int i = 0; i < 3; i++)
	{
		if (strcasecmp(optarg, choices[i]) == 0)
			return i + 1;
	}
	report_usage("--%s takes %s, %s or %s, not \"%s\"", option_name(letter), first, second, third,
				 optarg);
}

static char
parse_delimiter(void)
{
	unsigned char first = (unsigned char) optarg[0];

	if (strcmp(optarg, "tab") == 0 || strcmp(optarg, "\\t") == 0)
		return '\t';
	if (strlen(optarg) != 1 || first > 0x7F || isalnum(first) || strchr("\"\r\n", first) != NULL)
		report_usage("--delimiter takes one character such as ';', or the word tab, not \"%s\"",
					 optarg);
	return optarg[0];
}

static _Noreturn void
print_and_exit(const char *text)
{
	exit(output_line(text) == EXIT_OK ? output_flush() : EXIT_FAILED);
}

/* It implies --check. A script that forgot that would otherwise never fail. */
static void
set_failing_severity(Options *options)
{
	options->checks_health = true;
	options->ignores_warnings = strcmp(optarg, "error") == 0;
	if (!options->ignores_warnings && strcmp(optarg, "warning") != 0)
		report_usage("--fail-on takes error or warning, not \"%s\"", optarg);
}

static void
set_option(Options *options, int letter)
{
	/* clang-format off */
	switch (letter)
	{
		case 'A': options->socket.ca_file = optarg; break;
		case 'a': options->wait_ms = parse_seconds(letter, 0); options->has_wait = true; break;
		case 'c': options->count = parse_integer(letter, 1, INT64_MAX); break;
		case 'D': options->send.delay_ms = parse_seconds(letter, 0); break;
		case 'd': options->dbname = optarg; break;
		case 'e': options->send.headers = optarg; break;
		case 'g': options->weight = (int) parse_integer(letter, 0, INT_MAX); break;
		case 'h': options->host = optarg; break;
		case 'j': options->wants_json = true; break;
		case 'K': set_failing_severity(options); break;
		case 'k': options->checks_health = true; break;
		case 'l':
		case 'r': options->socket.name = optarg; break;
		case 'n': options->socket.tasks = (int) parse_integer(letter, 1, MAX_WORK_TASKS); break;
		case 'O': options->covers_domain = true; break;
		case 'o': options->socket.topic = optarg; break;
		case 'P': options->send.priority = (int) parse_integer(letter, INT_MIN, INT_MAX); break;
		case 'p': options->port = optarg; break;
		case 'q': options->queue = optarg; break;
		case 'R': options->reject_status = (int) parse_integer(letter, 1, 255); break;
		case 's': options->send.subject = optarg; break;
		case 'T': options->send.ttl_ms = parse_seconds(letter, 0.001); break;
		case 't': options->send.message_type = optarg; break;
		case 'U': options->username = optarg; break;
		case 'W': options->file.format = parse_choice(letter, "jsonl", "array", "csv"); break;
		case 'X': options->file.delimiter = parse_delimiter(); break;
		case 'Y': options->file.date_order = parse_choice(letter, "dmy", "mdy", "ymd"); break;
		case 'Z': options->file.has_decimal_comma = true; break;
		case 'w': options->never_prompts = true; break;
		case 'V': print_and_exit("dbqueue " DBQUEUE_VERSION);
		default: print_and_exit(help);
	}
	/* clang-format on */
}

static void
check_option(const Command *command, int letter)
{
	if (command == NULL)
		report_usage("--%s must follow its command", option_name(letter));
	if (strchr(command->options, letter) == NULL)
		report_usage("%s has no option --%s", command->name, option_name(letter));
}

/*
 * Parses the options, and returns the index of the first operand. With a NULL `command` it reads
 * only the options that come before the subcommand's name.
 */
static int
parse_options(Options *options, const Command *command, int argc, char **argv)
{
	const char *letters = command != NULL ? ":" SHORT_OPTIONS : "+:" SHORT_OPTIONS;
	int letter;

	optind = 0;
	while ((letter = getopt_long(argc, argv, letters, long_options, NULL)) != -1)
	{
		if (letter == ':' && optopt == 'h')
			print_and_exit(help);
		if (letter == ':')
			report_usage("%s needs a value", argv[optind - 1]);
		if (letter == '?' && optopt != 0 && strncmp(argv[optind - 1], "--", 2) != 0)
			report_usage("unknown option -%c", optopt);
		if (letter == '?')
			report_usage("unknown option %s", argv[optind - 1]);
		if (strchr(COMMON_OPTIONS, letter) == NULL)
			check_option(command, letter);
		set_option(options, letter);
	}
	return optind;
}

/*
 * For the console, --port is the web server's port and only -p is the database's. So --port is
 * taken out before the other options are parsed.
 */
static int
run_console(Options *options, int argc, char **argv)
{
	char **common = calloc((size_t) argc + 1, sizeof(char *));
	char *port_text = "0";
	int common_count = 0;

	if (common == NULL)
		return EXIT_FAILED;
	for (int i = 0; i < argc; i++)
	{
		if (strncmp(argv[i], "--port=", strlen("--port=")) == 0)
			port_text = argv[i] + strlen("--port=");
		else if (strcmp(argv[i], "--port") == 0 && i + 1 < argc)
			port_text = argv[++i];
		else
			common[common_count++] = argv[i];
	}

	int first =
		parse_options(options, &(Command){.name = "console", .options = "O"}, common_count, common);

	if (first < common_count)
		report_usage("unexpected argument \"%s\"", common[first]);
	free(common);
	optarg = port_text;

	uint16_t port = (uint16_t) parse_integer('p', 0, UINT16_MAX);
	char *conninfo = database_conninfo(options);
	int status = console_main(conninfo, port, options->covers_domain);

	free(conninfo);
	return status;
}

/*
 * Opens /dev/null in place of any closed standard stream, so that a socket cannot get its
 * descriptor. It is opened in the wrong direction, so that using the stream still fails.
 */
static void
reserve_standard_streams(void)
{
	for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
	{
		if (fcntl(stream, F_GETFD) < 0 &&
			open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY) < 0)
			exit(EXIT_FAILED);
	}
}

static const Command *
find_command(const char *name)
{
	for (size_t i = 0; i < sizeof(commands) / sizeof(commands[0]); i++)
	{
		if (strcmp(commands[i].name, name) == 0)
			return &commands[i];
	}
	if (strcmp(name, "help") == 0)
		print_and_exit(help);
	report_usage("unknown command \"%s\"", name);
}

int
main(int argc, char **argv)
{
	Options options = {.weight = -1, .socket.tasks = 1};

	reserve_standard_streams();
	signal(SIGPIPE, SIG_IGN);

	int first = parse_options(&options, NULL, argc, argv);

	argc -= first;
	argv += first;
	if (argc <= 0)
		report_usage(
			"a command is needed: status, enqueue, dequeue, consume, subscribe, work, export or console");
	if (strcmp(argv[0], "console") == 0)
		return run_console(&options, argc, argv);

	const Command *command = find_command(argv[0]);

	first = parse_options(&options, command, argc, argv);
	options.operands = argv + first;
	if (argc - first < command->fewest_operands)
		report_usage("%s needs %s", command->name, command->needs);
	if (argc - first > command->most_operands)
		report_usage("unexpected argument \"%s\"", options.operands[command->most_operands]);
	return command->run(&options);
}
