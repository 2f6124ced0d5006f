# Workers with nothing to do cost nothing, and report what they did before they rest.
use strict;
use warnings FATAL => 'all';

use DBQueue::Session;
use DBQueue::Test           qw(enqueue_ids new_node wait_for wait_for_query);
use List::Util              qw(sum);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node    = new_node('main', preload => 1, conf => 'autovacuum = off');
my $session = DBQueue::Session->new($node);
my $sockets = PostgreSQL::Test::Utils::tempdir_short();

$session->query(<<~"SQL");
	SELECT dbqueue.create_queue('orders', role => 'source');
	SELECT dbqueue.create_queue('plant');
	SELECT dbqueue.create_queue('full', capacity => 1);
	SELECT dbqueue.create_queue('stalled', role => 'source');
	SELECT dbqueue.create_transfer('ship', 'orders', 'plant');
	SELECT dbqueue.create_transfer('stall', 'stalled', 'full');
	SELECT dbqueue.create_publisher('news', 'orders', 'ipc://$sockets/news');
	SELECT dbqueue.enqueue('plant', '0', delay => '1 day', ttl => '2 days');
	SQL
enqueue_ids($node, 'orders',  1, 500);
enqueue_ids($node, 'stalled', 1, 2);

wait_for_query(
	$node,        q{SELECT n_tup_ins FROM pg_stat_user_tables WHERE relname = 'plant'},
	qr/^50[01]$/, 'the statistics show the rows that only the QTM wrote');
wait_for_query($node, q{SELECT n_tup_del FROM pg_stat_user_tables WHERE relname = 'orders'},
	500, 'and those that it deleted');

my $workers = q{pg_stat_activity WHERE backend_type IN ('dbqueue launcher', 'dbqueue qtm')};

sub traces
{
	return $session->query(<<~"SQL");
		SELECT pg_current_wal_insert_lsn(), pg_snapshot_xmax(pg_current_snapshot());
		SELECT pid, backend_xid, backend_xmin, xact_start FROM $workers ORDER BY pid;
		SQL
}

# In clock ticks, usually of 10 ms.
sub cpu_time
{
	my @pids = split /\n/, $session->query("SELECT pid FROM $workers");
	return sum map { (split ' ', slurp_file("/proc/$_/stat") =~ s/.*\)//sr)[ 11, 12 ] } @pids;
}

# The background writer logs the running transactions once after the last write, and workers finish
# their own business; so one quiet spell is enough. It spans several rounds of any one-second timer.
my $ticks;
wait_for(
	sub {
		my ($before, $cpu_before) = (traces(), $^O eq 'linux' ? cpu_time() : 0);
		sleep 3;
		$ticks = $^O eq 'linux' ? cpu_time() - $cpu_before : undef;
		return traces() eq $before ? $before : 'activity';
	},
	qr/\A\S+(?:\n\d+\|\|\|)+\z/,
	'idle workers write no WAL, use no transaction id and hold no snapshot');
SKIP:
{
	skip 'CPU time is read from /proc', 1 if !defined $ticks;
	cmp_ok($ticks, '<=', 3, 'and use no CPU');
}

$session->quit;
done_testing();
