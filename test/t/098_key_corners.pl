# Corners of keys and limits in which a message would go too soon or be left waiting, or a look would do
# needless work.
use strict;
use warnings FATAL => 'all';

use DBQueue::Session;
use DBQueue::Test qw(new_node wait_for_query);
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

my ($holder, $looker) = map { DBQueue::Session->new($node) } 1, 2;
query(q{SELECT define('queue', 'pair', '{"key": "queue", "key_concurrency": 2}')});
put('pair', 1, 2);
$holder->query(<<~'SQL');
	SELECT array_agg(receipt) AS receipts FROM dbqueue.receive('pair', 2, '1 day') \gset
	BEGIN;
	SELECT dbqueue.ack_batch('pair', :'receipts');
	SELECT FROM dbqueue.receive('pair');
	SELECT FROM dbqueue.receive('pair');
	SQL
put('pair', 3, 3);
is(take(q{'pair'}), '', 'open acks keep their places, however often their transaction has looked again');
$holder->query('COMMIT');
is(take(q{'pair'}), '3', 'until it commits');

# An open ack and a dequeue of the same transaction look like two places to others.
put('pair', 4, 7);
my $receipt = query(q{SELECT receipt FROM receive('pair', lease => '1 day')});
$looker->query(q{BEGIN; SELECT FROM dbqueue.dequeue('pair')});
$holder->query("BEGIN; SELECT dbqueue.ack('pair', '$receipt'); SELECT FROM dbqueue.dequeue('pair')");
is($looker->query(q{SELECT msg_id FROM dbqueue.dequeue('pair')}), 7, 'a transaction that has a place needs no other');
$_->query('COMMIT') for $holder, $looker;

# The other consumer finds the key held, and so takes it out of the rotation.
query(q{SELECT define('queue', 'again', '{"key": "queue", "key_concurrency": null}')});
put('again', 1, 3);
$holder->query(q{BEGIN; SELECT FROM dbqueue.receive('again', 3, '10 microseconds')});
$looker->query(q{SELECT FROM dbqueue.dequeue('again')});
is($holder->query(q{SELECT count(*) FROM dbqueue.receive('again', 3); COMMIT}),
	3, "a batch takes all of its own transaction's leases that have run out");

# The index stops a look while it leases message 3. Meanwhile the lease of message 1 runs out, and a
# later look sees that. On a slow machine the first look may itself find that it has run out.
query(<<~'SQL');
	SELECT define('queue', 'late', '{"key": "subject"}');
	CREATE FUNCTION public.stop_at(id bigint, attempts integer) RETURNS integer IMMUTABLE LANGUAGE plpgsql AS $$
	BEGIN
		PERFORM pg_advisory_xact_lock_shared(1) WHERE id = 3 AND attempts > 0;
		RETURN 0;
	END $$;
	CREATE INDEX ON dbq.late (public.stop_at(msg_id, msg_attempts));
	SQL
put('late', 1, 2);
$holder->query(<<~'SQL');
	SELECT pg_advisory_lock(1);
	SELECT FROM dbqueue.receive('late', lease => '1 s');
	SELECT dbqueue.enqueue('late', '1', id => 3, subject => 'b');
	SQL
$looker->send_query(q{SELECT msg_id FROM dbqueue.receive('late', 10)});
wait_for_query($node, q{SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND objid = 1 AND NOT granted},
	1, 'a look is held up');
wait_for_query($node, 'SELECT msg_due < now() FROM dbq.late WHERE msg_id = 1', 't', 'while a lease runs out');
take(q{'late', id => 2});
$holder->query('SELECT pg_advisory_unlock(1)');
unlike($looker->wait_result, qr/2/, 'a look that began while a lease ran does not pass that message');
$_->quit for $holder, $looker;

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

# How many rows of the key lane a statement reads, once it has been run before.
sub rows_read_by
{
	my ($queue, $statement) = @_;
	query($statement);
	return (split /\n/,
		query(qq{BEGIN; $statement; SELECT pg_stat_get_xact_tuples_returned('dbq."$queue\$key"'::regclass); COMMIT}))[-1];
}

