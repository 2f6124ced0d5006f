# Messages that wait behind a key cost other consumers nothing. The measure is the buffers and index entries
# read, which do not depend on the machine.
use strict;
use warnings FATAL => 'all';

use DBQueue::Session;
use DBQueue::Test qw(new_node);
use Test::More;

my $STEPS = 200;

my $node    = new_node('main', conf => "autovacuum = off\nmax_locks_per_transaction = 10");
my $session = DBQueue::Session->new($node);
my $holder  = DBQueue::Session->new($node);
my $queues  = 0;

$session->query(<<~'SQL');
	CREATE FUNCTION work_done(queue regclass) RETURNS numeric LANGUAGE sql AS $$
		SELECT pg_stat_get_xact_blocks_fetched(queue) +
			sum(pg_stat_get_xact_blocks_fetched(indexrelid) + pg_stat_get_xact_tuples_returned(indexrelid))
		FROM pg_index WHERE indrelid = queue
	$$;

	-- Statistics are not flushed within a CALL, so the counts keep growing over its commits.
	CREATE PROCEDURE measure(queue text, step text, steps int, expected int, OUT work numeric)
	LANGUAGE plpgsql AS $$
	DECLARE
		before numeric := work_done('dbq.' || queue);
		taken int;
	BEGIN
		FOR n IN 1..steps LOOP
			EXECUTE step INTO taken USING queue;
			ASSERT taken = expected, format('step %s took %s', n, taken);
			COMMIT;
		END LOOP;
		work := round((work_done('dbq.' || queue) - before) / steps, 1);
	END $$;
	SQL

my $dequeue         = 'SELECT count(*) FROM dbqueue.dequeue($1)';
my $receive_and_ack = 'SELECT count(*) FROM dbqueue.receive($1) WHERE dbqueue.ack($1, receipt)';

# Each makes a backlog of COUNT messages that cannot be taken, or that are gone.
my $one_key   = q{SELECT count(dbqueue.enqueue('QUEUE', '0', subject => 'stuck')) FROM generate_series(1, COUNT);};
my $many_keys = q{SELECT count(dbqueue.enqueue('QUEUE', '0', subject => 'k' || n / 2)) FROM generate_series(0, COUNT - 1) n;};
my $lease     = q{SELECT count(*) FROM dbqueue.receive('QUEUE', COUNT, '1 day')};
my $drained = $one_key =~ s/stuck/free0/r . q{SELECT count(*) FROM dbqueue.dequeue('QUEUE', COUNT);};

# A queue with few keys reads less for each. These keep both sizes of a backlog on the same side of that.
my $crowd = q{SELECT count(dbqueue.enqueue('QUEUE', '0', subject => 'c' || n, delay => '1 day'))
	FROM generate_series(1, 2500) n;};

my %backlogs = (
	'behind a lease'    => "$one_key $lease",
	'keys on leases'    => "$crowd $many_keys $lease",
	'keys in backoff'   => "$crowd $many_keys $lease WHERE dbqueue.nack('QUEUE', receipt, delay => '1 day')",
	'settled under a concurrency' => q{SELECT dbqueue.set_option('queue', 'QUEUE', 'concurrency', COUNT);}
	  . $many_keys . "$lease WHERE dbqueue.ack('QUEUE', receipt);" x 2,
	'taken from the key' => $drained,
	'taken from one key of many' => "$crowd $drained");

# Returns the work for a dequeue, for a lease, and for a call that finds nothing.
sub work_beside
{
	my ($backlog, $count, $holds_snapshot) = @_;
	my $queue   = 'q' . ++$queues;
	my $measure = sub { $session->query("CALL measure('$queue', \$\$$_[0]\$\$, $_[1], $_[2], NULL)") };

	$session->query(qq{SELECT dbqueue.define('queue', '$queue', '{"key": "subject"}')});
	$holder->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1') if $holds_snapshot;
	$session->query($backlog =~ s/QUEUE/$queue/gr =~ s/COUNT/$count/gr);

	# Each key that has changed is looked at once more.
	$measure->($dequeue, 2, 0);
	$session->query(
		"SELECT count(dbqueue.enqueue('$queue', '0', subject => 'free' || n % 3)) FROM generate_series(1, 2 * $STEPS) n");
	my @work = ($measure->($dequeue, $STEPS, 1), $measure->($receive_and_ack, $STEPS, 1), $measure->($dequeue, $STEPS, 0));
	$holder->query('ROLLBACK') if $holds_snapshot;
	return @work;
}

for my $name (sort keys %backlogs)
{
	for my $holds_snapshot (0, 1)
	{
		my ($few, $many) = map { [ work_beside($backlogs{$name}, $_, $holds_snapshot) ] } 1000, 10_000;
		my $case = $name . ($holds_snapshot ? ', with a held snapshot' : '');
		ok($few->[0] > 0 && !grep({ $many->[$_] > 1.5 * $few->[$_] + 1 } 0 .. 2),
			"$case: @$few reads beside 1,000 messages, @$many beside 10,000");
	}
}

# A snapshot keeps the index entries of what each key has had, and a batch must not step over them.
$session->query(q{SELECT dbqueue.define('queue', 'aged', '{"key": "subject"}');} . $crowd =~ s/QUEUE/aged/r);
$holder->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
$session->query(q{SELECT count(dbqueue.enqueue('aged', '0', subject => 'k' || n % 50)) FROM generate_series(1, 5000) n});
my $batch = $receive_and_ack =~ s/receive\(\$1/receive(\$1, 50/r;
my (undef, $young, undef, $old) = map { $session->query("CALL measure('aged', \$\$$batch\$\$, $_, 50, NULL)") } 2, 4, 90, 4;
cmp_ok($old, '<', 1.2 * $young, "a batch reads $young for young keys, and $old for old ones");
$holder->query('ROLLBACK');

# The lock table of this server has room for about a thousand locks.
$session->query(<<~'SQL');
	SELECT dbqueue.define('queue', 'wide', '{"key": "id", "concurrency": 20000}');
	SELECT count(dbqueue.enqueue('wide', '0', id => n % 10000)) FROM generate_series(1, 20000) n;
	SQL
for my $call (q{dequeue('wide', 10000)}, q{receive('wide', 10000, '1 day')})
{
	is($session->query("BEGIN; SELECT count(DISTINCT msg_id) FROM dbqueue.$call"), 10_000, "$call takes every key");
	cmp_ok($holder->query('SELECT count(*) FROM pg_locks WHERE pid = ' . $session->pid), '<', 30, 'and keeps few locks');
	is($holder->query(q{SELECT count(*) FROM dbqueue.dequeue('wide')}), 0, 'yet holds them all');
	$session->query('ROLLBACK');
}

$_->quit for $session, $holder;
done_testing();
