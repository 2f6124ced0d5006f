# Taking a message costs the same however many were taken before it. The measure is the buffers and
# index entries read, which do not depend on the machine.
use strict;
use warnings FATAL => 'all';

use DBQueue::Session;
use DBQueue::Test qw(new_node);
use Test::More;

my $node    = new_node('main', conf => 'autovacuum = off');
my $session = DBQueue::Session->new($node);
my $holder  = DBQueue::Session->new($node);

$session->query(<<~'SQL');
	CREATE FUNCTION work_done(queue regclass) RETURNS numeric LANGUAGE sql AS $$
		SELECT pg_stat_get_xact_blocks_fetched(queue) +
			sum(pg_stat_get_xact_blocks_fetched(indexrelid) +
				pg_stat_get_xact_tuples_returned(indexrelid))
		FROM pg_index WHERE indrelid = queue
	$$;

	-- Statistics are not flushed within a CALL, so the counts keep growing over its commits.
	CREATE PROCEDURE measure(queue text, step text, steps int, commits boolean, OUT work numeric)
	LANGUAGE plpgsql AS $$
	DECLARE
		before numeric := work_done('dbq.' || queue);
		taken int;
	BEGIN
		FOR n IN 1..steps LOOP
			EXECUTE step INTO taken USING queue;
			ASSERT taken = 1;
			IF commits THEN
				COMMIT;
			END IF;
		END LOOP;
		work := round((work_done('dbq.' || queue) - before) / steps, 1);
	END $$;
	SQL

my $dequeue         = 'SELECT count(*) FROM dbqueue.dequeue($1)';
my $receive_and_ack = 'SELECT count(*) FROM dbqueue.receive($1) WHERE dbqueue.ack($1, receipt)';
my $queues          = 0;

# Returns the work for each message, with `count` of them.
sub work_for
{
	my ($count, %case) = @_;
	my $queue    = 'q' . ++$queues;
	my $ordering = $case{ordering} // 'fifo';
	my $header   = $case{header}   // 'id => n';

	$session->query(<<~"SQL");
		SELECT dbqueue.create_queue('$queue', ordering => '$ordering');
		SELECT count(dbqueue.enqueue('$queue', '0', $header))
		FROM generate_series(1, $count + 50) n;
		SQL
	$holder->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
	$holder->query($case{holder} =~ s/QUEUE/$queue/r) if $case{holder};

	my $step    = $case{step} // $dequeue;
	my $commits = $case{in_one_transaction} ? 'false' : 'true';
	my $work    = $session->query("CALL measure('$queue', \$\$$step\$\$, $count, $commits, NULL)");
	$holder->query('ROLLBACK');
	return $work;
}

my %cases = (
	'in one transaction'             => { in_one_transaction => 1 },
	'with leases in one transaction' => { in_one_transaction => 1, step => $receive_and_ack },
	'behind a held snapshot'                  => {},
	'behind a stuck head'                     => { holder => q{SELECT dbqueue.dequeue('QUEUE')} },
	'behind a head that a plain DELETE holds' =>
	  { holder => 'DELETE FROM dbq.QUEUE WHERE msg_id = 1' },
	'among delayed messages' =>
	  { header => q{delay => CASE WHEN n <= 50 THEN interval '1 day' END} },
	'after a delay' => { header   => q{delay => '1 microsecond'} },
	'with leases'   => { step     => $receive_and_ack },
	'by priority'   => { ordering => 'priority', header => 'priority => n % 5' },
	'by subject'    => {
		header => q{subject => CASE WHEN n <= 50 THEN 'other' ELSE 'mine' END},
		step   => q{SELECT count(*) FROM dbqueue.dequeue($1, subject => 'mine')}
	});

for my $name (sort keys %cases)
{
	my ($few, $many) = map { work_for($_, %{ $cases{$name} }) } 500, 5000;
	ok($few > 0 && $many < 1.5 * $few, "$name: $few reads each for 500 messages, $many for 5,000");
}

$_->quit for $session, $holder;
done_testing();
