# pg_dump and its restores keep definitions, messages, leases and cursors, and numbering goes on.
use strict;
use warnings FATAL => 'all';

use DBQueue::Session;
use DBQueue::Test qw(enqueue_ids new_node wait_for_ids wait_for_query);
use Test::More;

my $node      = new_node('main', preload => 1);
my $directory = PostgreSQL::Test::Utils::tempdir();

$node->safe_psql('postgres', <<~'SQL');
	CREATE ROLE alice;
	GRANT CREATE ON SCHEMA dbq TO alice;
	SET ROLE alice;
	SELECT dbqueue.create_message_type('item', 'name text not null, price numeric(8,2)');
	SELECT dbqueue.create_queue('dead');
	SELECT dbqueue.create_queue('jobs', '{item}', 'visible', ordering => 'priority',
		capacity => 100, max_attempts => 5, dead_letter => 'dead');
	SELECT dbq.enq_jobs('radio', 39.95, msg_id => n, msg_priority => n)
	FROM generate_series(1, 3) n;
	SELECT dbqueue.add_message_column('item', 'colour text');
	SELECT dbq.enq_jobs('lamp', msg_id => 4, msg_delay => '1 day', colour => 'red');
	RESET ROLE;
	SELECT dbqueue.create_queue('orders', role => 'source');
	SELECT dbqueue.create_queue(name) FROM unnest('{slow,quick}'::text[]) name;
	SELECT dbqueue.create_transfer(name, 'orders', name) FROM unnest('{slow,quick}'::text[]) name;
	SELECT dbqueue.pause('slow');
	SQL
my $receipt =
  $node->safe_psql('postgres', q{SELECT receipt FROM dbqueue.receive('jobs', lease => '1 day')});
enqueue_ids($node, 'orders', 1, 5);
wait_for_ids($node, 'quick', [ 1 .. 5 ], 'one transfer is ahead of the other');

my $definitions = <<~'SQL';
	SELECT name, layout, role, message_types FROM dbqueue.queues ORDER BY 1;
	SELECT name, kind, qtm, source, target FROM dbqueue.services ORDER BY 1;
	SELECT tablename, tableowner FROM pg_tables WHERE schemaname = 'dbq' ORDER BY 1;
	SQL
my $contents = join '', map { "SELECT * FROM dbq.$_ ORDER BY msg_no;" } qw(jobs orders quick slow);

sub succeeds
{
	my (@command) = @_;
	my ($stdout, $stderr) =
	  PostgreSQL::Test::Utils::run_command([ @command, '--port=' . $node->port ]);
	return is($stderr, '', "@command" =~ s/\Q$directory\E\///r);
}

succeeds(qw(pg_dump postgres),                             "--file=$directory/plain");
succeeds(qw(pg_dump postgres --format=directory --jobs=2), "--file=$directory/archive");

my %restores = (
	plain    => [ [ qw(psql --no-psqlrc --quiet),        "--file=$directory/plain" ] ],
	parallel => [ [ qw(pg_restore --jobs=3),             "$directory/archive" ] ],
	single   => [ [ qw(pg_restore --single-transaction), "$directory/archive" ] ]);
for my $copy (sort keys %restores)
{
	$node->safe_psql('postgres', "CREATE DATABASE $copy");
	succeeds(@$_, "--dbname=$copy") for @{ $restores{$copy} };
	is( $node->safe_psql($copy,      $definitions . $contents),
		$node->safe_psql('postgres', $definitions . $contents),
		"$copy: definitions and messages are whole");

	is($node->safe_psql($copy, 'SELECT msg_id FROM dbq.deq_jobs(10)'),
		"2\n1", "$copy: priorities, leases and delays hold");
	is($node->safe_psql($copy, "SELECT dbqueue.ack('jobs', '$receipt')"),
		't', "$copy: so does a receipt");

	enqueue_ids($node, 'orders', 6, 6, dbname => $copy);
	wait_for_ids(
		$node, 'quick',
		[ 1 .. 6 ],
		"$copy: a transfer goes on from its cursor",
		dbname => $copy);
	is($node->safe_psql($copy, 'SELECT count(*) FROM dbq.slow'), 0, "$copy: a paused one waits");
	$node->safe_psql($copy, q{SELECT dbqueue.resume('slow')});
	wait_for_ids($node, 'slow', [ 1 .. 6 ], "$copy: until it is resumed", dbname => $copy);
	is(($node->psql($copy, <<~'SQL'))[2], '', "$copy: entities can be created and dropped");
		SELECT dbqueue.create_queue('more');
		SELECT dbqueue.create_transfer('more', 'orders', 'more');
		SELECT dbqueue.drop_queue('jobs', force => true);
		SQL
}

$node->safe_psql('postgres', 'CREATE DATABASE empty');
succeeds(qw(pg_restore --schema-only --dbname=empty), "$directory/archive");
is(($node->psql('empty', 'SELECT * FROM dbqueue.queues; SELECT * FROM dbqueue.health'))[2],
	'', 'the views work after a schema-only restore');

my $producer = DBQueue::Session->new($node);
$producer->send_query(<<~'SQL');
	DO $$
	BEGIN
		LOOP
			PERFORM dbqueue.enqueue('orders', '0'), pg_sleep(0.001);
			COMMIT;
		END LOOP;
	END $$
	SQL
wait_for_query($node, 'SELECT count(*) > 50 FROM dbq.quick', 't', 'messages are flowing');
succeeds(qw(pg_dump postgres --format=custom), "--file=$directory/busy");
$node->safe_psql('postgres', 'SELECT pg_terminate_backend(' . $producer->pid . ')');
$producer->quit;

# The paused transfer keeps every message in the source.
$node->safe_psql('postgres', 'CREATE DATABASE busy');
succeeds(qw(pg_restore --dbname=busy), "$directory/busy");
wait_for_ids(
	$node, 'quick',
	[ split /\n/, $node->safe_psql('busy', 'SELECT msg_id FROM dbq.orders ORDER BY msg_no') ],
	'a dump taken under load loses and repeats nothing',
	dbname => 'busy');

done_testing();
