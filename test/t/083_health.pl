# dbqueue.health names each problem with a remedy, and falls silent once that is applied.
use strict;
use warnings FATAL => 'all';

use DBQueue::Session;
use DBQueue::Test qw(drain_ids enqueue_ids new_node wait_for_query);
use Test::More;

my $node   = new_node('main');
my $health = 'SELECT entity, problem, remedy FROM dbqueue.health';

sub sql
{
	my ($sql) = @_;
	return $node->safe_psql('postgres', $sql);
}

sub reports
{
	my ($problem, $name) = @_;
	return wait_for_query($node, $health, $problem, $name);
}

sql(<<~'SQL');
	SELECT dbqueue.create_queue('dead');
	SELECT dbqueue.create_queue('jobs', capacity => 5000, dead_letter => 'dead');
	SELECT dbqueue.create_queue('orders', role => 'source');
	SQL
enqueue_ids($node, 'jobs', 1, 1);
is(sql($health), '', 'all is well with a fresh message');

sql('ALTER TABLE dbq.jobs ENABLE TRIGGER ALL');
my ($remedy) = sql($health) =~ /^jobs\|.*unnoticed\|Run (.*)\.$/;
ok($remedy, 'a watch trigger that would not fire for a replica is reported');
sql($remedy);
is(sql($health), '', 'and its remedy works');

like(
	sql("SET dbqueue.health_max_age = '1s'; SELECT FROM pg_sleep(1.1); $health"),
	qr/^jobs\|.*backlog.*\|.*consumers/m,
	'a backlog that has grown old');

sql(q{SELECT dbqueue.nack('jobs', receipt, retry => false) FROM dbqueue.receive('jobs')});
reports(qr/^dead\|.*dead letters.*\|.*redrive/, 'dead letters');
sql(q{SELECT dbqueue.redrive('dead')});
reports('', 'which are redriven');

enqueue_ids($node, 'jobs', 2, 5000);
reports(qr/^jobs\|.*full.*\|.*capacity/, 'a full queue');

my $holder = DBQueue::Session->new($node);
my $pid    = $holder->pid;
$holder->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
drain_ids($node, 'jobs');
sql('VACUUM dbq.jobs');
reports(qr/^jobs\|.*pid $pid\b.*vacuum.*\|.*\b$pid\b/,
	'a transaction that holds up vacuum, by pid');
$holder->query(q{SELECT pg_current_xact_id(); PREPARE TRANSACTION 'forgotten'});
enqueue_ids($node, 'jobs', 1, 5000);
drain_ids($node, 'jobs');
sql('VACUUM dbq.jobs');
reports(qr/^jobs\|.*forgotten.*\|.*ROLLBACK PREPARED/, 'or a prepared one, by name');
$holder->query(q{ROLLBACK PREPARED 'forgotten'});
$holder->quit;
reports('', 'which ends');

enqueue_ids($node, 'orders', 1, 1);
reports(qr/^orders\|no service reads.*\|.*create_transfer/, 'a source queue that nobody reads');
sql(q{SELECT dbqueue.create_transfer('ship', 'orders', 'jobs')});
reports(qr/\Aserver\|.*not preloaded.*\|.*shared_preload_libraries.*\z/,
	'services without preloading');
$node->append_conf('postgresql.conf', 'shared_preload_libraries = dbqueue');
$node->restart;
reports('', 'and with it');

sql('CREATE INDEX picky ON dbq.jobs ((1 / (msg_id - 2)))');
enqueue_ids($node, 'orders', 2, 2);
reports(qr/^transfer ship\|.*division by zero.*\|.*skip/, 'a blocked service');
sql('DROP INDEX dbq.picky');
reports('', 'which recovers');

$node->append_conf('postgresql.conf',
	"max_worker_processes = 1\nmax_logical_replication_workers = 0");
$node->restart;
reports(qr/slot.*\|.*max_worker_processes/, 'no free worker slot');

$node->append_conf('postgresql.conf', 'max_worker_processes = 0');
$node->restart;
reports(qr/launcher.*\|.*max_worker_processes/, 'not even for the launcher');

done_testing();
