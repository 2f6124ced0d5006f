# peek shows only what no crash or failover can take back, and a cursor survives both.
use strict;
use warnings FATAL => 'all';

use DBQueue::Session;
use DBQueue::Test qw(crash enqueue_ids new_copy new_node wait_for_query);
use Test::More;

# No other process is to flush the WAL.
my $primary = new_node('primary', preload => 1, init => { allows_streaming => 1 }, conf => <<~'CONF');
	wal_writer_delay = 10s
	wal_writer_flush_after = 1GB
	bgwriter_delay = 10s
	autovacuum = off
	CONF

sub sql
{
	my ($node, $sql) = @_;
	return $node->safe_psql('postgres', "SET search_path = dbqueue; $sql") =~ tr/\n/ /r;
}

my $peek     = q{SELECT msg_id FROM peek('s')};
my $unsynced = q{SET synchronous_commit = off; SELECT FROM enqueue('log', '0', id => %d)};

sql($primary, q{SELECT create_queue('log', role => 'source'), create_subscription('s', 'log')});
enqueue_ids($primary, 'log', 1, 1);
my $receipt = sql($primary, qq{SELECT FROM peek('s'); @{[ sprintf $unsynced, 2 ]}; SELECT receipt FROM peek('s') ORDER BY msg_no DESC LIMIT 1});
$receipt =~ s/^ +//;
crash($primary);
is(sql($primary, $peek), '1 2', 'what peek has shown of an asynchronous commit survives a crash');
is(sql($primary, "SELECT confirm('s', '$receipt')"), 't', 'and so does its receipt');

my $standby = new_copy($primary, 'standby', has_streaming => 1);
$primary->append_conf('postgresql.conf', "synchronous_standby_names = '*'");
$primary->reload;
wait_for_query($primary, 'SELECT sync_state FROM pg_stat_replication', 'sync', 'the standby is synchronous');
for my $call (q{consume('s')}, q{peek('s')}, "confirm('s', '$receipt')")
{
	like(($standby->psql('postgres', "SELECT dbqueue.$call"))[2], qr/on a standby/, "a standby refuses $call");
}

$standby->stop;
sql($primary, sprintf $unsynced, $_) for 3, 4;
my ($reader, $waiter) = map { DBQueue::Session->new($primary) } 1 .. 2;
$waiter->send_query(q{SELECT msg_id FROM dbqueue.peek('s', wait => '1 h')});
is($reader->query(q{SELECT msg_id FROM dbqueue.peek('s')}), '', 'without its standby, peek shows nothing');
like($reader->notices, qr/no synchronous standby has confirmed/, 'and says why');
like($reader->query_error(q{SET statement_timeout = '50 ms'; SELECT dbqueue.peek('s', wait => '1 h')}),
	qr/57014/, 'that wait can be timed out');

my $activity = 'FROM pg_stat_activity WHERE pid = ' . $reader->pid;
$reader->query('RESET statement_timeout');
$reader->send_query(q{SELECT * FROM dbqueue.peek('s', wait => '1 h')});
wait_for_query($primary, "SELECT wait_event $activity", 'SyncRep', 'peek waits for the standby');
is( ($primary->psql('postgres', q{BEGIN; SET LOCAL lock_timeout = '10 s'; LOCK dbq.log; ROLLBACK}))[2],
	'', 'and blocks no DDL meanwhile');
wait_for_query($primary, "SELECT backend_xmin $activity", '', 'nor holds a snapshot');
$reader->quit;
wait_for_query($primary, "SELECT count(*) $activity", 0, 'it ends when its client is gone');

$standby->start;
is($waiter->wait_result, "3\n4", 'when the standby is back, peek shows everything');
$waiter->quit;
is(sql($primary, q{SELECT msg_id FROM consume('s', 1)}), 3, 'one message is consumed');

# The standby misses a message, and the move of the cursor past it.
$standby->stop;
sql($primary, sprintf($unsynced, 5) . q{; SELECT consume('s')});
$primary->stop('immediate');
$standby->start;
$standby->promote;
$standby->safe_psql('postgres', q{ALTER SYSTEM SET synchronous_standby_names = ''});
$standby->reload;
enqueue_ids($standby, 'log', 6, 6);
is(sql($standby, $peek), '4 6', 'the promoted standby goes on from its own cursor');

# The old primary comes back, and numbers its messages above those of the new one.
$primary->append_conf('postgresql.conf', "synchronous_standby_names = ''");
$primary->start;
enqueue_ids($primary, 'log', 7, 7);
$receipt = sql($primary, q{SELECT receipt FROM peek('s') ORDER BY msg_no DESC LIMIT 1});
is(sql($standby, "SELECT confirm('s', '$receipt')"), 'f', "the old primary's receipt confirms nothing on the new one");
is(sql($standby, q{SELECT msg_id FROM consume('s')}), '4 6', 'so nothing is passed over');
wait_for_query($standby, 'SELECT count(*) FROM dbq.log', 0, 'and its QTM trims the source');

done_testing();
