# Consumers that note when they held each message, and the check of those books against a queue's limits.
# The routines and views are in holds.sql.
package DBQueue::Holds;

use strict;
use warnings FATAL => 'all';

use Exporter                qw(import);
use File::Basename          qw(dirname);
use PostgreSQL::Test::Utils qw(slurp_file);

our @EXPORT_OK = qw(holds_faults holds_schema);

sub holds_schema
{
	return slurp_file(dirname(__FILE__) . '/holds.sql');
}

# SQL that prints a line for each kind of fault in the books, and nothing if there is none.
sub holds_faults
{
	return join '', 'ANALYZE offers, holds, limits; SET jit = off;',
	  map { "SELECT '$_: ' || count(*) || ', such as ' || min(to_jsonb(v)::text) FROM $_ v HAVING count(*) > 0;" }
	  qw(limits_passed keys_out_of_order heads_passed rates_passed not_done_once);
}

1;
