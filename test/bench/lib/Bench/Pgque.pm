# A rival: PgQue, which is PgQ in PL/pgSQL. Bench::Pgq says what is timed, and what is not.
#
# Its send, receive and ack are wrappers around PgQ's calls, and receive copies each event once more.
# So the calls beneath them are used. Its ticker does not run beside the consumers: their batches are
# ready, and none waits for a tick.
package Bench::Pgque;

use strict;
use warnings FATAL => 'all';

use parent 'Bench::Pgq';

use Bench::SqlFile qw(file_version include_file);

my $FILE = $ENV{BENCH_PGQUE};

# Returns an empty string if there is no PgQue.
sub version
{
	return $FILE ? file_version($FILE) : '';
}

# Returns an empty list if there is no PgQue.
sub new
{
	my ($class, $database) = @_;
	return if !$FILE;
	return $class->install($database, 'PgQue', include_file($FILE));
}

# PgQue's insert_event_raw plans an INSERT for each event, so the way for bulk loads is faster even for one.
sub enqueue
{
	my ($self, $count) = @_;
	return $self->bulk_insert($count);
}

1;
