# A transfer that is led to another queue goes on from its cursor; led to the same one, from the target's.
use strict;
use warnings FATAL => 'all';

use DBQueue::Domain qw(new_site);
use DBQueue::Session;
use DBQueue::Test qw(enqueue_ids wait_for_query);
use Test::More;

my $node = new_site('main');
my ($host, $port) = ($node->host, $node->port);

sub run
{
	my ($sql, $database) = @_;
	return $node->safe_psql($database // 'postgres', $sql);
}

sub add_server
{
	my ($name, $database) = @_;
	return run(<<~"SQL");
		CREATE SERVER $name FOREIGN DATA WRAPPER dbqueue OPTIONS (host '$host', port '$port', dbname '$database');
		CREATE USER MAPPING FOR CURRENT_USER SERVER $name
		SQL
}

# Makes a change, sends one message, and checks all that a database's queue then holds.
sub after_change
{
	my ($change, $database, $ids, $name) = @_;
	run("SELECT $change");
	enqueue_ids($node, 'out', $ids->[-1], $ids->[-1]);
	wait_for_query($node, q{SELECT backlog FROM services WHERE name = 'ship'}, 0, "message $ids->[-1] is sent");
	return is(run(q{SELECT string_agg(msg_id::text, ' ' ORDER BY msg_no) FROM dbq.inbox}, $database), "@$ids", $name);
}

sub to_target
{
	my ($target) = @_;
	return "set_option('transfer', 'ship', 'target', '$target')";
}

sub to_server
{
	my ($server) = @_;
	return "set_option('data_source', 'far:site', 'server', '$server')";
}

for my $database (qw(one two))
{
	run("CREATE DATABASE $database");
	run(q{CREATE EXTENSION dbqueue; SELECT create_domain('far', 'site'), create_queue('inbox')}, $database);
	add_server($database, $database);
}
add_server('alias', 'one');
run(q{SELECT create_data_source('far:site', 'one'), create_queue('out', role => 'source'), create_queue('inbox')});

my $remote = to_target('far:site:inbox');
after_change(q{create_transfer('ship', 'out', 'inbox', retention => '1 day')}, 'postgres', [1], 'a local target');
after_change($remote,            'one',      [2],      'a new target gets nothing that was passed');
after_change(to_target('inbox'), 'postgres', [ 1, 3 ], 'nor does a local one');
after_change($remote,            'one',      [ 2, 4 ], 'nor one that the transfer had before');
after_change(to_server('two'),   'two',      [5],      'nor a new database behind the data source');
after_change(to_server('one'),   'one', [ 2, 4, 6 ], 'nor its former one');
is(run('SELECT count(*) FROM _gaps'), 0, 'no gap is reported');

run('CREATE DATABASE behind TEMPLATE one');
add_server('behind', 'behind');
after_change(to_server('alias'), 'one', [ 2, 4, 6, 7 ], 'another way to the same database repeats nothing');
after_change(q{rewind('ship', max(msg_no) + 1) FROM dbq.out}, 'one', [ 2, 4, 6, 7, 8 ], 'nor does an empty rewind');
after_change(to_server('behind'), 'behind', [ 2, 4, 6 .. 9 ], 'a copy that is behind gets just what it lacks');

my ($changer, $creator) = map { DBQueue::Session->new($node) } 1 .. 2;
$changer->query('BEGIN; SELECT ' . to_server('two'));
$creator->send_query(q{SELECT create_transfer('late', 'out', 'far:site:inbox')});
wait_for_query($node, q{SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'transactionid'},
	1, 'a new transfer waits for a change of its server');
$changer->query('COMMIT');
$creator->wait_result;
is(run(q{SELECT options ->> 'server' FROM _routes WHERE name = 'late'}), 'two', 'and takes the new one');
$_->quit for $changer, $creator;

done_testing();
