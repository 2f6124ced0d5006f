# Corners of keys and limits in which a message would be left waiting, or a look would do needless work.
use strict;
use warnings FATAL => 'all';

use DBQueue::Test qw(new_node);
use Test::More;

my $node = new_node('main');

$node->append_conf('postgresql.conf', "dbqueue.key_memory = 150kB\nmax_prepared_transactions = 1");
$node->restart;

sub query
{
	my ($sql) = @_;
	return $node->safe_psql('postgres', "SET search_path = dbqueue; $sql");
}

sub put
{
	my ($queue, $low, $high, $subject) = @_;
	$subject //= 'a';
	return query("SELECT count(enqueue('$queue', '1', id => n, subject => '$subject'))"
		  . " FROM generate_series($low, $high) n");
}

sub take
{
	my ($arguments) = @_;
	return query("SELECT string_agg(msg_id::text, ' ') FROM dequeue($arguments)");
}

query(q{SELECT define('queue', 'filtered', '{"key": "queue", "key_concurrency": 2}')});
put('filtered', 1, 100);
put('filtered', 101, 101, 'b');
is(take(q{'filtered', subject => 'b'}), '101', 'a subject is found behind many others of its key');

query(q{SELECT define('queue', 'held', '{"key": "headers.absent"}')});
put('held', 1, 501);
query(q{BEGIN; SELECT dequeue('held'); PREPARE TRANSACTION 'first'});
my (undef, $fetched) = split /\n/, query(<<~'SQL');
	BEGIN;
	SELECT count(*) FROM dequeue('held', 500);
	SELECT pg_stat_get_xact_tuples_fetched('dbq."held$key"'::regclass);
	COMMIT;
	SQL
cmp_ok($fetched, '<', 5000, 'a batch behind a message that is being taken reads each row a few times');
query(q{ROLLBACK PREPARED 'first'});
is(take(q{'held', 10}), '1', 'and that message is not lost to sight');

query(q{SELECT define('queue', 'aside', '{"concurrency": 1}')});
put('aside', 1, 2);
query(<<~'SQL');
	SET session_replication_role = replica;
	UPDATE dbq.aside SET msg_lease = 1, msg_due = '2000-01-01 00:00+00'::timestamptz + 2921575 * interval '24 h'
	WHERE msg_id = 1;
	SQL
is(take(q{'aside'}), '2', 'a message that is set aside takes no place of the queue');

# Only a complete directory gives the turns in the order of arrival.
query(q{SELECT define('queue', 'crowded', '{"key": "id"}')});
put('crowded', 1, 1000);
take(q{'crowded', 1000});
query('VACUUM (INDEX_CLEANUP on) dbq.crowded');
take(q{'crowded'}) for 1 .. 4;
put('crowded', 2001, 2010);
is(take(q{'crowded', 10}), join(' ', 2001 .. 2010), 'a full directory recovers after its keys have been vacuumed away');

take(q{'crowded'});
query(q{SELECT define('queue', 'replies', '{"key": "subject"}')});
query(<<~'SQL');
	DO $$ BEGIN
		FOR n IN 1 .. 800 LOOP
			PERFORM enqueue('replies', '1', subject => n::text);
			COMMIT;
			PERFORM dequeue('replies', subject => n::text);
			COMMIT;
		END LOOP;
	END $$
	SQL
query(q{SELECT define('queue', 'beside', '{"key": "id"}')});
put('beside', 1, 10);
is(take(q{'beside', 10}), join(' ', 1 .. 10), 'consumers that go by subject leave memory for other queues');

done_testing();
