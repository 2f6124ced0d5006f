# An act runs once, only on what was shown, and its outcome can be found out whatever gets lost.
use strict;
use warnings FATAL => 'all';

use DBQueue::Client;
use DBQueue::Console;
use DBQueue::Session;
use DBQueue::Test qw(new_node wait_for);
use IO::Socket::INET;
use JSON::PP;
use Test::More;

# An act writes times in the ISO style, and other requests in this one.
my $node    = new_node('main', preload => 1, conf => "datestyle = German\n", init => { allows_streaming => 1 });
my $console = DBQueue::Console->new($node);
my ($admin, $other) = map { DBQueue::Session->new($node) } 1, 2;

sub ticket
{
	return $console->with_ticket('ticket', '')->{ticket};
}

sub entries
{
	my (@keys) = @_;
	return $console->get('/api/inventory', keys => encode_json(\@keys), scope => 'keys')->{json};
}

sub act
{
	my ($function, $arguments, %more) = @_;
	return { calls => [ { function => $function, arguments => $arguments } ], scope => 'keys', %more };
}

# Sends the act, and hangs up without its reply. Returns the ticket once the act waits for a lock.
sub start_waiting
{
	my ($act) = @_;
	my ($ticket, $body) = (ticket(), encode_json($act));
	my $socket = IO::Socket::INET->new('127.0.0.1:' . $console->port);
	print {$socket} 'POST /', $console->token, "/api/act?ticket=$ticket HTTP/1.1\r\nHost: localhost\r\n",
	  'Content-Length: ', length $body, "\r\n\r\n$body";

	# The console's sampling may wait too.
	wait_for(sub { $admin->query(q{SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query !~ '_census'}) },
		1, 'the act waits');
	return $ticket;
}

