# What health remembers of a trouble that is over, and what it forgets.
use strict;
use warnings FATAL => 'all';

use DBQueue::Database;
use DBQueue::Test qw(crash new_node);
use Test::More;

my $node    = new_node('main', preload => 1, conf => 'dbqueue.health_max_age = 0');
my $db      = DBQueue::Database->new($node, 'shop');
my $sockets = PostgreSQL::Test::Utils::tempdir_short();
my $health  = 'SELECT entity, problem FROM health';

$db->query(<<~'SQL');
	CREATE FUNCTION work(m dbqueue.message) RETURNS int RETURN 1 / (m.msg_attempts - 1);
	SELECT define('queue', 'jobs', '{"backoff": ["1 day"]}'), create_handler('work', 'jobs', 'work');
	SELECT create_domain('retail', 'hq'), enqueue('jobs', '0', id => 1);
	SQL
my $times  = q{SELECT last_error, last_error_at <= clock_timestamp(), recovered_at >= last_error_at FROM services};
my $status = q{SELECT problem FROM domain_status() WHERE entity = 'work'};
$db->await($times, 'message 1: division by zero|t|', "a handler's error has a time");
like($db->query($status), qr/division by zero/, 'and is an error of the domain');
$db->await(q{SELECT reschedule('jobs', 1, now())}, 1, 'its message is tried again');
$db->await($times, 'message 1: division by zero|t|t', 'after a success it is history');
is($db->query("$status; $health"), '', 'and no problem');
$db->query(q{SELECT enqueue('jobs', '0')});
$db->await($times, 'message 2: division by zero|t|', 'until the next failure');
$db->query(q{SELECT drop_queue('jobs', force => true)});

# The first message is older than the window, but reaches the scheduled transfer only after that has closed.
$db->query(<<~'SQL');
	SELECT create_queue('till', role => 'source'), create_queue('orders', role => 'source');
	SELECT define('queue', 'archive', '{"alert_after": "1 day", "capacity": 2}');
	SELECT create_transfer('late', 'till', 'orders'), pause('late'), enqueue('till', '0', id => 2);
	SELECT create_transfer('nightly', 'orders', 'archive', every => '1 day', duration => '12 h');
	SELECT enqueue('orders', '0', id => 1);
	SQL
my $nightly = q{SELECT state, backlog, last_error, last_error_at IS NOT NULL FROM services WHERE name = 'nightly'};
my $shorten = q{SELECT set_option('transfer', 'nightly', 'duration', '100 ms')};
$db->await_ids('archive', [1], 'a window sends its backlog');
$db->query($shorten);
$db->await($nightly, 'scheduled|0||f', 'and closes');
$db->query(q{SELECT resume('late'), enqueue('orders', '0', id => 3)});
$db->await($nightly, 'scheduled|2||f', 'messages wait for the next one');
$db->await($health,  '',               'which is no problem, however old they are');

$db->query(q{SELECT define('transfer', 'nightly', jsonb_build_object('starts_at', now(), 'duration', '12 h'))});
$db->await($nightly, 'retrying|1|queue "archive" is full|t', 'the next window is in trouble');
$db->query($shorten);
$db->await($nightly, 'scheduled|1|queue "archive" is full|t', 'and its error outlasts it');

$db->query(<<~"SQL");
	SELECT create_queue('news', role => 'source');
	SELECT create_publisher('feed', 'news', 'ipc://$sockets/feed', true, time_limit => '1 ms'), add_listener('feed', 'billing');
	SELECT enqueue('news', '0') FROM generate_series(1, 3);
	SQL
my $missed = q{SELECT problem FROM health WHERE entity = 'publisher feed' AND problem ~ 'time_limit'};
my $three  = 'listener "billing" has missed 3 messages from 1 to 3, which ran past time_limit';
$db->await($missed,                          $three, 'a listener misses messages');
$db->await('SELECT count(*) FROM dbq.news', 0,      'which leave the source');
is($db->restore('copy')->query($missed), $three, 'a dump keeps the row');
$db->query('CHECKPOINT');
crash($node);
is($db->query($missed), $three, 'and so does a crash');
like($db->query("$health WHERE entity = 'transfer nightly'"), qr/its last window closed at .* 1 message unsent\z/,
	'which loses only the cause of a failed window');

is($db->query(qq{SELECT resume('feed'); $missed}), '', 'resume clears it');
$db->query(q{SELECT enqueue('news', '0')});
$db->await($missed, qr/has missed 1 message from (\d+) to \1,/, 'and the count starts again');
$db->query(q{SELECT drop_listener('feed', 'billing')});
like($db->query($missed), qr/has missed messages from/, 'dropping the listener does not');
$db->query(q{SELECT resume('feed'), enqueue('news', '0')});
$db->await($missed, qr/^it had no listener for messages/, 'what no listener was there for is lost too');

$db->query(q{SELECT drop_service('feed'), purge('archive'), run_now('nightly')});
$db->query(q{SELECT enqueue('archive', '0', ttl => '1 ms')});
$db->await(q{SELECT expired FROM queue_options WHERE name = 'archive'}, 1,  'a message expires');
$db->await($health,                                                      '', 'which is no loss, and all is well');

done_testing();
