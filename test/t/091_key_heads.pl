# However a key's head goes, a waiting consumer gets the next message. A place that is taken stays so
# through a crash and a failover.
use strict;
use warnings FATAL => 'all';

use DBQueue::Session;
use DBQueue::Test qw(crash new_copy new_node wait_for);
use Test::More;

my $node = new_node('main', preload => 1, init => { allows_streaming => 1 });
my ($admin, $waiter) = map { DBQueue::Session->new($node) } 1, 2;
my $queues = 0;

$admin->query(q{SELECT dbqueue.create_queue('dead')});

sub new_queue
{
	my ($options) = @_;
	my $queue = 'q' . ++$queues;
	$admin->query(qq{SELECT dbqueue.define('queue', '$queue', '{$options, "max_attempts": 2, "dead_letter": "dead"}')});
	return $queue;
}

my $dequeue = q{BEGIN; SELECT msg_id FROM dbqueue.dequeue('QUEUE')};
my $receive = q{SELECT receipt, msg_no FROM dbqueue.receive('QUEUE', lease => '1 day') \gset};
my $back_off = qq{$receive\nSELECT dbqueue.nack('QUEUE', :'receipt', delay => '1 day')};
my $prepare = "$dequeue; PREPARE TRANSACTION 'held'";
my $shorten = q{SELECT dbqueue.extend_lease('QUEUE', :'receipt', '50 ms')};

# NAME, how message 1 is held, how it is let go, the message that the waiter gets, and whether only a key is held up
my @cases = (
	[ 'committed',                 $dequeue, 'COMMIT',   2 ],
	[ 'rolled back',               $dequeue, 'ROLLBACK', 1 ],
	[ 'rolled back to a savepoint', $dequeue =~ s/;/; SAVEPOINT s;/r, 'ROLLBACK TO s', 1 ],
	[ 'its holder is killed',      $dequeue, undef, 1 ],
	[ 'prepared and committed',    $prepare, q{COMMIT PREPARED 'held'},   2 ],
	[ 'prepared and rolled back',  $prepare, q{ROLLBACK PREPARED 'held'}, 1 ],
	[ 'a lease is rolled back',    "BEGIN; $receive", 'ROLLBACK', 1 ],
	[ 'acknowledged',              $receive, q{SELECT dbqueue.ack('QUEUE', :'receipt')}, 2 ],
	[ 'given back',                $receive, q{SELECT dbqueue.nack('QUEUE', :'receipt', delay => '0')}, 1 ],
	[ 'dead',                      $receive, q{SELECT dbqueue.nack('QUEUE', :'receipt', retry => false)}, 2 ],
	[ 'its lease runs out',        $receive, $shorten, 1 ],
	[ 'its last lease runs out',   "$receive\nSELECT dbqueue.nack('QUEUE', :'receipt', delay => '0');\n$receive", $shorten, 2, 'key' ],
	[ 'discarded on a lease',      $receive, q{SELECT dbqueue.discard('QUEUE', :msg_no)}, 2 ],
	[ 'deleted on a lease',        $receive, 'DELETE FROM dbq.QUEUE WHERE msg_id = 1', 2 ],
	[ 'discarded in backoff',      $back_off, q{SELECT dbqueue.discard('QUEUE', :msg_no)}, 2, 'key' ],
	[ 'deleted in backoff',        $back_off, 'DELETE FROM dbq.QUEUE WHERE msg_id = 1', 2, 'key' ],
	[ 'deleted while it waits',    'BEGIN; DELETE FROM dbq.QUEUE WHERE msg_id = 1', 'COMMIT', 2, 'key' ],
	[ 'the limit is lifted',       $receive, q{SELECT dbqueue.define('queue', 'QUEUE', '{"key": null, "concurrency": null}')}, 2 ]);

# The wait outlasts the test's patience, so its end cannot stand in for a wake-up.
sub start_waiting
{
	my ($queue, $name) = @_;
	$waiter->send_query("SELECT msg_id FROM dbqueue.dequeue('$queue', wait => '1 day')");
	wait_for(sub { $admin->query('SELECT wait_event_type FROM pg_stat_activity WHERE pid = ' . $waiter->pid) },
		'Extension', "$name: the consumer waits");
	return;
}

