# A database, the extension or a queue's table is dropped under services of every kind, or held ones.
use strict;
use warnings FATAL => 'all';

use DBQueue::Session;
use DBQueue::Shop;
use DBQueue::Test           qw(enqueue_ids new_node wait_for wait_for_ids wait_for_query);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node = new_node('main', preload => 1, conf => 'max_worker_processes = 24');

sub succeeds
{
	my ($database, $sql) = @_;
	return is(($node->psql($database, "SET client_min_messages = warning; $sql"))[2], '', $sql);
}

# Leaves a handler in the middle of a call, and a listener and a worker waiting.
sub open_shop
{
	my ($database) = @_;
	my $shop = DBQueue::Shop->new($node, $database);

	$node->safe_psql($database, $shop->sale(1));
	wait_for_query($node, q{SELECT count(*) FROM dbqueue.services WHERE state = 'running' AND delivered > 0},
		5, 'the services are at work', dbname => $database);
	$node->safe_psql($database, <<~'SQL' . $shop->sale(2));
		CREATE OR REPLACE FUNCTION book(m dbqueue.message) RETURNS void LANGUAGE sql AS 'SELECT pg_sleep(0.5)';
		SELECT dbqueue.enqueue('work', '0') FROM generate_series(1, 1000);
		SQL
	wait_for_query($node, q{SELECT count(*) > 0 FROM pg_stat_activity WHERE wait_event = 'PgSleep'},
		't', 'a call is under way');

	$shop->{waiting} = [ $shop->listener('quick'), $shop->worker ];
	$shop->{waiting}[0]->send_request(op => 'fetch', after => 1000, wait_ms => 60_000);
	$shop->{waiting}[1]->send_request(op => 'take', wait_ms => 60_000);
	return $shop;
}

sub is_closed
{
	my ($shop, $database) = @_;
	wait_for_query(
		$node,
		"SELECT count(*) FROM pg_stat_activity WHERE datname IN ('$database', 'far') AND application_name ~ '^dbqueue'",
		0, 'its workers and their connections end');
	wait_for(sub { $shop->sockets }, '', 'its sockets are removed');
	is(scalar(grep { @{ ($_->reply // {})->{messages} // [] } } @{ $shop->{waiting} }),
		0, 'and those who waited are let go');
	return;
}

my $shop = open_shop('first');
succeeds('postgres', 'DROP DATABASE first');
is_closed($shop, 'first');

$shop = open_shop('second');
succeeds('second', 'DROP EXTENSION dbqueue CASCADE');
is_closed($shop, 'second');
succeeds('second', 'INSERT INTO sales VALUES (3)');

$shop = open_shop('third');
$node->safe_psql('third',
	q{CREATE OR REPLACE FUNCTION book(m dbqueue.message) RETURNS void LANGUAGE sql AS 'SELECT pg_sleep(600)'});
wait_for_query(
	$node,
	q{SELECT count(*) > 0 FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND xact_start < now() - interval '2 s'},
	't', 'a call does not end');
succeeds('postgres', 'DROP DATABASE third');
is_closed($shop, 'third');

my $sockets = PostgreSQL::Test::Utils::tempdir_short();
$node->safe_psql('postgres', 'CREATE DATABASE original');
$node->safe_psql('original', <<~"SQL");
	CREATE EXTENSION dbqueue;
	SELECT dbqueue.create_queue(name, role => 'source') FROM unnest('{news,orders}'::text[]) name;
	SELECT dbqueue.create_queue('plant'), dbqueue.create_qtm('press');
	SELECT dbqueue.create_publisher('news', 'news', 'ipc://$sockets/news', qtm => 'press');
	SELECT dbqueue.create_publisher('orders', 'orders', 'ipc://$sockets/orders', retention => '1 day');
	SELECT dbqueue.create_transfer('ship', 'orders', 'plant');
	SQL
enqueue_ids($node, 'orders', 1, 3, dbname => 'original');
wait_for_query($node, 'SELECT sum(backlog) FROM dbqueue.services', 0, 'messages are retained', dbname => 'original');
succeeds('postgres', 'CREATE DATABASE copy TEMPLATE original');
succeeds('postgres', 'DROP DATABASE original');

my $copy = DBQueue::Session->new($node, dbname => 'copy');
wait_for(sub { $copy->query('SELECT name, state FROM dbqueue.qtms ORDER BY 1') },
	"default|primary\npress|stopped", 'a QTM whose services are all held has no process');
$copy->query('DROP TABLE dbq.news');
is($copy->query(q{SELECT count(*) FROM pg_stat_activity WHERE application_name = 'dbqueue qtm press'}),
	0, 'so none outlives their queue');

# Upkeep numbers a prepared message in the same step in which it trims.
$copy->query(<<~'SQL');
	SELECT dbqueue.set_option('publisher', 'orders', 'retention', '0'::interval);
	BEGIN; SELECT dbqueue.enqueue('orders', '0', id => 4); PREPARE TRANSACTION 'p'; COMMIT PREPARED 'p';
	SQL
wait_for_ids($node, 'plant', [ 1 .. 4 ], 'a local transfer runs in a copy', dbname => 'copy');
is($copy->query('SELECT count(*) FROM dbq.orders'), 4, 'but a source is not trimmed while a service of it is held');
$copy->query(q{SELECT dbqueue.resume('orders')});
wait_for_ids($node, 'orders', [], 'only after resume', dbname => 'copy');
$copy->quit;

unlike(slurp_file($node->logfile), qr/terminated by signal|PANIC|TRAP/, 'no process crashed');

done_testing();
