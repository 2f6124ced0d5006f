# Targets that are silent, frozen, slow, down or dropped, and replies that get lost.
use strict;
use warnings FATAL => 'all';

use DBQueue::Proxy;
use DBQueue::Sites          qw(new_pair new_route reach wait_for_status);
use DBQueue::Test           qw(crash enqueue_ids wait_for wait_for_ids wait_for_query);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my ($source, $target) = new_pair(conf => q{dbqueue.remote_timeout = '2 s'});
my $proxy     = DBQueue::Proxy->new($target);
my $here      = sub { $source->safe_psql('postgres', @_) };
my $timed_out = qr/^retrying\|1\|.*no answer within dbqueue.remote_timeout/;

$proxy->order('freeze');
reach($source, 'site', $proxy);
new_route($source, $target, 'orders');
$here->(<<~'SQL');
	SELECT dbqueue.create_queue('near');
	SELECT dbqueue.create_transfer('near', 'orders', 'near');
	SQL
enqueue_ids($source, 'orders', 1, 1);
wait_for_ids($source, 'near', [1], 'a target that accepts and stays silent stops no other service');
wait_for_status($source, 'orders', $timed_out, 'connecting has a deadline');
$proxy->order('cut');
wait_for_status($source, 'orders', 'running|0|', 'the transfer recovers by itself');

$proxy->order('freeze');
enqueue_ids($source, 'orders', 2, 2);
wait_for_status($source, 'orders', $timed_out, 'a parcel has a deadline');
$proxy->order('strand');
wait_for_status($source, 'orders', 'running|0|', 'the transfer recovers, on a new connection');
$proxy->order('pass');
wait_for_query($target,
	q{SELECT count(*) FROM pg_stat_activity WHERE application_name = 'dbqueue'},
	1, 'the old one delivers what it held, and ends');
wait_for_ids($target, 'orders', [ 1, 2 ], 'that late parcel makes no duplicate');

my $id = 2;
for ([ 'the connection', sub { } ],
	[ 'the source', sub { crash($source) } ],
	[ 'the target', sub { crash($target) } ])
{
	my ($victim, $fault) = @$_;
	$id++;
	$proxy->order('mute');
	enqueue_ids($source, 'orders', $id, $id);
	wait_for_ids($target, 'orders', [ 1 .. $id ], 'the target commits, and its reply is held back');
	wait_for_status($source, 'orders', qr/^\w+\|1\|/, 'so the source keeps the message');
	$fault->();
	$proxy->order('cut');
	wait_for_status($source, 'orders', 'running|0|', "$victim is lost, and the transfer goes on");
	wait_for_ids($target, 'orders', [ 1 .. $id ], 'the message has arrived once');
}

my $connections = $proxy->order('trickle');
$here->(q{SELECT dbqueue.enqueue('orders', to_jsonb(repeat('x', 4000000)), id => 6)});
wait_for_ids($target, 'orders', [ 1 .. 6 ], 'a parcel may take longer than the deadline to send');
is($proxy->order('pass'), $connections, 'as long as it moves');
wait_for_status($source, 'orders', 'running|0|', 'it is confirmed');

my $log_start = -s $source->logfile;
$connections = $proxy->order('refuse');
wait_for_status($source, 'orders', qr/^retrying\|0\|could not reach/, 'a target that is down shows');
wait_for(sub { $here->(q{SELECT dbqueue.run_now('orders')}); $proxy->order('count') > $connections + 30 },
	1, 'many attempts fail');
my @lines = slurp_file($source->logfile, $log_start) =~ /dbqueue remote transfer "orders"/g;
ok(@lines >= 1 && @lines <= 3, 'the log has a few lines about them') or diag(scalar @lines);
wait_for_query(
	$source,
	q{SELECT next_run - now() BETWEEN '500 ms' AND '6 s' FROM dbqueue.services WHERE name = 'orders'},
	't', 'the attempts grow further apart');

# No deadline can end these waits: only the shutdown.
$here->(q{ALTER SYSTEM SET dbqueue.remote_timeout = '1 d'});
$connections = $proxy->order('freeze');
$source->restart;
wait_for(sub { $proxy->order('count') > $connections }, 1, 'a QTM is connecting');
ok($source->stop('fast', fail_ok => 1), 'a fast shutdown ends it');
$proxy->order('cut');
$source->start;
enqueue_ids($source, 'orders', 7, 7);
wait_for_status($source, 'orders', 'running|0|', 'it connects after the restart');
$proxy->order('freeze');
$here->(q{SELECT dbqueue.enqueue('orders', to_jsonb(repeat('x', 4000000)), id => 8)});
wait_for_ids($source, 'near', [ 1 .. 8 ], 'a QTM is stuck in mid-parcel, and serves others');
ok($source->stop('fast', fail_ok => 1), 'a fast shutdown ends that too');
$proxy->order('cut');
$source->start;
wait_for_ids($target, 'orders', [ 1 .. 8 ], 'and nothing is lost');

my $create_neighbour = sub {
	$here->('CREATE DATABASE neighbour');
	$source->safe_psql('neighbour', <<~'SQL');
		CREATE EXTENSION dbqueue;
		SELECT dbqueue.create_domain('far', 'neighbour');
		SELECT dbqueue.create_queue('orders');
		SQL
};
$create_neighbour->();
reach($source, 'neighbour', $source, dbname => 'neighbour');
wait_for_ids($source, 'orders', [], 'the source is empty');
$here->(q{SELECT dbqueue.create_transfer('next_door', 'orders', 'far:neighbour:orders')});
enqueue_ids($source, 'orders', 9, 9);
wait_for_ids($source, 'orders', [9], 'a target may be on the same server', dbname => 'neighbour');
is($source->psql('postgres', 'DROP DATABASE neighbour'), 0, 'its database can be dropped');
wait_for_status(
	$source, 'next_door',
	qr/^retrying\|0\|.*"neighbour" does not exist/,
	'which the transfer reports');

done_testing();
