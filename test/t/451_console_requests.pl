# What the console's routes read and run, also across a restart of the database.
use strict;
use warnings FATAL => 'all';
use utf8;

use DBQueue::Console;
use DBQueue::Test qw(crash enqueue_ids new_node wait_for);
use Test::More;

my $node    = new_node('main', preload => 1);
my $console = DBQueue::Console->new($node);

sub sql
{
	my ($sql) = @_;
	return $node->safe_psql('postgres', $sql);
}

sub refusal
{
	my (@calls) = @_;
	return $console->post('run', @calls)->{json}{error}{code};
}

is_deeply(
	$console->post('preview', create_queue => { name => "it's", message_types => ['a\\b'] })->{json},
	[q{SELECT dbqueue.create_queue(message_types => ARRAY[E'a\\\\b'], name => 'it''s');}],
	'a preview shows the SQL');
unlike($console->post('preview', create_user_mapping => { server => 's', password => 'sesame' })->{content},
	qr/sesame/, 'without a password');
is(refusal(pg_sleep => {}), '22023', 'only listed functions are called');
is(refusal(purge => { 'queue => 1); --' => 1 }), '22023', 'with plain argument names');
is(refusal(purge => { queue => $_ }), '22023', 'and plain values') for {}, [ [] ], 0.5, "a\0b";
is($console->request('POST', '/' . $console->token . '/api/run', { content => $_ })->{status},
	400, "the body '$_' is refused")
  for '[', '{}', '[1]';
is(refusal(create_queue => { name => 'half' }, create_queue => { name => 'half' }),
	'42710', 'an error keeps its SQLSTATE');
is(sql('SELECT count(*) FROM dbqueue.queues'), 0, 'and undoes the calls before it');

$console->post(
	'run',
	create_queue    => { name => 'in', role => 'source' },
	create_queue    => { name => 'größe-1' },
	create_queue    => { name => 'long' },
	create_transfer => { name => 'move', source => 'in', target => 'long', retention => '1 h' });
my $state = $console->get('/api/state')->{json};
is_deeply([ sort map { $_->{name} } @{ $state->{queues} } ], [qw(größe-1 in long)], 'the state lists queues');
is_deeply([ @{ $state->{services}[0]{options} }{qw(target qtm retention)} ],
	[qw(long default PT1H)], 'and the options of services');

sql(q{SELECT dbqueue.create_qtm('spare')});
$console->post('run', set_option => { kind => $_->[0], name => $_->[1], option => $_->[2], value => $_->[3] })
  for [ qtm => spare => instances => 2 ], [ transfer => move => message_types => ['json'] ],
  [ queue => in => capacity => 2**40 ];
is(sql(<<~'SQL'), '2|["json"]|' . 2**40, 'integers and lists keep their types');
	SELECT (SELECT count(*) FROM dbqueue.qtms WHERE name = 'spare'),
		(SELECT options -> 'message_types' FROM dbqueue.service_options),
		(SELECT capacity FROM dbqueue.queue_options WHERE name = 'in')
	SQL
$console->post('run', set_option => { kind => 'transfer', name => 'move', option => 'message_types', value => undef });
is(refusal(purge => { map { 'a' x $_ => ['x'] } 1 .. 40 }), '54023', 'a call has a limited number of arguments');

my $body = q[{"n": 12345678901234567890.123456789012345678900, "s": "'); \\\\ é"}];
my $id   = '9007199254740993';
sql('ALTER DATABASE postgres SET standard_conforming_strings = off');
crash($node);
is($console->post('run', enqueue => { queue => 'größe-1', body => $body, id => $id })->{json}[0]{enqueue},
	$id, 'the first call after a crash works');
my ($listed) = @{ $console->get('/api/messages', queue => 'größe-1', id => $id)->{json}{messages} };
is($listed->{body}, $body, 'a listed body keeps its digits, quotes and backslashes');
is($console->get('/api/message', queue => 'größe-1', msg_no => $listed->{msg_no})->{json}[0]{body},
	$body, 'as does a viewed one');
like($console->post('run', dequeue => { queue => 'größe-1' })->{content},
	qr/"msg_id":"$id".*678900,/, 'and a dequeued one');
