# The events of services in trouble, their retention, and their way through a dump. test/sql/events.sql has the acts.
# Group: extra
use strict;
use warnings FATAL => 'all';

use DBQueue::Database;
use DBQueue::Test qw(new_node);
use Test::More;

my $node = new_node('main', preload => 1);
my $db   = DBQueue::Database->new($node, 'shop');

sub troubles
{
	my ($service) = @_;
	return "SELECT string_agg(action, ' ' ORDER BY at) FROM events WHERE entity = 'transfer $service' AND login IS NULL";
}

$db->query(<<~'SQL');
	CREATE ROLE watcher;
	SELECT create_queue('failed'), create_queue('orders', role => 'source', dead_letter => 'failed');
	SELECT create_queue('parts', role => 'source');
	SELECT create_queue(name) FROM unnest('{picky,calm,shaky}'::text[]) name;
	SELECT create_transfer('picky', 'orders', 'picky'), create_transfer('calm', 'orders', 'calm'),
		   create_transfer('shaky', 'parts', 'shaky');
	CREATE INDEX ON dbq.picky ((1 / (msg_id / 10 - 1)));
	SQL

subtest 'into trouble and out of it' => sub {
	$db->enqueue('orders', 9, 11);
	$db->await(troubles('picky'), 'blocked', 'a blocked transfer has an event');
	like($db->query(q{SELECT detail FROM events WHERE action = 'blocked'}), qr/^message \d+: division by zero/, 'with the cause');
	is($db->query(q{SET ROLE watcher; SELECT entity, detail IS NULL FROM events WHERE action = 'blocked'}),
		'transfer picky|t', 'which is only for those who may read the queue');

	$node->restart;
	$db->await(q{SELECT state FROM services WHERE name = 'picky'}, 'blocked', 'it is blocked after a restart too');
	my $skipped = $db->query(q{SELECT skip('picky')});
	$db->await(troubles('picky'), 'blocked blocked', 'the next message that blocks it has one, and the restart none');
	is($db->query(q{SELECT detail FROM events WHERE action = 'skip'}), "message $skipped", 'a skip names its message');

	$db->query(q{SELECT stop_qtm('default'); DROP INDEX dbq.picky_expr_idx});
	$db->await(q{SELECT count(pid) FROM qtms}, 0, 'its QTM stops');
	$db->query(q{SELECT start_qtm('default')});
	$db->await(troubles('picky'), qr/^blocked blocked recovered$/, 'the next process records that it has recovered');
	is($db->query(troubles('calm')), '', 'a service that is well has none');
};

subtest 'a service that flaps' => sub {
	for my $round (1 .. 12)
	{
		$db->query("CREATE INDEX fussy ON dbq.shaky ((1 / (msg_id - $round)))");
		$db->enqueue('parts', $round, $round);
		$db->await(q{SELECT state FROM services WHERE name = 'shaky'}, 'blocked', "round $round blocks it");
		$db->query(q{SELECT set_option('queue', 'shaky', 'capacity', 100); DROP INDEX dbq.fussy; SELECT run_now('shaky')});
		$db->await_ids('shaky', [$round], 'and mends it');
		$db->query(q{SELECT dequeue('shaky')});
	}
	like($db->query(troubles('shaky')), qr/^(?:(?:blocked|retrying|recovered) ){10}flapping$/, 'ten events, and one that says so');

	$db->query(q{UPDATE _event SET at = at - interval '15 min' WHERE entity = 'transfer shaky'});
	$node->restart;
	$db->await(troubles('shaky'), qr/flapping recovered$/, 'a quarter of an hour later comes its present state');
};

subtest 'a window that fails' => sub {
	$db->query(<<~'SQL');
		SELECT create_queue('takings', role => 'source'), create_queue('books');
		CREATE INDEX strict ON dbq.books ((1 / (msg_id - 1)));
		SELECT enqueue('takings', '1', id => 1);
		SELECT create_transfer('nightly', 'takings', 'books', every => '1 year', duration => '1 day');
		SQL
	$db->await(troubles('nightly'), 'blocked', 'has an event');
	$db->query(q{SELECT define('transfer', 'nightly', '{"starts_at": "2999-01-01"}')});
	$db->await(q{SELECT state FROM services WHERE name = 'nightly'}, 'scheduled', 'the window closes');

	# The QTM attends to its services in turn, so it has looked at that one once this has arrived.
	$db->enqueue('orders', 100, 100);
	$db->await(q{SELECT count(*) FROM dbq.calm WHERE msg_id = 100}, 1, 'the QTM goes on');
	is($db->query(troubles('nightly')), 'blocked', 'which is no recovery');
	$db->query(q{DROP INDEX dbq.strict; SELECT run_now('nightly')});
	$db->await(troubles('nightly'), qr/^blocked (?:blocked |retrying )*recovered$/, 'a window that succeeds is');
};

