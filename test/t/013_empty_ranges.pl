# Corners of the remembered empty ranges that random work seldom reaches.
use strict;
use warnings FATAL => 'all';

use DBQueue::Session;
use DBQueue::Test qw(drain_ids new_node wait_for_query);
use Test::More;

my $node = new_node('main', conf => 'autovacuum = off');
my ($scanner, $writer) = map { DBQueue::Session->new($node) } 1 .. 2;

# A lease rewrites its row, so this index stops a receive that has already read its index page.
$writer->query(<<~'SQL');
	CREATE FUNCTION public.turnstile(attempts int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
	BEGIN
		PERFORM pg_advisory_xact_lock_shared(1) WHERE attempts > 0;
		RETURN attempts;
	END $$;
	SELECT dbqueue.create_queue('ranked', ordering => 'priority');
	CREATE INDEX ON dbq.ranked (public.turnstile(msg_attempts));
	SQL

my %lanes = (
	priority => [ '',                            '' ],
	due      => [ q{, delay => '1 microsecond'}, '' ],
	subject  => [ q{, subject => 's'},           q{, subject => 's'} ]);

# More commits than the engine recalls take another path.
for my $commits (1, 100)
{
	for my $lane (sort keys %lanes)
	{
		my ($header, $filter) = @{ $lanes{$lane} };

		$writer->query(<<~"SQL");
			TRUNCATE dbq.ranked;
			SELECT dbqueue.enqueue('ranked', '0', priority => n % 2 * 1000 $header)
			FROM generate_series(1, 40) n;
			SELECT pg_advisory_lock(1);
			SQL
		$scanner->send_query("SELECT count(*) FROM dbqueue.receive('ranked', 40, '1 day' $filter)");
		wait_for_query($node,
			'SELECT wait_event FROM pg_stat_activity WHERE pid = ' . $scanner->pid,
			'advisory', 'a scan is under way');
		$writer->query("SELECT dbqueue.enqueue('ranked', '0', priority => $_ $header)")
		  for 1 .. $commits;
		$writer->query('SELECT pg_advisory_unlock(1)');
		$scanner->wait_result;

		is($writer->query("SELECT count(*) FROM dbqueue.dequeue('ranked', 1000 $filter)"),
			$commits, "$lane lane: $commits written amid the rows that the scan takes are found");
	}
}

# Every tenth message stays, so each gap is a range of its own: more than a lane or a transaction
# keeps track of.
$writer->query(<<~'SQL');
	SELECT dbqueue.create_message_type('filler', 'n int');
	SELECT dbqueue.create_queue('gappy', '{json,filler}');
	SELECT count(dbqueue.enqueue('gappy', '{}', CASE WHEN n % 10 = 0 THEN 'json' ELSE 'filler' END,
		id => n))
	FROM generate_series(1, 90000) n;
	SQL
my $take_fillers =
  q{SELECT count(*) FROM dbqueue.dequeue('gappy', 90000, message_type => 'filler')};
is($writer->query("BEGIN; $take_fillers; ROLLBACK; $take_fillers"),
	"81000\n81000", 'a rollback takes back 9,000 ranges');
ok(drain_ids($node, 'gappy') eq join(' ', map { $_ * 10 } 1 .. 9000),
	'and the messages between them are all found');

$_->quit for $scanner, $writer;
done_testing();
