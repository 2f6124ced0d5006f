# What wakes a waiting consume or peek, what ends its wait, and what it holds meanwhile.
use strict;
use warnings FATAL => 'all';

use DBQueue::Session;
use DBQueue::Test qw(enqueue_ids new_node wait_for);
use Test::More;

my $node = new_node('main', preload => 1, conf => 'autovacuum = off');
my ($admin, $holder, $waiter, $second) = map { DBQueue::Session->new($node) } 1 .. 4;
my $last_id = 0;

$admin->query(<<~'SQL');
	SET client_min_messages = error;
	SELECT dbqueue.create_queue('log', role => 'source');
	SELECT dbqueue.create_subscription('s', 'log', retention => '1 h');
	SQL

sub becomes
{
	my ($sql, @rest) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return wait_for(sub { $admin->query($sql) }, @rest);
}

sub put
{
	$admin->query("SELECT dbqueue.enqueue('log', '0', id => ${\ ++$last_id })");
	return $last_id;
}

sub activity
{
	my ($session, $columns) = @_;
	return "SELECT $columns FROM pg_stat_activity WHERE pid = " . $session->pid;
}

# WAITS_FOR is "Extension" for a message, and "Lock" for another consumer.
sub start_wait
{
	my ($session, $call, $waits_for) = @_;
	$session->send_query("SELECT msg_id FROM dbqueue.$call('s', wait => '1 h')");
	return becomes(activity($session, 'wait_event_type'), $waits_for // 'Extension', "$call waits");
}

sub catch_up
{
	return $admin->query(q{SELECT msg_id FROM dbqueue.consume('s')});
}

for my $call (qw(consume peek))
{
	my $wakes = sub {
		my ($name, $action) = @_;
		start_wait($waiter, $call);
		$action->();
		is($waiter->wait_result, $last_id, "$call wakes on $name");
		catch_up();
	};
	my $enqueue = sub { "BEGIN; SELECT dbqueue.enqueue('log', '0', id => ${\ ++$last_id });" };

	$wakes->('a commit', \&put);
	$wakes->(
		'COMMIT PREPARED',
		sub { $holder->query($enqueue->() . q{PREPARE TRANSACTION 'p'; COMMIT PREPARED 'p'}) });

	$holder->query($enqueue->() . 'SELECT dbqueue.flush()');
	put();
	$wakes->('the rollback of an earlier number', sub { $holder->query('ROLLBACK') });

	$admin->query(q{SELECT dbqueue.pause('s')});
	put();
	$wakes->('resume',   sub { $admin->query(q{SELECT dbqueue.resume('s')}) });
	$wakes->('a rewind', sub { $admin->query(q{SELECT dbqueue.rewind('s', max(msg_no)) FROM dbq.log}) });
	$wakes->(
		'a message after DDL, which it does not block',
		sub {
			$admin->query(<<~'SQL');
				VACUUM FULL dbq.log;
				SELECT dbqueue.set_option('subscription', 's', 'retention', '2 h');
				SELECT dbqueue.pause('s'), dbqueue.resume('s');
				SELECT dbqueue.drop_service('s'), dbqueue.create_subscription('s', 'log', retention => '1 h');
				SQL
			put();
		});

	my $large = q{to_jsonb(string_agg(md5(n::text), '')) FROM generate_series(1, 1000) n};
	$waiter->send_query("SELECT body FROM dbqueue.$call('s', wait => '1 h')");
	becomes(activity($waiter, 'wait_event_type, backend_xmin'), 'Extension|', "$call waits with no snapshot");
	$admin->query("SELECT dbqueue.enqueue('log', (SELECT $large))");
	ok($waiter->wait_result eq $admin->query("SELECT $large"), 'and a large body then arrives whole');
	catch_up();
	is($waiter->query("SELECT count(*) FROM dbqueue.$call('s', wait => '20 ms')"), 0, 'a wait can run out');
}

sub check_endings
{
	my ($call, $waits_for) = @_;
	my $name    = $waits_for eq 'Lock' ? "$call behind another" : $call;
	my $session = DBQueue::Session->new($node);

	start_wait($session, $call, $waits_for);
	becomes(activity($session, 'backend_xid, backend_xmin'), '|', "$name holds no snapshot or transaction id");
	becomes('SELECT count(*) FROM pg_locks WHERE granted AND relation IS NOT NULL AND pid = ' . $session->pid,
		0, 'and no lock on a table');
	$admin->query(activity($session, 'pg_cancel_backend(pid)'));
	like($session->wait_error, qr/57014.*user request/, "$name can be cancelled");
	like(
		$session->query_error(
			"BEGIN; SET LOCAL statement_timeout = '50 ms'; SELECT dbqueue.$call('s', wait => '1 h'); ROLLBACK"),
		qr/57014.*statement timeout/,
		'and timed out');
	start_wait($session, $call, $waits_for);
	$session->quit;
	becomes(activity($session, 'count(*)'), 0, 'and it ends when its client is gone');
	return;
}

my $hold = q{BEGIN; SELECT dbqueue.consume('s')};
check_endings($_, 'Extension') for qw(consume peek);
put();
$holder->query($hold);
check_endings('consume', 'Lock');
is($waiter->query(q{SELECT count(*) FROM dbqueue.consume('s', wait => '20 ms')}), 0, 'that wait can run out too');
start_wait($waiter, 'consume', 'Lock');
$holder->query('ROLLBACK');
is($waiter->wait_result, $last_id, "the other consumer's rollback gives the waiter its message");

put();
$holder->query("$hold; PREPARE TRANSACTION 'p'");
start_wait($waiter, 'consume', 'Lock');
$holder->query(q{ROLLBACK PREPARED 'p'});
is($waiter->wait_result, $last_id, 'so does ROLLBACK PREPARED');

put();
$holder->query($hold);
start_wait($waiter, 'consume', 'Lock');
$holder->query('COMMIT');
becomes(activity($waiter, 'wait_event_type'), 'Extension', 'after its commit the waiter waits for a message');
is($admin->query(q{SELECT count(*) FROM pg_locks WHERE locktype <> 'virtualxid' AND pid = } . $waiter->pid),
	0, 'and has given up its turn');
put();
is($waiter->wait_result, $last_id, 'and gets the next');

# Each has a turn, although the other asks again as soon as it has committed.
put() for 1 .. 4;
my $one = q{SELECT msg_id FROM dbqueue.consume('s', 1, '1 h')};
my @turns = $waiter->query("BEGIN; $one");
$second->send_query("BEGIN; $one");
for my $pair ([ $waiter, $second ], [ $second, $waiter ])
{
	my ($current, $next) = @$pair;
	becomes(activity($next, 'wait_event_type'), 'Lock', 'one consumer waits for the other');
	$current->send_query("COMMIT; BEGIN; $one");
	push @turns, $next->wait_result;
}
$waiter->query('COMMIT');
push @turns, $second->wait_result;
$second->query('COMMIT');
is("@turns", join(' ', $last_id - 3 .. $last_id), 'two consumers take turns');

start_wait($_, 'consume') for $waiter, $second;
my @ids = put();
wait_for(sub { scalar grep { $_->is_done } $waiter, $second }, 1, 'one of two waiting consumers gets a message');
push @ids, put();
is_deeply([ sort { $a <=> $b } map { $_->wait_result } $waiter, $second ], \@ids, 'and the other gets the next');

# The QTM goes on with its other work, and has nothing to complain of.
$admin->query(<<~'SQL');
	SELECT dbqueue.create_queue('news', role => 'source'), dbqueue.create_queue('copies');
	SELECT dbqueue.create_subscription('long', 'news', subject => 'a');
	SELECT dbqueue.create_subscription('prepared', 'news'), dbqueue.create_transfer('copy', 'news', 'copies');
	SELECT dbqueue.enqueue('news', '0', subject => 'a');
	SQL
$holder->query(q{BEGIN; SELECT dbqueue.consume('long')});
$second->query(q{BEGIN; SELECT dbqueue.consume('prepared'); PREPARE TRANSACTION 'consumer'});
$node->safe_psql('postgres', q{SELECT dbqueue.enqueue('news', '0', subject => 'b')});
becomes('SELECT count(*) FROM dbq.copies', 2, 'a transfer goes on beside open consumers');
my %states;
wait_for(
	sub {
		$states{$_} = 1 for split /\n/, $admin->query('SELECT state, last_error FROM dbqueue.services');
		return $holder->query(q{SELECT clock_timestamp() > now() + '2 s'});
	},
	't',
	'they stay open for a while');
is(join(' ', keys %states), 'running|', 'and no service shows trouble');
is($admin->query('SELECT count(*) FROM dbq.news'), 2, 'what they hold is not trimmed');
$holder->query('COMMIT');
$second->query(q{COMMIT PREPARED 'consumer'; BEGIN; SELECT dbqueue.consume('prepared'); PREPARE TRANSACTION 'consumer'});
becomes('SELECT count(*) FROM dbq.news', 1, 'the source is trimmed behind them');
$second->query(q{COMMIT PREPARED 'consumer'});
becomes('SELECT count(*) FROM dbq.news', 0, 'and to the end, though COMMIT PREPARED sends no signal');

# The background writer logs the running transactions once after the last write, so one quiet spell is enough.
start_wait($waiter, 'consume');
start_wait($second, 'peek');
my $traces = 'SELECT pg_current_wal_insert_lsn(), pg_snapshot_xmax(pg_current_snapshot())';
wait_for(
	sub {
		my $before = $admin->query($traces);
		$holder->query(q{SELECT dbqueue.consume('long'), dbqueue.peek('prepared'); SELECT pg_sleep(1.5)});
		return $admin->query($traces) eq $before;
	},
	1,
	'idle subscriptions and their consumers write no WAL, and take no transaction id');

$admin->query(q{SELECT dbqueue.drop_service('s')});
like($_->wait_error, qr/42704/, 'dropping the subscription ends a wait') for $waiter, $second;
$admin->query(q{SELECT dbqueue.create_subscription('s', 'news', 'newest')});
start_wait($waiter, 'consume');
start_wait($second, 'peek');
$admin->query(q{SELECT dbqueue.drop_queue('news', force => true)});
like($_->wait_error, qr/42704/, 'so does dropping its queue') for $waiter, $second;

# Behind a held snapshot, every old place of the cursor stays in its table.
$admin->query(<<~'SQL');
	SELECT dbqueue.create_queue('busy', role => 'source'), dbqueue.create_subscription('busy', 'busy');
	CREATE FUNCTION blocks() RETURNS bigint
		RETURN (SELECT sum(pg_stat_get_xact_blocks_fetched(oid)) FROM pg_class
				WHERE relnamespace IN ('dbqueue'::regnamespace, 'dbq'::regnamespace));
	CREATE PROCEDURE move(times int, INOUT blocks bigint = 0) LANGUAGE plpgsql AS $$
	BEGIN
		FOR i IN 1..times LOOP
			blocks := blocks - blocks();
			PERFORM dbqueue.consume('busy', 1);
			blocks := blocks + blocks();
			COMMIT;
		END LOOP;
	END $$;
	CREATE PROCEDURE hurry(times int) LANGUAGE plpgsql AS $$
	BEGIN
		FOR i IN 1..times LOOP
			PERFORM dbqueue.consume('busy', 1);
			COMMIT;
		END LOOP;
	END $$;
	SQL
enqueue_ids($node, 'busy', 1, 20_000);
$holder->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
my ($early, $late) = split /\n/, $admin->query('CALL hurry(500); CALL move(100); CALL hurry(19300); CALL move(100)');
is($admin->query(q{SELECT delivered FROM dbqueue.services WHERE name = 'busy'}), 20_000, 'a cursor moves 20,000 times');
cmp_ok($early, '>', 0, "100 early moves read $early blocks");
cmp_ok($late, '<', $early * 1.2, "and the last 100 read $late, at most one more level of an index");

# A turn may come at the very moment at which the wait for it ends.
$holder->query('ROLLBACK');
enqueue_ids($node, 'busy', 20_001, 26_000);
my $script = $node->basedir . '/impatient.sql';
PostgreSQL::Test::Utils::append_to_file($script, qq{SELECT count(*) FROM dbqueue.consume('busy', 1, '1 ms');\n});
$node->command_ok([ qw(pgbench --no-vacuum --client=10 --transactions=600), "--file=$script", 'postgres' ],
	'consumers whose waits keep running out get no error');

$_->quit for $admin, $holder, $waiter, $second;
done_testing();
