# Producers that call enqueue_unique, consumers of every kind, and the check that no request is lost and that
# the history is true. The routines and views are in requests.sql.
package DBQueue::Requests;

use strict;
use warnings FATAL => 'all';

use Exporter                qw(import);
use File::Basename          qw(dirname);
use PostgreSQL::Test::Utils qw(slurp_file);

our @EXPORT_OK = qw(requests_faults requests_schema);

sub requests_schema
{
	return slurp_file(dirname(__FILE__) . '/requests.sql');
}

# SQL that prints a line for each kind of fault in the books, and nothing if there is none.
sub requests_faults
{
	return join '', 'ANALYZE requests, runs; SET jit = off;',
	  map { "SELECT '$_: ' || count(*) || ', such as ' || min(to_jsonb(v)::text) FROM $_ v HAVING count(*) > 0;" }
	  qw(not_enqueued_once not_run_once requests_lost not_recorded_once times_repeated);
}

1;
