# Copies of either end: a restored target, a restored source, a promoted standby and its old primary.
use strict;
use warnings FATAL => 'all';

use DBQueue::Sites qw(new_pair new_route reach wait_for_status);
use DBQueue::Test  qw(enqueue_ids wait_for_ids wait_for_query);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils qw(system_or_bail);
use Test::More;

my ($source, $target) = new_pair(init => { allows_streaming => 1 });
my $here   = sub { $source->safe_psql('postgres', @_) };
my $health = q{SELECT severity, problem FROM dbqueue.health WHERE entity = 'transfer orders'};
my $send   = sub {
	my ($node, @range) = @_;
	enqueue_ids($node, 'orders', @range);
	wait_for_status($node, 'orders', 'running|0|', "messages $range[0] to $range[1] are confirmed");
};
my $copy_of = sub {
	my ($node, $backup, $name, @options) = @_;
	my $copy = PostgreSQL::Test::Cluster->new($name);
	$copy->init_from_backup($node, $backup, @options);
	$copy->start;
	return $copy;
};
my $restore_target = sub {
	my $copy = $copy_of->($target, 'early', @_);
	$here->("ALTER SERVER site OPTIONS (SET port '@{[ $copy->port ]}'); SELECT dbqueue.run_now('orders')");
	return $copy;
};

reach($source, 'site', $target);
new_route($source, $target, 'orders', q{retention => '1 day'});
$send->($source, 1, 3);
$target->backup('early');
$send->($source, 4, 6);
$here->(q{SELECT dbqueue.rewind('orders', 6)});
wait_for_ids($target, 'orders', [ 1 .. 6, 6 ], 'a rewind begins another epoch');
$target->stop;

my $restored = $restore_target->('restored');
$send->($source, 7, 7);
wait_for_ids($restored, 'orders', [ 1 .. 7 ], 'a restored target is sent just what it has lost');
is($here->($health), '', 'which was all retained');

$here->(q{SELECT dbqueue.set_option('transfer', 'orders', 'retention', '0'::interval)});
wait_for_ids($source, 'orders', [], 'now nothing is retained');
$restored->stop;
$restored = $restore_target->('restored_again');
$send->($source, 8, 8);
wait_for_ids($restored, 'orders', [ 1 .. 3, 8 ], 'the transfer goes on after a gap');
like($here->($health), qr/^error\|.*messages 4 to 7/, 'and reports it');
$here->(q{SELECT dbqueue.resume('orders')});
is($here->($health), '', 'until resume');

$restored->safe_psql('postgres', q{SELECT dbqueue.purge('orders')});
$here->(q{SELECT dbqueue.pause('orders'); CREATE DATABASE copy});
enqueue_ids($source, 'orders', 9, 9);
my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump';
system_or_bail('pg_dump',    '--format=custom', "--file=$dump", $source->connstr('postgres'));
system_or_bail('pg_restore', '--exit-on-error', '--dbname=' . $source->connstr('copy'), $dump);
wait_for_status($source, 'orders', 'held|1|', 'a restored source is held', dbname => 'copy');
$here->(q{SELECT dbqueue.resume('orders')});
$send->($source, 10, 10);
wait_for_ids($restored, 'orders', [ 9, 10 ], 'while its original goes on');
$here->('DROP DATABASE copy');

$source->backup('base');
my $standby = $copy_of->($source, 'base', 'standby', has_streaming => 1);
$here->(q{SELECT dbqueue.pause('orders')});
enqueue_ids($source, 'orders', 11, 12);
$here->(q{SELECT dbqueue.set_option('transfer', 'orders', 'retention', '1 day'::interval)});
$here->(q{ALTER SERVER site OPTIONS (SET dbname 'template1'); SELECT dbqueue.resume('orders')});
$source->wait_for_catchup($standby);
$standby->stop;
$here->(q{ALTER SERVER site OPTIONS (SET dbname 'postgres'); SELECT dbqueue.run_now('orders')});
$send->($source, 13, 14);
$here->(q{SELECT dbqueue.pause('orders')});
enqueue_ids($source, 'orders', 99, 99);
$source->stop('immediate');

$standby->start;
$standby->promote;
wait_for_query($standby, q{SELECT state FROM dbqueue.qtms}, 'primary', 'a promoted standby starts its QTM');
$standby->safe_psql('postgres', q{ALTER SERVER site OPTIONS (SET dbname 'postgres')});
$send->($standby, 15, 16);
wait_for_ids($restored, 'orders', [ 9 .. 16 ], 'it had missed commits, yet repeats and drops nothing');

$source->start;
$here->(<<~'SQL');
	SELECT dbqueue.set_option('transfer', 'orders', 'retention', '0'::interval);
	SELECT dbqueue.resume('orders');
	SQL
wait_for_status(
	$source, 'orders',
	qr/^blocked\|[1-9]\|another server has been sending/,
	'the old primary comes back, blocks and says why');
$send->($standby, 17, 17);
wait_for_ids($restored, 'orders', [ 9 .. 17 ], 'the new one goes on');
is($here->('SELECT count(*) FROM dbq.orders WHERE msg_id = 99'), 1, 'the old one keeps what it never sent');

$standby->stop;
$here->(q{SELECT dbqueue.rewind('orders', (SELECT min(msg_no) FROM dbq.orders WHERE msg_id = 99))});
wait_for_ids($restored, 'orders', [ 9 .. 17, 99 ], 'a rewind lets it send again');

done_testing();