sub let_go
{
	my ($setting, $options, $case) = @_;
	my ($name, $hold, $release, $next) = @$case;
	my $queue  = new_queue($options);
	my $holder = DBQueue::Session->new($node);

	$admin->query("SELECT dbqueue.enqueue('$queue', '0', subject => 'a', id => n) FROM generate_series(1, 3) n");
	$holder->query($hold =~ s/QUEUE/$queue/gr);
	start_waiting($queue, "$setting, $name");
	if (defined $release)
	{
		$holder->query($release =~ s/QUEUE/$queue/gr);
	}
	else
	{
		$admin->query('SELECT pg_terminate_backend(' . $holder->pid . ')');
		$holder->query_error('SELECT 1');
	}
	is($waiter->wait_result, $next, "$setting, $name: it gets message $next");
	$holder->quit;
	return;
}

# A machine that is too slow sees the head expire before it is received, so this tries ever longer lives.
sub let_expire
{
	my ($setting) = @_;
	for my $seconds (0.5, 5, 50)
	{
		my $queue = new_queue('"key": "subject"');
		my $held  = $admin->query(<<~"SQL");
			SELECT FROM dbqueue.enqueue('$queue', '0', subject => 'a', id => 1, ttl => '$seconds s');
			SELECT FROM dbqueue.enqueue('$queue', '0', subject => 'a', id => 2);
			SELECT msg_id FROM dbqueue.receive('$queue') WHERE dbqueue.nack('$queue', receipt, delay => '1 day');
			SQL
		next if $held !~ /1/;
		return is($waiter->query("SELECT msg_id FROM dbqueue.dequeue('$queue', wait => '1 day')"),
			2, "$setting, expired in backoff: it gets message 2");
	}
	return fail("$setting: the head is received before it expires");
}

let_go('a queue', '"concurrency": 1', $_) for grep { !$_->[4] } @cases;
for my $memory ('0', '64MB')
{
	$admin->query("ALTER SYSTEM SET dbqueue.key_memory = '$memory'; SELECT pg_reload_conf()");
	wait_for(sub { $admin->query('SHOW dbqueue.key_memory') }, $memory, "key_memory is $memory");
	let_go("a key in $memory", '"key": "subject"', $_) for @cases;
	let_expire("a key in $memory");
}

# Key a is on a lease, b in a prepared dequeue and c in backoff. Only d is free.
my $receipt = $admin->query(<<~'SQL') =~ s/.*\n//sr;
	SELECT dbqueue.define('queue', 'keyed', '{"key": "subject"}'), dbqueue.define('queue', 'narrow', '{"concurrency": 3}');
	SELECT dbqueue.enqueue(queue, to_jsonb(key || n), subject => key)
	FROM unnest('{keyed,narrow}'::text[]) queue, unnest('{a,b,c,d}'::text[]) key, generate_series(1, 2) n ORDER BY n;
	BEGIN;
	SELECT dbqueue.dequeue('keyed', subject => 'b'), dbqueue.dequeue('narrow');
	PREPARE TRANSACTION 'held';
	SELECT dbqueue.nack('keyed', receipt, delay => '1 day') FROM dbqueue.receive('keyed', subject => 'c');
	SELECT dbqueue.receive('narrow', lease => '1 day');
	SELECT receipt FROM dbqueue.receive('keyed', subject => 'a', lease => '1 day');
	SQL
$_->quit for $admin, $waiter;

my $standby = new_copy($node, 'standby', has_streaming => 1);
$node->wait_for_catchup($standby);
$standby->promote;
crash($node);

for my $after ([ 'a crash', $node ], [ 'a failover', $standby ])
{
	my ($name, $server) = @$after;
	my $take = sub { $server->safe_psql('postgres', q{SELECT body ->> 0 FROM dbqueue.dequeue('keyed', 10, '1 min')}) };
	my $places = sub { $server->safe_psql('postgres', q{SELECT count(*) FROM dbqueue.receive('narrow', 10, '1 day', '1 min')}) };

	is($take->(),   "d1\nd2", "after $name, only the free key gives messages");
	is($places->(), 1,        'and the queue has only its one free place');
	$server->safe_psql('postgres', q{COMMIT PREPARED 'held'});
	is($take->(),   'b2', 'the end of the prepared dequeue frees its key');
	is($places->(), 1,    'and its place');
	is($server->safe_psql('postgres', "SELECT dbqueue.ack('keyed', '$receipt')"), 't', 'the lease still holds');
	is($take->(), 'a2', 'and its end frees its key');
}

done_testing();
