# rewind_to for transfers and publishers, and rewind_listener.
use strict;
use warnings FATAL => 'all';

use DBQueue::Client;
use DBQueue::Database;
use DBQueue::Session;
use DBQueue::Sites qw(reach);
use DBQueue::Subscriber;
use DBQueue::Test qw(new_node wait_for wait_for_ids);
use Test::More;

my $node      = new_node('main', preload => 1);
my $admin     = DBQueue::Session->new($node);
my $far       = DBQueue::Database->new($node, 'far');
my $directory = PostgreSQL::Test::Utils::tempdir_short();

sub becomes
{
	my ($sql, @rest) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return wait_for(sub { $admin->query($sql) }, @rest);
}

# One at a time, so that each has a time of its own.
sub put
{
	my ($queue, @ids) = @_;
	return $admin->query(join '', map { "SELECT enqueue('$queue', '0', id => $_);" } @ids);
}

sub number
{
	my ($queue, $id) = @_;
	return $admin->query("SELECT msg_no FROM dbq.$queue WHERE msg_id = $id");
}

# Returns the id of the message that it has gone back to.
sub rewind_to
{
	my ($service, $queue, $id) = @_;
	my $number = $admin->query("SELECT rewind_to('$service', msg_time) FROM dbq.$queue WHERE msg_id = $id");
	return length $number ? $admin->query("SELECT msg_id FROM dbq.$queue WHERE msg_no = $number") : 'none';
}

$far->query(q{SELECT create_domain('far', 'site'), create_queue('copies')});
reach($node, 'site', $node, dbname => 'far');
$admin->query(<<~"SQL");
	SET search_path = dbqueue;
	SELECT create_queue('log', role => 'source'), create_queue('copies');
	SELECT create_transfer('near', 'log', 'copies', retention => '1 h'), create_transfer('far', 'log', 'far:site:copies');
	SELECT create_publisher('plain', 'log', 'ipc://$directory/plain');
	SQL
put('log', 1 .. 4);
becomes('SELECT sum(backlog) FROM services', 0, 'every service has sent four messages');

is(rewind_to('near', 'log', 3), 3, 'rewind_to returns the number of the first message of that time');
wait_for_ids($node, 'copies', [ 1 .. 4, 3, 4 ], 'a local transfer sends again from there');
is(rewind_to('far', 'log', 2), 2, 'the same for a remote transfer');
$far->await_ids('copies', [ 1 .. 4, 2 .. 4 ], 'whose target takes them again');

# A PUB socket drops what it sends before the subscriber is there.
my $subscriber = DBQueue::Subscriber->new("ipc://$directory/plain");
my $heard      = sub { join ' ', map { $_->{message}{msg_id} } $subscriber->frames };
wait_for(sub { rewind_to('plain', 'log', 4); $heard->() }, qr/4/, 'a subscriber is there');
becomes('SELECT sum(backlog) FROM services', 0, 'and the publisher is at rest');
is(rewind_to('plain', 'log', 2), 2, 'a plain publisher goes back');
wait_for($heard, qr/\A(4 )+2 3 4\z/, 'and sends those frames again');
$subscriber->quit;

$admin->query(q{SELECT pause('near')});
put('log', 5, 6);
rewind_to('near', 'log', 6);
$admin->query(q{SELECT resume('near')});
wait_for_ids($node, 'copies', [ 1 .. 4, 3 .. 6 ], 'rewind_to never moves forward');
$admin->query(q{SELECT create_cron('tick', 'copies', '0 0 1 1 *')});
like($admin->query_error(q{SELECT rewind_to('tick', now())}), qr/42809/, 'a service without a cursor is refused');

$admin->query(<<~"SQL");
	SELECT create_queue('news', role => 'source');
	SELECT create_publisher('feed', 'news', 'ipc://$directory/feed', true);
	SQL
my %listener = map {
	$_ => DBQueue::Client->new("ipc://$directory/feed", listener => $_, secret => $admin->query("SELECT add_listener('feed', '$_')"))
} qw(slow fast);
my ($slow, $fast) = @listener{qw(slow fast)};

sub ids
{
	my ($reply) = @_;
	return $reply->{error}{message} // join ' ', map { $_->{msg_id} } @{ $reply->{messages} };
}

