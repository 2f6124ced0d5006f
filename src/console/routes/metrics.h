/* Writing the results of queries in Prometheus's text format. */
#ifndef DBQUEUE_CONSOLE_METRICS_H
#define DBQUEUE_CONSOLE_METRICS_H

#include <stdbool.h>
#include <stdio.h>

#define MAX_METRICS 9

typedef struct Metric
{
	const char *name;
	const char *type;
	const char *help;
} Metric;

/*
 * A query whose first `labels` columns are labels. Each further column is one of `metrics`. A label
 * or a value that is NULL is left out.
 */
typedef struct MetricQuery
{
	const char *sql;
	int labels;
	Metric metrics[MAX_METRICS];
} MetricQuery;

/* metrics.c */
void metrics_write_heading(FILE *out, const Metric *metric);

/* `parameter` is the query's $1, or NULL if it has none. Returns false if the query failed. */
bool metrics_write(FILE *out, const MetricQuery *query, const char *parameter);

/* domain_metrics.c. It writes nothing unless it was enabled before the web server started. */
void domain_metrics_enable(void);
void domain_metrics_write(FILE *out);

#endif
