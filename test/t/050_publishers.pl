# Plain publishers, as nngcat sees them.
use strict;
use warnings FATAL => 'all';

use DBQueue::Session;
use DBQueue::Subscriber;
use DBQueue::Test qw(enqueue_ids new_node wait_for wait_for_ids wait_for_query);
use IO::Socket::INET;
use IO::Socket::UNIX;
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use Test::More;

my $node      = new_node('main', preload => 1);
my $session   = DBQueue::Session->new($node);
my $directory = PostgreSQL::Test::Utils::tempdir_short();

sub publish
{
	my ($name, $url, $more) = @_;
	$session->query("SELECT dbqueue.create_queue('$name', role => 'source');"
		  . "SELECT dbqueue.create_publisher('$name', '$name', '$url'"
		  . ($more // '')
		  . ')');
	return;
}

# A PUB socket drops what it sends before the subscriber is there, so this sends until it is heard.
sub hears
{
	my ($subscriber, $queue, $name) = @_;
	my $heard = sub {
		scalar grep { $_->{topic} eq "$queue:ping" } $subscriber->frames;
	};
	my $before = $heard->();

	return wait_for(
		sub {
			$node->safe_psql('postgres',
				"SELECT dbqueue.enqueue('$queue', '0', subject => 'ping')");
			return $heard->() > $before;
		},
		1,
		$name);
}

sub frames_with_ids
{
	my ($subscriber, $ids, $name) = @_;
	my @frames;

	wait_for(
		sub {
			@frames = grep { $_->{topic} !~ /:ping$/ && $_->{message}{msg_id} >= $ids->[0] }
			  $subscriber->frames;
			return join ' ', map { $_->{message}{msg_id} } @frames;
		},
		"@$ids",
		$name);
	return @frames;
}

sub complains
{
	my ($service, $reason, $name) = @_;
	return wait_for_query(
		$node,
		"SELECT state, last_error FROM dbqueue.services WHERE name = '$service'",
		qr/^(?:retrying|blocked)\|.*$reason/si, $name);
}

my $url = "ipc://$directory/shared";
publish('orders', $url);
my $subscriber = DBQueue::Subscriber->new($url);
hears($subscriber, 'orders', 'a subscriber connects');

$session->query(<<~'SQL');
	BEGIN; SELECT dbqueue.enqueue('orders', '0', id => 1); ROLLBACK;
	SELECT dbqueue.enqueue('orders', '{"name": "Zoë\n", "n": [1, null]}', subject => 'eu.new',
		id => 1, priority => 4, headers => '{"trace": "x"}');
	SELECT dbqueue.enqueue('orders', 'null', id => 2);
	SQL
my ($full, $bare) = frames_with_ids($subscriber, [ 1, 2 ], 'committed messages arrive');
is("$full->{topic} $bare->{topic}", 'orders:eu.new orders:', 'a frame starts with queue:subject');
is( join(' ', sort keys %{ $bare->{message} }),
	$session->query(<<~'SQL') . ' seq', 'its keys are those of dbqueue.message, and seq');
	SELECT string_agg(attname, ' ' ORDER BY attname) FROM pg_attribute
	WHERE attrelid = 'dbqueue.message'::regclass
	SQL
is_deeply(
	[ @{ $full->{message} }{qw(body msg_type msg_subject msg_priority msg_headers)} ],
	[ { name => "Zo\x{eb}\n", n => [ 1, undef ] }, 'json', 'eu.new', 4, { trace => 'x' } ],
	'body and header arrive as UTF-8 JSON');

enqueue_ids($node, 'orders', 3, 50);
my @seq = map { $_->{message}{seq} } frames_with_ids($subscriber, [ 1 .. 50 ], 'in order');
is("@seq", join(' ', $seq[0] .. $seq[0] + 49), 'seq has no gaps');
wait_for_ids($node, 'orders', [], 'what was sent leaves the source');

publish('filtered', $url, q{, subject => 'ping'});
hears($subscriber, 'filtered', 'a second publisher shares the url');
enqueue_ids($node, 'filtered', 51, 55);
hears($subscriber, 'filtered', 'it goes on after messages that its filter leaves out');
wait_for_ids($node, 'filtered', [], 'it has passed them');
$session->query(q{SELECT dbqueue.enqueue('filtered', '0', subject => 'ping', id => -1)});
wait_for(sub { ($subscriber->frames)[-1]{message}{msg_id} }, -1, 'and sends the next');
@seq = map { $_->{message}{seq} } grep { $_->{topic} =~ /^filtered:/ } $subscriber->frames;
is("@seq", join(' ', $seq[0] .. $seq[-1]), 'with a seq of its own, which skips nothing for them');
is((grep { $_->{topic} eq 'filtered:' } $subscriber->frames), 0, 'they were not sent');

$session->query(q{SELECT dbqueue.drop_service('filtered', force => true)});
hears($subscriber, 'orders', 'the url outlasts one of its publishers');

my $occupant = IO::Socket::INET->new(LocalAddr => '127.0.0.1', Listen => 1) or die "listen: $!";
my $tcp      = 'tcp://127.0.0.1:' . $occupant->sockport;
publish('crowded', $tcp);
enqueue_ids($node, 'crowded', 1, 1);
complains('crowded', 'in use', 'a port that is in use shows in the status');
wait_for_ids($node, 'crowded', [1], 'the message is kept meanwhile');
hears($subscriber, 'orders', 'and other publishers go on');
close $occupant;
my $second = DBQueue::Subscriber->new($tcp);
hears($second, 'crowded', 'it starts once the port is free');
$second->quit;

append_to_file("$directory/file", 'precious');
publish('clumsy', "ipc://$directory/file");
complains('clumsy', 'socket', 'an ipc path that is a file shows in the status');
is(slurp_file("$directory/file"), 'precious', 'and the file is left alone');

$occupant = IO::Socket::UNIX->new(Local => "$directory/live", Listen => 5) or die "listen: $!";
my $inode = (stat "$directory/live")[1];
publish('rival', "ipc://$directory/live");
complains('rival', 'in use', 'so does a socket on which someone listens');
is((stat "$directory/live")[1], $inode, 'which is left alone too');
close $occupant;
$second = DBQueue::Subscriber->new("ipc://$directory/live");
hears($second, 'rival', 'once it is stale, it is replaced');
$second->quit;

$session->query('SELECT pg_terminate_backend(pid, 60000) FROM dbqueue.qtms');
hears($subscriber, 'orders', 'publishing goes on after the QTM was terminated');
$session->quit;
$node->stop;
ok(!-e "$directory/shared", 'a fast shutdown removes the socket');
$subscriber->quit;

done_testing();