subtest 'a handler that fails every message' => sub {
	my $events = q{SELECT action, detail FROM events WHERE entity = 'handler billing' AND login IS NULL};

	$db->query(<<~'SQL');
		CREATE TABLE rate AS SELECT 0 AS n;
		CREATE FUNCTION bill(m dbqueue.message) RETURNS int LANGUAGE sql AS 'SELECT 1 / n FROM public.rate';
		SELECT define('queue', 'bills', '{"backoff": ["1 day"]}'), create_handler('billing', 'bills', 'bill');
		SQL
	$db->enqueue('bills', 1, 5);
	$db->await($events, qr/\Afailing\|message \d+: division by zero\z/, 'has one event');
	$node->restart;
	$db->query('UPDATE rate SET n = 1');
	$db->enqueue('bills', 6, 6);
	$db->await($events, qr/\Afailing.*\nrecovered\|\z/, 'and another when a call succeeds');
};

subtest 'a poller that cannot take a row' => sub {
	my $events = q{SELECT action, detail FROM events WHERE entity = 'poller sweep' AND login IS NULL};

	$db->query(<<~'SQL');
		CREATE TABLE outbox (id int PRIMARY KEY, n text);
		INSERT INTO outbox VALUES (1, 'many');
		SELECT create_message_type('amount', 'id int, n int'), create_queue('amounts', '{amount}');
		SELECT create_poller('sweep', 'outbox', 'amounts', strategy => 'delete', polling_interval => '50 ms');
		SQL
	$db->await($events, qr/\Aretrying\|.*many.*\z/, 'has one event');
	$db->query(q{UPDATE outbox SET n = '2'});
	$db->await($events, qr/\Aretrying.*\nrecovered\|\z/, 'and another once the row is mended');
};

subtest "a site's events" => sub {
	my $site = DBQueue::Database->new($node, 'site');
	$db->add_server('site', $site);
	$db->implement(q{SELECT create_domain('retail', 'hq'), create_data_source('site'), create_queue('site:till', capacity => 5)});
	$site->query(q{ALTER DATABASE site SET datestyle = German; ALTER DATABASE site SET timezone = 'Asia/Tokyo'; SELECT purge('till')});
	my $portable = q{SET timezone = UTC; SET datestyle = ISO};

	is($db->query("$portable; SELECT * FROM site_events('site')"), $site->query("$portable; SELECT * FROM events ORDER BY at DESC"),
		'the catalog reads them, newest first');
	is( $db->query(q{SELECT e.action, e.detail FROM site_events('site', 1) l, site_events('site', 1, before => l.at) e}),
		'create|capacity 5', 'a page at a time');
	is($db->query(q{SELECT string_agg(action, ' ' ORDER BY at) FROM site_events('hq') WHERE entity = 'queue site:till'}),
		'create implement', 'its own have the definition');

	$db->query('ALTER DATABASE site SET default_transaction_read_only = on');
	is($db->query(q{BEGIN READ ONLY; SELECT action FROM site_events('site', 1); SELECT count(*) FROM browse('site:till');
					SELECT count(*) FROM domain_health('1 min') WHERE data_source = 'site'}),
		"purge\n0\n0", 'read-only sessions will do for looking at a site');
	like($db->messages(q{SET ROLE watcher; SELECT * FROM site_events('site')}), qr/permission denied for server/, 'it takes a way to the site');
	like($db->messages(q{SELECT * FROM site_events('nowhere')}), qr/data source "nowhere" does not exist/, 'which must exist');
};

subtest 'a dump' => sub {
	my $now = $db->query('SELECT max(at) FROM events');

	# The copy's services may have trouble of their own until their queues are whole.
	my $all  = "SELECT * FROM events WHERE at <= '$now' OR login IS NOT NULL";
	my $copy = $db->restore('copy');

	is($copy->query($all), $db->query($all), 'the events are restored, and the restore counts as no act');
	$copy->drop;
};

subtest 'retention' => sub {
	$db->query(q{UPDATE _event SET at = at - interval '31 days' WHERE entity <> 'transfer picky'});
	is($db->query('SELECT DISTINCT entity FROM events'), 'transfer picky', 'the view has thirty days');
	$node->append_conf('postgresql.conf', "dbqueue.event_retention = '1h'");
	$db->query(q{UPDATE _event SET at = at - interval '2 h' WHERE action <> 'skip'});
	$node->restart;
	$db->await('SELECT action FROM _event', 'skip', 'the keeper removes what is past the setting');
};

done_testing();