is($console->get('/api/messages', queue => $_)->{status}, 404, "there is no queue $_") for 'absent', 'a"b%s';
is($console->get('/api/messages')->{status}, 400, 'the queue must be named');
is($console->get('/api/messages', queue => 'long', id => 'x')->{status}, 400, 'an id is a number');

# Returns the ids that a search finds, and the most messages that one request has read.
sub search
{
	my (%filter) = @_;
	my ($after, $most, @ids) = ('', 0);
	while (defined $after)
	{
		my $page = $console->get('/api/messages', queue => 'long', after => $after, %filter)->{json};
		push @ids, map { $_->{msg_id} } @{ $page->{messages} };
		$most  = $page->{searched} if $page->{searched} > $most;
		$after = $page->{after};
	}
	return ("@ids", $most);
}
enqueue_ids($node, 'long', 1, 50);
is((search())[0], "@{[ 1 .. 50 ]}", 'pages show each message once');
enqueue_ids($node, 'long', 51, 45_000);
is($console->get('/api/messages', queue => 'long')->{json}{searched}, 26, 'a page reads little of a long queue');
is_deeply([ search(text => '999') ], [ "@{[ grep { /999/ } 1 .. 45_000 ]}", 20_000 ],
	'a search finds every match');
is_deeply([ search(text => '44999') ], [ 44_999, 20_000 ], 'a stretch at a time');
is_deeply([ search(text => '44999', stretch => $_->[0]) ], [ 44_999, $_->[1] ], "of $_->[1], for $_->[0]")
  for [ 7000, 7000 ], [ 10**9, 20_000 ];

wait_for(sub { join ' ', @{ $console->get('/api/history', queue => 'long')->{json}[-1] }[ 1 .. 5 ] },
	'45000 0 0 45000 0', 'the history follows the queue');

sql(q{SELECT dbqueue.pause('move')});
$console->post('run', create_subscription => { name => 'audit', queue => 'in' });
enqueue_ids($node, 'in', 1, 3);
wait_for(sub { $console->get('/metrics')->{content} },
	qr/^dbqueue_service_oldest_age_seconds\{service="audit",kind="subscription"\} [1-9]/m, "a subscription's backlog ages");
my $metrics = $console->get('/metrics')->{content};
like($metrics, qr/^\Q$_\E$/m, $_)
  for 'dbqueue_up 1', '# TYPE dbqueue_queue_enqueued_total counter',
  'dbqueue_queue_ready_messages{queue="long"} 45000',
  'dbqueue_service_backlog_messages{service="move",kind="transfer"} 3',
  'dbqueue_service_backlog_messages{service="audit",kind="subscription"} 3',
  'dbqueue_service_state{service="move",kind="transfer",state="paused"} 1',
  'dbqueue_health_problems{severity="error"} 0';
is_deeply([ grep { !/^(# (HELP|TYPE) \w+ .+|\w+(\{(\w+="[^"]*",?)+\})? [\d.]+)$/ } split /\n/, $metrics ],
	[], 'every line is in the format');

sql(<<~'SQL');
	SELECT dbqueue.receive('long', id => 44998, lease => '1 h');
	SELECT dbqueue.nack('long', receipt, delay => '1 h') FROM dbqueue.receive('long', id => 44999);
	SQL
my $far  = sql('SELECT msg_no FROM dbq.long WHERE msg_id = 44998');
my $tail = $console->get('/api/messages', queue => 'long', after => $far - 1)->{json}{messages};
is("@{[ map { $_->{state} } @$tail ]}", 'leased delayed ready', 'messages have their states, however far back');
is($console->get('/api/message', queue => 'long', msg_no => $far)->{json}[0]{state}, 'leased', 'also singly');

$node->stop;
is($console->get('/api/state')->{status}, 503, 'the database is reported to be down');
is(refusal(purge => { queue => 'long' }), '08006', 'to a form too');
like($console->get('/metrics')->{content}, qr/^dbqueue_up 0$/m, 'and to a scraper');
$node->start;
is($console->get('/api/state')->{status}, 200, 'until it is back');

ok($console->stop, 'the console ends cleanly');
done_testing();
