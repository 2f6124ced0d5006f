# Running QTMs stand in the way of no command on their database, nor of a shutdown.
use strict;
use warnings FATAL => 'all';

use DBQueue::Session;
use DBQueue::Test           qw(enqueue_ids new_node wait_for_ids wait_for_query);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node  = new_node('main', preload => 1, init => { allows_streaming => 1 });
my $setup = <<~'SQL';
	CREATE EXTENSION dbqueue;
	SELECT dbqueue.create_queue('orders', role => 'source');
	SELECT dbqueue.create_queue('plant');
	SELECT dbqueue.create_qtm('pair', instances => 2);
	SELECT dbqueue.create_transfer('ship', 'orders', 'plant', qtm => 'pair');
	SELECT dbqueue.create_queue('expiring');
	SELECT dbqueue.enqueue('expiring', '0', ttl => '1 day');
	SQL

sub transfers
{
	my ($database, $id, $name) = @_;
	enqueue_ids($node, 'orders', $id, $id, dbname => $database);
	return wait_for_ids($node, 'plant', [ 1 .. $id ], $name, dbname => $database);
}

sub succeeds
{
	my ($database, $sql) = @_;
	my (undef, undef, $stderr) = $node->psql($database, "SET client_min_messages = warning; $sql");
	return is($stderr, '', $sql);
}

$node->safe_psql('postgres', 'CREATE DATABASE shop');
$node->safe_psql('shop',     $setup);
transfers('shop', 1, 'a QTM runs');

succeeds('postgres', 'CREATE DATABASE copy TEMPLATE shop');
transfers('shop', 2, 'it returns to the template');
transfers('copy', 2, 'and one starts in the copy');

succeeds('postgres', 'ALTER DATABASE shop RENAME TO store');
transfers('store', 3, 'it returns under the new name');

my $user = DBQueue::Session->new($node, dbname => 'store');
like(
	($node->psql('postgres', 'DROP DATABASE store'))[2],
	qr/being accessed by other users/,
	'a session makes DROP DATABASE fail');
$user->quit;
transfers('store', 4, 'the QTM returns after that');

succeeds('postgres', 'DROP DATABASE store');

succeeds('copy', 'BEGIN; DROP EXTENSION dbqueue CASCADE; ROLLBACK');
transfers('copy', 3, 'it outlasts a DROP EXTENSION that is rolled back');
succeeds('copy', 'DROP EXTENSION dbqueue CASCADE');
wait_for_query($node, q{SELECT count(*) FROM pg_stat_activity WHERE datname = 'copy'},
	0, 'and ends with the extension');

succeeds('copy', 'DROP SCHEMA IF EXISTS dbq, dbq_type CASCADE');
$node->safe_psql('copy', $setup);
transfers('copy', 1, 'a new extension in its place gets a QTM');

$node->safe_psql('copy', q{SELECT dbqueue.pause('ship')});
enqueue_ids($node, 'orders', 2, 50_000, dbname => 'copy');
$node->safe_psql('copy', q{SELECT dbqueue.resume('ship')});
wait_for_query($node, 'SELECT count(*) > 1 FROM dbq.plant', 't', 'it is busy', dbname => 'copy');
$node->restart;
wait_for_query(
	$node, 'SELECT count(*), count(DISTINCT msg_id) FROM dbq.plant',
	'50000|50000',
	'a fast shutdown in mid-transfer loses and repeats nothing',
	dbname => 'copy');

$node->safe_psql('copy', q{SELECT dbqueue.pause('ship')});
enqueue_ids($node, 'orders', 1, 1, dbname => 'copy');
$node->append_conf('postgresql.conf', 'synchronous_standby_names = absent');
$node->restart;
$node->safe_psql('copy', q{SET synchronous_commit = local; SELECT dbqueue.resume('ship')});
wait_for_query($node, q{SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'},
	1, 'a QTM waits for a synchronous standby');
ok($node->stop('fast', fail_ok => 1), 'a fast shutdown ends that wait');

unlike(slurp_file($node->logfile), qr/terminated by signal|PANIC|TRAP/, 'no process crashed');

done_testing();
