# A restored queue has its key and its limits, and the leases that were out still take their places.
use strict;
use warnings FATAL => 'all';

use DBQueue::Test           qw(new_node);
use PostgreSQL::Test::Utils qw(run_command);
use Test::More;

my $node      = new_node('main', preload => 1, conf => "search_path = 'public, dbqueue'\n");
my $directory = PostgreSQL::Test::Utils::tempdir();

sub succeeds
{
	my (@command) = @_;
	my (undef, $stderr) = run_command([ @command, '--port=' . $node->port ]);
	return is($stderr, '', "@command" =~ s/\Q$directory\E\///r);
}

sub receive
{
	my ($database, $queue) = @_;
	return $node->safe_psql($database,
		"SELECT string_agg(msg_id::text, ' ' ORDER BY msg_id) FROM receive('$queue', 10, lease => '1 day')");
}

# In both keyed queues, the messages 1 and 4 have one key, 2 and 5 another, and 3 and 6 a third.
$node->safe_psql('postgres', <<~'SQL');
	CREATE ROLE alice;
	GRANT CREATE ON SCHEMA dbq, public TO alice;
	SET ROLE alice;
	SELECT create_message_type('item', '"Customer" numeric');
	SELECT define('queue', 'packaged', '{"key": "body.Customer", "key_rate": "1000000/s", "rate": "1000/s"}');
	SELECT define('queue', 'visible', '{"key": "body.Customer", "layout": "visible", "message_types": ["item"]}');
	SELECT define('queue', 'narrow', '{"concurrency": 2}');
	SELECT enqueue(q, jsonb_build_object('Customer', n % 3), id => n)
	FROM unnest('{packaged,visible,narrow}'::text[]) q, generate_series(1, 6) n ORDER BY n;
	CREATE TABLE orders (id integer);
	SELECT create_queue('changes');
	SELECT define('capture', 'orders', '{"source_table": "orders", "queue": "changes", "key_columns": ["id"]}');
	SQL

my %receipts;
for my $queue (qw(packaged visible narrow))
{
	$receipts{$queue} = $node->safe_psql('postgres', "SELECT receipt FROM receive('$queue', lease => '1 day', id => 1)");
	$node->safe_psql('postgres', "SELECT nack('$queue', receipt, delay => '1 day') FROM receive('$queue', id => 2)");
}

succeeds(qw(pg_dump postgres),                 "--file=$directory/plain");
succeeds(qw(pg_dump postgres --format=custom), "--file=$directory/archive");

my $options  = 'SELECT name, key, key_concurrency, concurrency, key_rate, rate FROM queue_options';
my %restores = (
	plain    => [ [ qw(psql --no-psqlrc --quiet), "--file=$directory/plain" ] ],
	parallel => [ [ qw(pg_restore --jobs=3),      "$directory/archive" ] ],
	split    => [ map { [ 'pg_restore', $_, "$directory/archive" ] } qw(--schema-only --data-only) ]);
for my $copy (sort keys %restores)
{
	$node->safe_psql('postgres', "CREATE DATABASE $copy");
	succeeds(@$_, "--dbname=$copy") for @{ $restores{$copy} };
	is($node->safe_psql($copy, $options), $node->safe_psql('postgres', $options), "$copy: the options are whole");

	for my $queue (qw(packaged visible narrow))
	{
		is(receive($copy, $queue), 3, "$copy, $queue: a lease and a backoff hold back what they did");
		$node->safe_psql($copy, "SELECT ack('$queue', '$receipts{$queue}')");
		is(receive($copy, $queue), 4, "$copy, $queue: the receipt frees its place");
		$node->safe_psql($copy, "DELETE FROM dbq.$queue WHERE msg_id = 3");
		is(receive($copy, $queue), $queue eq 'narrow' ? 5 : 6, "$copy, $queue: and so does a DELETE");
	}
	is($node->safe_psql($copy, q{INSERT INTO orders VALUES (7); SELECT msg_headers FROM dequeue('changes')}),
		'{"key": [7]}', "$copy: a capture has its key_columns");
}

done_testing();