sub outcome_becomes
{
	my ($ticket, $expected, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return wait_for(sub { JSON::PP->new->canonical->encode($console->with_ticket('outcome', $ticket)) }, $expected, $name);
}

sub held
{
	return $admin->query('SELECT count(*) FROM dbq.jobs');
}

$admin->query(q{SELECT dbqueue.create_queue('jobs')});
my $enqueue = act(enqueue => { queue => 'jobs', body => '1' });
my $purge   = act(purge   => { queue => 'jobs' });

my $ticket = ticket();
my $report = $console->with_ticket('act', $ticket, $enqueue);
is($console->with_ticket('act', $ticket, $enqueue)->{error}{code}, '08007', 'a ticket starts one act');
is_deeply($console->with_ticket('outcome', $ticket), $report, 'whose reply can be had again');
$console->with_ticket('forget', $ticket);
is($console->with_ticket('outcome', $ticket)->{error}{code}, '40003', 'until it is forgotten');

$ticket = ticket();
like($console->with_ticket('outcome', $ticket)->{error}{message}, qr/did not reach/, 'an act that has not come is known not to have run');
$console->with_ticket('act', $ticket, $enqueue);
is(held(), 1, 'and does not run if it comes late');

for my $act ($purge, act(drop_queue => { name => 'jobs', force => JSON::PP::true }, scope => 'dependents', locks => ['jobs']))
{
	$other->query('BEGIN; LOCK dbq.jobs IN ROW EXCLUSIVE MODE');
	$ticket = start_waiting($act);
	is($console->with_ticket('outcome', $ticket)->{error}{code}, '08007', 'its outcome is not known yet');
	ok($console->with_ticket('stop', $ticket)->{is_stopped}, 'it can be stopped');
	outcome_becomes($ticket, qr/57014/, 'while the lock is still held');
	$other->query('COMMIT');
	is(held(), 1, 'and has then done nothing');
}
is($console->with_ticket('act', ticket(), act(drop_queue => { name => 'gone' }, scope => 'dependents', locks => ['gone']))->{error}{code},
	'42P01', 'a drop of a queue that has gone is refused');

$other->query('BEGIN; LOCK dbq.jobs IN ROW EXCLUSIVE MODE');
$ticket = start_waiting({ %$purge, expected => { 'queue jobs' => { arrivals => entries('queue jobs')->{'queue jobs'}{arrivals} } } });
$other->query(q{SELECT dbqueue.enqueue('jobs', '2'); COMMIT});
outcome_becomes($ticket, qr/40001/, 'a purge is refused if a message arrives while it waits');
is(held(), 2, 'and removes none');

for my $act ($purge, act(drop_queue => { name => 'jobs', force => JSON::PP::true }, locks => ['jobs']))
{
	my $shown = entries('queue jobs')->{'queue jobs'};
	$other->query('BEGIN; LOCK dbq.jobs');
	$ticket = start_waiting({ %$act, expected => { 'queue jobs' => { id => $shown->{id} } } });
	$other->query(q{SELECT dbqueue.drop_queue('jobs', force => true), dbqueue.create_queue('jobs'), dbqueue.enqueue('jobs', '3'); COMMIT});
	outcome_becomes($ticket, qr/40001/, "$act->{calls}[0]{function} spares a queue that is made again while it waits");
	is(held(), 1, 'with its message');
}

$admin->query(<<~'SQL');
	SELECT dbqueue.create_message_type('item', 'name text'), dbqueue.define('queue', 'items', '{"message_types": ["item"], "key": "id"}');
	SELECT dbqueue.create_queue('mixed', '{item,json}');
	CREATE VIEW near AS SELECT msg_no FROM dbq.items;
	CREATE VIEW far AS SELECT * FROM near;
	CREATE TABLE archive (id int, kept dbq_type.item);
	SQL
my $drop = act(drop_message_type => { name => 'item', force => JSON::PP::true }, scope => 'dependents');
$report = $console->with_ticket('act', ticket(), { %$drop, is_rehearsal => JSON::PP::true });
my @affected = ('message_type item', 'object column kept of table public.archive', 'object view public.far',
	'object view public.near', 'queue items', 'queue mixed');
is_deeply([ sort keys %{ $report->{changes} } ], \@affected, 'a rehearsal finds all that a forced drop affects');
ok(!$console->with_ticket('act', ticket(), { %$drop, accepted => [ grep { !/far/ } @affected ] })->{is_committed},
	'an act does not commit a loss that has not been accepted');
is($admin->query('SELECT count(*) FROM far'), 0, 'and neither has dropped anything');
ok($console->with_ticket('act', ticket(), { %$drop, accepted => \@affected })->{is_committed}, 'until all are');
is($admin->query(q{SELECT to_regclass('far'), to_regclass('dbq.items')}), '|', 'and then they go');

$admin->query(q{SELECT dbqueue.create_message_type('item', 'name text')});
$other->query(q{BEGIN; SELECT dbqueue.create_queue('late', '{item}'), dbqueue.enqueue('late', '{"name": "lamp"}')});
$ticket = start_waiting({ %$drop, expected => { 'message_type item' => {} }, accepted => ['message_type item'] });
$other->query('COMMIT');
outcome_becomes($ticket, qr/is_committed/, 'a type gets a queue while its drop waits');
ok($console->with_ticket('outcome', $ticket)->{changes}{'queue late'}, 'which is listed');
is($admin->query(q{SELECT ready FROM dbqueue.queues WHERE name = 'late'}), 1, 'and is not dropped unseen');

$admin->query(q{SELECT dbqueue.create_qtm('spare'), dbqueue.create_queue('late_news', role => 'source')});
$other->query(q{BEGIN; SELECT dbqueue.create_subscription('late_reader', 'late_news', qtm => 'spare')});
$ticket = start_waiting(act(drop_qtm => { name => 'spare', force => JSON::PP::true }, scope => 'dependents', accepted => ['qtm spare']));
$other->query('COMMIT');
outcome_becomes($ticket, qr/"service late_reader".*"is_committed":false/, 'nor is a service that a QTM gets while its drop waits');
$other->query(q{BEGIN; SELECT dbqueue.drop_service('late_reader'), dbqueue.stop_qtm('spare'), dbqueue.create_token_group('unrelated')});
$ticket = start_waiting(act(drop_qtm => { name => 'spare' }, scope => 'dependents', accepted => [ 'qtm spare', 'service late_reader' ]));
$other->query('COMMIT');
outcome_becomes($ticket, qr/"is_committed":true/, 'what else is created meanwhile does not hold a drop up');

$admin->query(q{SELECT dbqueue.create_queue('large'); SELECT dbqueue.enqueue('large', to_jsonb(repeat('x', 26000000))) FROM generate_series(1, 4)});
like($console->with_ticket('act', ticket(), act(dequeue => { queue => 'large', max_messages => 10 }))->{error}{message},
	qr/more than the 100 MB/, 'a dequeue that no browser could take is refused');
is($admin->query('SELECT count(*) FROM dbq.large'), 4, 'and its messages stay');

$admin->query(<<~"SQL");
	SELECT dbqueue.create_publisher('wire', 'late_news', 'ipc://@{[ $node->host ]}/wire', true);
	CREATE SERVER east FOREIGN DATA WRAPPER dbqueue OPTIONS (host '@{[ $node->host ]}');
	SQL
for my $case (
	[ 'qtm again',                q{create_qtm('again')},                         q{drop_qtm('again')} ],
	[ 'service again',            q{create_subscription('again', 'late_news')},   q{drop_service('again')} ],
	[ 'listener wire again',      q{add_listener('wire', 'again')},               q{drop_listener('wire', 'again')} ],
	[ 'data_source partner:east', q{create_data_source('partner:east', 'east')}, q{drop_data_source('partner:east')} ])
{
	my ($key, $make, $unmake) = @$case;
	$admin->query("SELECT dbqueue.$make");
	my $check = { calls => [], scope => 'keys', expected => { $key => { id => entries($key)->{$key}{id} } } };
	ok($console->with_ticket('act', ticket(), $check)->{is_committed}, "$key is known again");
	$admin->query("SELECT dbqueue.$unmake; SELECT dbqueue.$make");
	is($console->with_ticket('act', ticket(), $check)->{error}{code}, '40001', 'but not once it has been dropped and made again');
}

# The purge only holds the act up once its backfill has started.
$admin->query(q{CREATE TABLE people (id int PRIMARY KEY); SELECT dbqueue.create_queue('copies'), dbqueue.create_capture('people', 'people', 'copies')});
my $backfill = act(backfill => { capture => 'people', batch_size => '10' });
$other->query('BEGIN; LOCK dbq.jobs IN ROW EXCLUSIVE MODE');
$ticket = start_waiting({ calls => [ map { @{ $_->{calls} } } $backfill, $purge ] });
ok(!$console->with_ticket('stop', $ticket)->{is_stopped}, 'it is too late to stop an act that has started a backfill');
$other->query('COMMIT');
outcome_becomes($ticket, qr/"is_committed":true/, 'so it runs to its end');

like(encode_json($console->with_ticket('act', ticket(), act(create_queue => { name => 'jobs', capacity => 1, if_not_exists => JSON::PP::true }))->{notices}),
	qr/differs from this call/, 'warnings come with the reply');

# Messages are written at the commit, so this index holds the commit up.
$admin->query(<<~'SQL');
	CREATE FUNCTION gate(bigint) RETURNS bigint IMMUTABLE LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN $1; END';
	SELECT dbqueue.purge('jobs');
	CREATE INDEX gated ON dbq.jobs (gate(msg_no));
	SQL
$other->query('SELECT pg_advisory_lock(1)');
$ticket = start_waiting($enqueue);
ok(!$console->with_ticket('stop', $ticket)->{is_stopped}, 'an act that is committing cannot be stopped');
$admin->query(q{SELECT pg_terminate_backend(pid) FROM pg_locks WHERE NOT granted});
outcome_becomes($ticket, qr/lost before the commit/, 'the database tells that a commit with no answer has failed');
is(held(), 0, 'as it has');
$other->query('SELECT pg_advisory_unlock(1)');

# A commit that waits for a synchronous standby has happened, but gets no answer if its session is ended.
$admin->query(q{SET synchronous_commit = local; ALTER SYSTEM SET synchronous_standby_names = 'absent'; SELECT pg_reload_conf()});
$other->query('SELECT pg_advisory_lock(1)');
$ticket = start_waiting($enqueue);
$admin->query('CHECKPOINT');
$other->query('SELECT pg_advisory_unlock(1)');
wait_for(sub { $admin->query(q{SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND query = 'COMMIT'}) },
	1, 'its session is ended');
outcome_becomes($ticket, qr/"is_committed":true.*"enqueue":"\d+"/, 'or that it has succeeded');
is(held(), 1, 'as it has');
$admin->query('ALTER SYSTEM RESET synchronous_standby_names; SELECT pg_reload_conf()');

my $url = 'ipc://' . $node->host . '/feed';
$admin->query("SELECT dbqueue.create_queue('news', role => 'source'), dbqueue.create_publisher('feed', 'news', '$url', true)");
my %secrets = map { $_ => $admin->query("SELECT dbqueue.add_listener('feed', '$_')") } qw(absent present);
my $connected = sub { join ' ', map { $_->{listener} } grep { $_->{connected} } @{ $console->get('/api/state')->{json}{listeners} } };
for my $ending ([ 'it hangs up', sub { $_[0]->hang_up } ], [ 'its publisher is paused', sub { $admin->query(q{SELECT dbqueue.pause('feed')}) } ])
{
	my $listener = DBQueue::Client->new($url, listener => 'present', secret => $secrets{present});
	$listener->ask(op => 'fetch');
	wait_for($connected, 'present', 'a listener is connected');
	$ending->[1]->($listener);
	wait_for($connected, '', "until $ending->[0]");
}

$_->quit for $admin, $other;
ok($console->stop, 'the console ends cleanly');
done_testing();
