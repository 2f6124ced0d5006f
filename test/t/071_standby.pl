# A hot standby can be read, runs no QTM, and takes over when it is promoted.
use strict;
use warnings FATAL => 'all';

use DBQueue::Session;
use DBQueue::Test qw(drain_ids enqueue_ids new_node wait_for_ids wait_for_query);
use PostgreSQL::Test::Cluster;
use Test::More;

my $primary = new_node('primary', preload => 1, init => { allows_streaming => 1 });
$primary->safe_psql('postgres', <<~'SQL');
	SELECT dbqueue.create_queue('orders', role => 'source');
	SELECT dbqueue.create_queue('plant');
	SELECT dbqueue.create_transfer('ship', 'orders', 'plant');
	SQL
$primary->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->start;
my $reader = DBQueue::Session->new($standby);
my $browse = q{SELECT string_agg(msg_id::text, ' ') FROM dbqueue.browse('plant')};

enqueue_ids($primary, 'orders', 1, 30);
wait_for_ids($primary, 'plant', [ 1 .. 30 ], 'the primary transfers');
my $receipt = $primary->safe_psql('postgres', <<~'SQL');
	SELECT FROM dbqueue.dequeue('plant', 20);
	SELECT receipt FROM dbqueue.receive('plant', lease => '1 day');
	SELECT FROM dbqueue.pause('ship');
	SQL
$receipt =~ s/\s//g;
enqueue_ids($primary, 'orders', 31, 33);
$primary->wait_for_catchup($standby);

is($reader->query($browse), join(' ', 21 .. 30), 'the standby browses');
is($reader->query(q{SELECT ready, leased FROM dbqueue.queues WHERE name = 'plant'}),
	'9|1', 'and counts messages');
is($reader->query('SELECT state, backlog FROM dbqueue.services'), 'paused|3', 'and backlogs');
is($reader->query('SELECT count(pid) FROM dbqueue.qtms'),         0,          'it runs no QTM');
is($reader->query_error("SELECT * FROM dbqueue.$_"),              '',         "it reads $_")
  for 'health', 'message_types', q{inspect('plant')};
like($reader->query_error("SELECT dbqueue.$_"), qr/^ERROR:  25006/, "it refuses $_")
  for q{enqueue('plant', '0')}, q{dequeue('plant')}, q{dequeue('plant', wait => '1 day')},
  q{receive('plant')}, "ack('plant', '$receipt')", q{purge('plant')}, q{create_queue('new')};

# Rows that the standby saw as uncommitted must not be lost to what it remembers.
my $undecided = DBQueue::Session->new($primary);
$undecided->query(q{BEGIN; SELECT dbqueue.dequeue('plant', 100)});
$primary->safe_psql('postgres', q{SELECT dbqueue.resume('ship')});
wait_for_ids($standby, 'plant', [ 21 .. 33 ], 'replay goes on');
is($reader->query($browse), join(' ', 21 .. 33), 'and browsing sees it');

$primary->safe_psql('postgres', q{SELECT dbqueue.stop_qtm('default')});
wait_for_query($primary, 'SELECT count(pid) FROM dbqueue.qtms', 0, "the primary's QTM stops");
enqueue_ids($primary, 'orders', 34, 35);
$primary->safe_psql('postgres', q{SELECT dbqueue.start_qtm('default')});
$primary->wait_for_catchup($standby);
$primary->stop('immediate');
$undecided->quit;

$standby->promote;
wait_for_ids($standby, 'plant', [ 21 .. 35 ], 'the promoted standby has the backlog sent');
$reader->query(q{SELECT dbqueue.enqueue('orders', '0', id => 36)});
wait_for_ids($standby, 'plant', [ 21 .. 36 ], 'a session from before can enqueue, and a QTM runs');
is(drain_ids($standby, 'plant'), join(' ', 22 .. 36), 'each message can be taken once');
is($reader->query("SELECT dbqueue.ack('plant', '$receipt')"), 't', 'and the lease still holds');

$reader->quit;
done_testing();