sub fetched
{
	return join '|', map { ids($_->ask(op => 'fetch')) } $slow, $fast;
}

put('news', 1 .. 6);
is(fetched(), '1 2 3 4 5 6|1 2 3 4 5 6', 'two listeners fetch');
$slow->ask(op => 'confirm', upto => 1);
$fast->ask(op => 'confirm', upto => 6);
wait_for_ids($node, 'news', [ 2 .. 6 ], 'the source is trimmed behind the slower');
is(rewind_to('feed', 'news', 4), 4, "rewind_to reaches a message that is ahead of the publisher's cursor");
is(fetched(), '2 3 4 5 6|4 5 6', 'the listener that was beyond it goes back, and the other stays');

$admin->query(q{SELECT set_option('publisher', 'feed', 'retention', '1 h')});
wait_for(\&fetched, '2 3 4 5 6|4 5 6', 'messages are now retained');
$_->ask(op => 'confirm', upto => 6) for $slow, $fast;
becomes(q{SELECT backlog FROM services WHERE name = 'feed'}, 0, 'both have confirmed everything');
is(rewind_to('feed', 'news', 5), 5,         'rewind_to behind both');
is(fetched(),                    '5 6|5 6', 'takes both back');
$_->ask(op => 'confirm', upto => 6) for $slow, $fast;
becomes(q{SELECT backlog FROM services WHERE name = 'feed'}, 0, 'and they catch up');

my $third = number('news', 3);
$fast->send_request(op => 'fetch', wait_ms => 60_000);
$admin->query("SELECT rewind_listener('feed', 'fast', $third)");
is(ids($fast->reply), '3 4 5 6',  'rewind_listener answers a fetch that was waiting');
is(fetched(),         '|3 4 5 6', 'only that listener gets messages again');
$fast->ask(op => 'confirm', upto => 6);
$admin->query("SELECT rewind_listener('feed', 'fast', $third)");
$fast->ask(op => 'confirm', upto => 6);
is(fetched(), '|3 4 5 6', 'a late confirmation does not undo it');
is($admin->query('SELECT listener, backlog FROM listeners ORDER BY 1'), "fast|4\nslow|0", 'the view shows both places');

$admin->query(q{SELECT set_option('publisher', 'feed', 'retention', '0')});
wait_for_ids($node, 'news', [ 3 .. 6 ], 'without retention, trimming still waits for that listener');
$admin->query(q{SELECT rewind_listener('feed', 'slow', 0)});
is(fetched(), '3 4 5 6|3 4 5 6', 'message 0 stands for the oldest');

for my $case (
	[ q{'feed', 'fast', -1},        '22023' ],
	[ q{'feed', 'fast', NULL},      '22023' ],
	[ "'feed', 'fast', $third + 1", '22023' ],
	[ q{'feed', 'nobody', 0},       '42704' ],
	[ q{'nothing', 'fast', 0},      '42704' ],
	[ q{'feed', NULL, 0},           '(22004|42602)' ],
	[ q{'plain', 'fast', 0},        '42809' ],
	[ q{'near', 'fast', 0},         '42809' ])
{
	like($admin->query_error("SELECT rewind_listener($case->[0])"), qr/^ERROR:  $case->[1]/, "refused: $case->[0]");
}

$admin->query('CREATE ROLE team; GRANT SELECT ON dbq.news TO team');
my @calls = (q{rewind_listener('feed', 'fast', 0)}, q{rewind_to('feed', '-infinity')});
my $as_team = sub { $admin->query_error("SET ROLE team; SELECT $_[0]; RESET ROLE") };
like($as_team->($_), qr/42501/, "a reader of the queue may not call $_") for @calls;
$admin->query('ALTER TABLE dbq.news OWNER TO team');
is($as_team->($_), '', "its owner may call $_") for @calls;
$admin->query('REVOKE EXECUTE ON FUNCTION rewind FROM PUBLIC');
like($as_team->($_), qr/42501/, "but without EXECUTE on rewind, not $_") for @calls;

is(fetched(), '3 4 5 6|3 4 5 6', 'none of that has moved a listener forward');
$_->ask(op => 'confirm', upto => 6) for $slow, $fast;
becomes('SELECT count(*) FROM dbq.news', 0, 'and the source is empty once both have confirmed');

$admin->quit;
done_testing();
