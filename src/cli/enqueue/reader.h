/*
 * Turns a file into message bodies. Each format has a function that reads the whole input, and
 * hands each body to `send` as it goes.
 *
 * The server alone decides what a field may hold. A reader only settles what the server would have
 * to guess, which is the order of a date and the marks in a number. Where it cannot, it says so.
 */
#ifndef DBQUEUE_CLI_READER_H
#define DBQUEUE_CLI_READER_H

#include "cli/enqueue/fields.h"
#include "cli/enqueue/input.h"

/* No jsonb value can be larger than a line may be. Rows and elements are also parsed here. */
#define MAX_LINE_MEGABYTES 256
#define MAX_RECORD_MEGABYTES 64

/* Where a body starts. Only an array has elements, which count from 1. */
typedef struct Place
{
	int64_t line;
	int64_t element;
} Place;

/* Each is given once for a field. */
typedef enum Warning
{
	WARNING_DATE_ORDER,
	WARNING_CENTURY,
	WARNING_ZONE,
	WARNING_COMMA,
	WARNING_ROUNDING
} Warning;

/* A number such as 1,234, which other numbers of the file may yet explain; see numbers.h. */
typedef enum DoubtKind
{
	DOUBT_COMMA,
	DOUBT_UNFIT_POINT,
	DOUBT_POINT,
	DOUBT_KINDS
} DoubtKind;

typedef struct Doubt
{
	bool is_settled;
	Place place; /* of the first such number */
	char text[512];
} Doubt;

typedef struct Reader
{
	FileOptions options;
	Fields fields;
	DateOrder server_order;

	/* `send` returns false to stop the reader. Both are called with `place` set. */
	bool (*send)(struct Reader *reader, Span body);
	void (*warn)(struct Reader *reader, const char *warning);
	void *context;

	Place place;
	char problem[2048]; /* why the reader has refused the input at `place`, or empty */

	/* What to tell the user if the server cannot use the first line of JSON Lines. */
	int64_t first_line;
	char advice[256];

	Input input;
	Buffer body;
	Buffer scratch;
	Doubt doubts[DOUBT_KINDS];
} Reader;

/* These return false if they have refused the input, or `send` has stopped them. */
extern bool read_json_lines(Reader *reader, int descriptor);
extern bool read_json_array(Reader *reader, int descriptor);
extern bool read_csv(Reader *reader, int descriptor);

extern void reader_free(Reader *reader);

/* Sets `problem`, and returns false. */
extern bool reader_refuse(Reader *reader, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Refuses the input if it has ended early. `unit` is what the limit applies to, such as "line". */
extern bool reader_check_input(Reader *reader, const char *unit);

extern void reader_warn(Reader *reader, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Says that the field's value `is` something, unless that has been said of the field before. */
extern void reader_warn_once(Reader *reader, Field *field, Warning warning, Span value,
							 const char *is);

/* Text from the input as a message shows it: shortened, and with no control characters. */
typedef struct Excerpt
{
	char text[72];
} Excerpt;

extern Excerpt excerpt_of(Span text);

/*
 * Is the line likelier to be split by something else than `delimiter`? Then this returns the flag
 * for that, and else NULL. A delimiter that the user has chosen is doubted only if it never occurs.
 */
extern const char *likelier_delimiter(Span line, char delimiter, bool is_chosen);

#endif