query(q{SELECT define('queue', 'slow', '{"key": "queue", "key_concurrency": 3}')});
put('slow', 1, 3000);
query(q{BEGIN; SELECT dequeue('slow'); PREPARE TRANSACTION 'first'});
query(q{SELECT receive('slow', lease => '1 h')});
query(<<~'SQL');
	DO $$ BEGIN
		FOR i IN 1 .. 1000 LOOP
			ASSERT (SELECT ack('slow', receipt) FROM receive('slow', lease => '2 h'));
			COMMIT;
			PERFORM dequeue('slow');
			COMMIT;
		END LOOP;
	END $$
	SQL
cmp_ok(rows_read_by('slow', q{SELECT dequeue('slow')}), '<', 300, 'dead rows above a slow consumer are not read again');
query(q{ROLLBACK PREPARED 'first'});
is(take(q{'slow', 2}), '1 2005', 'and the rows on either side of them are found');

query(q{SELECT define('queue', 'late', '{"key": "queue"}')});
query(q{SELECT count(enqueue('late', '1', id => n, delay => '1 us')) FROM generate_series(1, 3000) n});
cmp_ok(rows_read_by('late', q{SELECT dequeue('late')}), '<', 300, 'nor are all the delayed messages that are due');

query(q{SELECT define('queue', 'wide', '{"key": "queue", "key_concurrency": 1003}')});
put('wide', 1, 1100);
query(q{SELECT receive('wide', 1000, '1 h')});
cmp_ok(rows_read_by('wide', q{SELECT receive('wide', 1, '1 h')}), '<', 300, 'nor all leases, far from the limit');
is(query(q{SELECT count(*) FROM receive('wide', 10)}), 1, 'which still holds');

query(q{SELECT define('queue', 'second', '{"key": "queue"}')});
put('second', 1, 1);
put('second', 2, 2, 'b');
my $waiter = DBQueue::Session->new($node);
$waiter->send_query(q{SELECT msg_id FROM dbqueue.dequeue('second', wait => '1 h', subject => 'b')});
wait_for_query($node, q{SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'Extension' AND query ~ 'second'}, 1);
query('DELETE FROM dbq.second WHERE msg_id = 1');
is($waiter->wait_result, 2, 'a plain DELETE of the head lets a waiter have the message behind it');

query(q{SELECT define('queue', 'lost', '{"key": "queue"}')});
put('lost', 1, 2);
query(q{SELECT receive('lost', lease => '1 h')});
query(
	query(<<~'SQL'));
	SET dbqueue.health_max_age = 0;
	SELECT substring(remedy FROM 'with (SELECT .*<> 0)') FROM health WHERE entity = 'lost' AND remedy ~ 'nack';
	SQL
is(take(q{'lost', 2}), '1 2', 'the remedy for a lease whose holder is gone gives the message back');
query(q{SELECT drop_queue(name, force => true) FROM unnest('{slow,late,wide,second,lost}'::text[]) name});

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

$node->append_conf('postgresql.conf', 'dbqueue.key_memory = 0');
$node->restart;
query(q{SELECT define('queue', 'sharing', '{"key": "id", "key_rate": "1/300 ms"}')});
query(q{SELECT count(enqueue('sharing', '1', id => n % 300)) FROM generate_series(1, 9000) n});
query(<<~'SQL');
	CREATE TABLE public.served (id bigint);
	DO $$ BEGIN
		WHILE (SELECT count(DISTINCT id) < 300 AND count(*) < 4000 FROM public.served) LOOP
			INSERT INTO public.served SELECT msg_id FROM dequeue('sharing', 100, '1 min');
			COMMIT;
		END LOOP;
	END $$
	SQL
is(query('SELECT count(DISTINCT id) FROM public.served'), 300, 'keys that share an allowance take turns at it');

done_testing();
