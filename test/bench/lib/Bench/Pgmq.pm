# A rival: pgmq, with a logged queue that has no partitions.
#
# Timed: send or send_batch; pop, which takes a whole batch; and read, followed by one delete of the
# whole batch. Nothing is archived. Not timed: vacuum. Calls to send name every argument, since the
# shorter forms are wrappers that cost a call.
package Bench::Pgmq;

use strict;
use warnings FATAL => 'all';

use parent 'Bench::Store';

use Bench::Server qw(extension_version sql);
use Bench::SqlFile qw(file_version include_file);

# BENCH_PGMQ names an SQL file that installs pgmq. It is used in place of the server's extension.
my $FILE = $ENV{BENCH_PGMQ};

# Returns an empty string if there is no pgmq.
sub version
{
	return $FILE ? file_version($FILE) : extension_version('pgmq');
}

# Returns an empty list if there is no pgmq.
sub new
{
	my ($class, $database) = @_;
	return if !version();
	sql($database, ($FILE ? include_file($FILE) : 'CREATE EXTENSION pgmq;') . q{SELECT pgmq.create('rival')});
	return bless {
		database => $database,
		table => 'pgmq.q_rival',
		label => 'pgmq',
		pops_many => sql($database, q{SELECT to_regprocedure('pgmq.pop(text, integer)')}) ne '',
	}, $class;
}

sub enqueue
{
	my ($self, $count) = @_;
	return $count > 1
	  ? "SELECT count(*) FROM pgmq.send_batch('rival', array_fill(:json::jsonb, '{$count}'), NULL::jsonb[], now());"
	  : q{SELECT * FROM pgmq.send('rival', :json::jsonb, NULL::jsonb, now());};
}

sub dequeue
{
	my ($self, $count) = @_;
	return "SELECT msg_id, message FROM pgmq.pop('rival', $count);" if $self->{pops_many};
	return q{SELECT msg_id, message FROM pgmq.pop('rival');} if $count == 1;

	# Before 1.7, pop takes one message. The next best is to read and delete in one statement.
	return <<~"SQL";
		WITH batch AS (SELECT msg_id, message FROM pgmq.read('rival', 30, $count))
		SELECT * FROM batch
		WHERE (SELECT count(*) FROM pgmq.delete('rival', ARRAY(SELECT msg_id FROM batch))) > 0;
		SQL
}

sub receive_and_ack
{
	my ($self, $count) = @_;
	return <<~"SQL";
		SELECT array_agg(msg_id) AS ids, array_agg(message) AS bodies FROM pgmq.read('rival', 30, $count) \\gset
		SELECT count(*) FROM pgmq.delete('rival', :ids::bigint[]);
		SQL
}

1;
