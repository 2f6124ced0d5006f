# Captures, pollers, handlers and token groups survive a dump, and a restore enqueues nothing.
use strict;
use warnings FATAL => 'all';

use DBQueue::Test qw(new_node wait_for_query);
use Test::More;

my $node = new_node('adapter_restore', preload => 1);
my $fence = $node->safe_psql('postgres', <<~'SQL') =~ s/\D//gr;
	CREATE TABLE orders (id int, state text) PARTITION BY HASH (id);
	CREATE TABLE orders_0 PARTITION OF orders FOR VALUES WITH (MODULUS 1, REMAINDER 0);
	CREATE TABLE shipped (id int);
	CREATE FUNCTION ship(m dbqueue.message) RETURNS void LANGUAGE sql
		AS $$ INSERT INTO shipped VALUES ((m.body -> 'id')::int) $$;
	SELECT dbqueue.create_queue('changes'), dbqueue.create_queue('work'), dbqueue.stop_qtm('default');
	SELECT dbqueue.create_capture('c', 'orders', 'changes', '{insert}');
	SELECT dbqueue.create_poller('p', 'orders', 'work', status_column => 'state', read_value => 'read',
								 polling_interval => '10 ms');
	SELECT dbqueue.create_handler('h', 'work', 'ship');
	INSERT INTO orders VALUES (1);
	SELECT dbqueue.create_token_group('g', 3);
	SELECT dbqueue.acquire_token('g', 'before');
	SQL

my $dump = $node->basedir . '/dump';
$node->command_ok([ 'pg_dump', '--format=custom', "--file=$dump", 'postgres' ], 'dump');
$node->safe_psql('postgres', 'CREATE DATABASE copy');
$node->command_ok([ 'pg_restore', '--jobs=2', '--exit-on-error', '--dbname=copy', $dump ], 'restore');

$node->safe_psql('copy', q{INSERT INTO orders VALUES (2); SELECT dbqueue.start_qtm('default')});
$node->safe_psql('copy', q{SELECT dbqueue.resume('p'), dbqueue.resume('h')});
is($node->safe_psql('copy', q{SELECT body #> '{new,id}' FROM dbq.changes ORDER BY msg_no}),
	"1\n2", 'the capture was quiet, and goes on');
wait_for_query($node, 'SELECT id FROM shipped ORDER BY id', "1\n2", 'the poller and the handler run',
	dbname => 'copy');
is($node->safe_psql('copy', "SELECT tokens, dbqueue.acquire_token(name, 'after') > $fence FROM dbqueue.token_groups"),
	'3|t', 'the token group keeps its size, and its numbers grow');

$node->command_ok([ 'pg_restore', '--data-only', '--table=orders_0', '--exit-on-error', '--dbname=copy', $dump ],
	'data-only restore');
is($node->safe_psql('copy', 'SELECT (SELECT count(*) FROM orders), (SELECT count(*) FROM dbq.changes)'),
	'3|2', 'which is not captured either');

done_testing();
