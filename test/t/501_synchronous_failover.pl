# With synchronous standbys, neither end acts on a commit that a failover could undo.
use strict;
use warnings FATAL => 'all';

use DBQueue::Client;
use DBQueue::Session;
use DBQueue::Sites qw(new_pair new_route reach wait_for_status);
use DBQueue::Test  qw(crash enqueue_ids new_copy wait_for wait_for_ids wait_for_query);
use Test::More;

my ($source, $target) = new_pair(init => { allows_streaming => 1 });
my $waiters = q{pg_stat_activity WHERE wait_event = 'SyncRep'};

# The standby is made first, so that it needs none of its own when it is promoted.
sub add_synchronous_standby
{
	my ($node, $name) = @_;
	my $standby = new_copy($node, $name, has_streaming => 1);

	$node->safe_psql('postgres', "ALTER SYSTEM SET synchronous_standby_names = $name; SELECT pg_reload_conf()");
	wait_for_query($node, 'SELECT sync_state FROM pg_stat_replication', 'sync', "$name is synchronous");
	return $standby;
}

sub fail_over
{
	my ($old, $new) = @_;
	$old->stop('immediate');
	$new->start;
	$new->promote;
	return $new;
}

reach($source, 'site', $target);
new_route($source, $target, 'orders');
my $standby = add_synchronous_standby($target, 'target_standby');
$source->safe_psql('postgres', <<~"SQL");
	ALTER SERVER site OPTIONS (SET port '@{[ $target->port ]},@{[ $standby->port ]}',
							   SET host '@{[ $target->host ]},@{[ $standby->host ]}')
	SQL
enqueue_ids($source, 'orders', 1, 1);
wait_for_status($source, 'orders', 'running|0|', 'a message is confirmed');

$standby->stop;
enqueue_ids($source, 'orders', 2, 2);
wait_for_query($target, "SELECT count(*) FROM $waiters", 1, 'the next waits for the standby');

# Each of these makes the commit visible, although the standby lacks it.
my %interruptions = (
	cancelled  => sub { $target->safe_psql('postgres', "SELECT pg_cancel_backend(pid) FROM $waiters") },
	terminated => sub { $target->safe_psql('postgres', "SELECT pg_terminate_backend(pid) FROM $waiters") },
	'lost in a crash' => sub { crash($target) });
my $backlog = sub { $source->safe_psql('postgres', 'SELECT backlog FROM dbqueue.services') };
for my $how ('cancelled', 'terminated', 'lost in a crash')
{
	my $pid = $target->safe_psql('postgres', "SELECT coalesce(min(pid), 0) FROM $waiters");

	$interruptions{$how}->();
	wait_for(sub { $backlog->() == 0 || $target->safe_psql('postgres', "SELECT count(*) FROM $waiters AND pid <> $pid") },
		1, "the wait is $how, and the source asks again");
	is($backlog->(), 1, 'it keeps the message');
}

$target = fail_over($target, $standby);
enqueue_ids($source, 'orders', 3, 3);
wait_for_status($source, 'orders', 'running|0|', 'the transfer follows a failover');
wait_for_ids($target, 'orders', [ 1 .. 3 ], 'and the promoted standby is sent what it missed');

# The lock keeps the QTM from numbering the prepared message until the standby is gone.
$standby = add_synchronous_standby($source, 'source_standby');
$source->safe_psql('postgres', q{BEGIN; SELECT dbqueue.enqueue('orders', '4', id => 4); PREPARE TRANSACTION 'late'});
wait_for_ids($source, 'orders', [], 'the source is empty');
my $locker = DBQueue::Session->new($source);
$locker->query('BEGIN; LOCK dbqueue._progress');
$source->safe_psql('postgres', q{COMMIT PREPARED 'late'});
$standby->stop;
$locker->query('ROLLBACK');
$locker->quit;
wait_for(
	sub {
		$source->safe_psql('postgres', "SELECT count(*) FROM $waiters")
		  || $target->safe_psql('postgres', 'SELECT count(*) FROM dbq.orders WHERE msg_id = 4');
	},
	1,
	'the old primary numbers a prepared message');

$source = fail_over($source, $standby);
wait_for_ids($source, 'orders', [], 'the promoted standby numbers it again, and sends it');
is($target->safe_psql('postgres', q{SELECT string_agg(msg_id::text, ' ' ORDER BY msg_no) FROM dbq.orders}),
	'1 2 3 4', 'it arrives once');

# The producer does not wait for the standby, so the publishers must.
my $sockets = PostgreSQL::Test::Utils::tempdir_short();
my $secret  = $source->safe_psql('postgres', <<~"SQL") =~ s/\s//gr;
	SELECT dbqueue.drop_service('orders');
	SELECT FROM unnest('{plain,certified}'::text[]) name, dbqueue.create_qtm(name) q,
		dbqueue.create_queue(name, role => 'source') s;
	SELECT dbqueue.create_publisher(name, name, 'ipc://$sockets/' || name, name = 'certified', qtm => name)
	FROM unnest('{plain,certified}'::text[]) name;
	SELECT dbqueue.add_listener('certified', 'a');
	SQL
$source->safe_psql('postgres', 'ALTER SYSTEM SET synchronous_standby_names = absent');
$source->restart;
$source->safe_psql('postgres',
	q{SET synchronous_commit = local; SELECT dbqueue.enqueue('plain', '0'), dbqueue.enqueue('certified', '0')});
my $listener = DBQueue::Client->new("ipc://$sockets/certified", listener => 'a', secret => $secret);
$listener->send_request(op => 'fetch');
wait_for_query($source, "SELECT count(*) FROM $waiters", 2, 'publishers hold back what the standby lacks');
ok($source->stop('fast', fail_ok => 1), 'until a shutdown');
is($listener->reply, undef, 'which does not let it out');

done_testing();
