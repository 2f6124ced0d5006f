# The catalog makes, changes and drops a site's handlers, crons, subscriptions, captures and pollers.
use strict;
use warnings FATAL => 'all';

use DBQueue::Database;
use DBQueue::Test qw(new_node);
use Test::More;

my $node = new_node('main', preload => 1);
my ($hq, $site) = map { DBQueue::Database->new($node, $_) } qw(hq site);
$hq->add_server('site', $site);
$hq->query(q{ALTER DATABASE site SET search_path = shop; ALTER DATABASE site SET intervalstyle = sql_standard});
$site->query(<<~'SQL');
	CREATE SCHEMA shop;
	CREATE TABLE shop.orders (id integer PRIMARY KEY, note text);
	CREATE TABLE shop."Out box" (id integer, state text DEFAULT 'new');
	CREATE TABLE shop.done (body jsonb);
	CREATE FUNCTION shop.work(m message) RETURNS void LANGUAGE sql AS 'INSERT INTO shop.done VALUES (m.body)';
	CREATE FUNCTION shop.wanted(id integer) RETURNS boolean IMMUTABLE RETURN id > 0;
	SQL

my $definitions = <<~'SQL';
	SELECT define('domain', 'retail', '{"data_source": "hq"}'), define('data_source', 'site');
	SELECT define('queue', 'site:changes', '{"role": "source"}'), define('qtm', 'site:night');
	SELECT define('queue', 'site:jobs', '{"alert_after": "1 h"}');
	SELECT define('capture', 'site:orders', '{"source_table": "orders", "queue": "changes", "key_columns": ["id"],
		"condition": "wanted(id)", "skip_unchanged": true, "transaction_header": false}');
	SELECT define('subscription', 'site:audit', '{"queue": "changes", "retention": "1 day 1 h"}');
	SELECT define('transfer', 'move', '{"source": "site:changes", "target": "site:jobs"}');
	SELECT define('handler', 'site:work', '{"queue": "jobs", "function": "work", "qtm": "night", "timeout": null}');
	SELECT define('poller', 'site:outbox', '{"source_table": "shop.\"Out box\"", "queue": "jobs", "status_column": "state",
		"unread_value": "new", "read_value": "read", "polling_interval": "50 ms", "order_by": ["id"]}');
	SET timezone = 'Asia/Tokyo';
	SELECT define('cron', 'site:tick', '{"queue": "jobs", "cron": "@yearly", "body": {"tick": null}}');
	SQL
is($hq->implement($definitions), <<~'ROWS' =~ s/\n\z//r, 'each kind is made, after its queue and its QTM');
	site join domain retail
	site create queue changes
	site create queue jobs
	site create qtm night
	site create capture orders
	site create subscription audit
	site create transfer move
	site create handler work
	site create poller outbox
	site create cron tick
	ROWS
is($hq->implement($definitions), '', 'and only once');
is($hq->query(q{SELECT * FROM domain_health('3 min')}), '', 'all is well');

$site->query(q{INSERT INTO shop.orders VALUES (-1), (1); UPDATE shop.orders SET id = id;
	INSERT INTO shop."Out box" VALUES (2)});
$site->await('SELECT count(*) FROM shop.done', 2, 'the captured row and the polled one are handled');
is($site->query(q{SELECT msg_headers -> 'key' FROM consume('audit')}), '[1]', 'the subscription reads, and the key is there');
is( $site->query(q{SELECT concat(options ->> 'time_zone', options -> 'body', options ->> 'function', options -> 'timeout')
		FROM service_options WHERE name IN ('tick', 'work') ORDER BY name}),
	qq{Asia/Tokyo{"tick": null}\nshop.worknull},
	"a zone, a body and a null arrive, and a name is found by the site's search_path");
is($hq->query(q{SELECT state FROM domain_status() WHERE kind = 'capture'}), 'implemented', 'the status has the capture');

is( $hq->implement(<<~'SQL'), "site alter capture orders\nsite alter handler work\nsite alter cron tick", 'changes arrive');
	SELECT define('capture', 'site:orders', '{"key_columns": null, "condition": null, "skip_unchanged": false}');
	SELECT pause('work'), set_option('cron', 'tick', 'body', '2');
	SQL
is($site->query(q{SELECT key_columns, condition, skip_unchanged, state FROM captures, services s WHERE s.name = 'work'}),
	'||f|paused', 'as given');

$site->query(q{SELECT drop_capture('orders'), set_option('cron', 'tick', 'body', '3')});
is( $hq->query(q{SELECT entity FROM domain_health('3 min') WHERE problem ~ 'catalog' ORDER BY 1}),
	"capture orders\ncron tick", 'what the site has changed is noticed');
is($hq->implement, "site create capture orders\nsite alter cron tick", 'and put back');

$site->query('ALTER TABLE shop.orders RENAME TO sales');
like($hq->query(q{SELECT remedy FROM domain_health('3 min') WHERE entity = 'capture orders'}),
	qr/^Option source_table cannot change. So undo/, 'a remedy says so if implementing is not enough');
$site->query('ALTER TABLE shop.sales RENAME TO orders');

$site->query(q{ALTER TABLE shop.orders ALTER note TYPE varchar USING 'changed'});
my $missed = q{SELECT count(*) FROM domain_health('3 min') WHERE entity = 'capture orders'};
is($hq->query($missed), 1, 'a capture may have missed rows');
$hq->query(q{SELECT resume_capture('site:orders')});
is($hq->query($missed), 0, 'which is accepted from the catalog');

my $export = $hq->query('SELECT * FROM definitions()');
my $twin   = DBQueue::Database->new($node, 'twin');
$twin->query($export);
is($twin->query('SELECT * FROM definitions()'), $export, 'an export makes the same definitions');

my $listing  = 'SELECT * FROM domain_definitions';
my $restored = $hq->restore('restored');
is($restored->query($listing), $hq->query($listing), "so does a dump, with a cron's body");

like($hq->implement(<<~'SQL'), qr/poller lost: table nowhere of .*\n.*handler idle: function nothing of /, 'a missing object is named');
	SELECT define('poller', 'site:lost', '{"source_table": "nowhere", "queue": "jobs", "strategy": "delete"}');
	SELECT define('handler', 'site:idle', '{"queue": "jobs", "function": "nothing"}');
	SQL
is($hq->implement(q{SELECT drop_service('lost'), drop_service('idle')}), '', 'and such definitions can be dropped');

like($hq->implement(<<~'SQL'), qr/create cron typed: .*classified/, 'a body that does not fit is quoted to the caller');
	SELECT create_message_type('count', 'n integer'), create_queue('site:counts', '{count}');
	SELECT create_cron('site:typed', 'counts', '@yearly', '{"n": "classified"}');
	SQL
like($hq->query(q{SELECT error FROM domain_definitions WHERE name = 'typed'}), qr/\A(?!.*classified).*refuses its body/,
	'but not in a view');
$hq->implement(q{SELECT drop_service('typed')});

# The site's own queue "taken" is not what the catalog defines.
$site->query(q{SELECT create_queue('taken', role => 'source'), create_queue('log', role => 'source'), create_queue('spare')});
$site->query(q{SELECT create_cron('reader', 'spare', '@yearly')});
my $held_back = $hq->implement(<<~'SQL');
	SELECT create_queue('site:taken'), set_option('capture', 'site:orders', 'queue', 'taken');
	SELECT drop_queue('site:changes', force => true);
	SELECT create_queue('site:log', role => 'source'), create_transfer('early', 'site:log', 'site:jobs');
	SELECT create_subscription('reader', 'site:log');
	SQL
like($held_back, qr/alter capture orders: waits for queue "taken"/,  'a capture waits for its queue');
like($held_back, qr/drop queue changes: waits for capture "orders"/, 'and a forced drop for the capture to move');
like($held_back, qr/create transfer early: waits for subscription "reader"/, 'the readers of a source start together');
unlike($hq->implement(q{SELECT drop_service('reader'), drop_service('early')}), qr/reader/, "the site's own service stays");
$site->query(q{SELECT drop_queue('taken')});
is($hq->implement, "site create queue taken\nsite alter capture orders\nsite drop queue changes", 'then the rest is done');

$site->query(q{SELECT enqueue('jobs', '3')});
like(
	$hq->implement(q{SELECT drop_service('work'), drop_service('tick'), drop_service('outbox'), drop_queue('site:jobs')}),
	qr/^site drop handler work: .*has not had all its messages/m,
	'a handler whose queue is to go stays while that has messages');
$hq->query(q{SELECT resume('site:work')});
$site->await('SELECT count(*) FROM dbq.jobs', 0, 'it can be resumed, and works them off');
is($hq->implement, "site drop handler work\nsite drop queue jobs", 'then both go');
is($hq->implement(q{SELECT drop_capture('site:orders')}), 'site drop capture orders', 'a capture is dropped');

# Who may have code run at the site
$hq->query(<<~'SQL');
	CREATE ROLE ann;
	CREATE ROLE boss IN ROLE ann;
	CREATE ROLE agent LOGIN;
	GRANT CREATE ON SCHEMA dbq TO ann;
	GRANT USAGE ON FOREIGN SERVER site TO ann;
	CREATE USER MAPPING FOR ann SERVER site OPTIONS (user 'agent', password_required 'false');
	CREATE USER MAPPING FOR boss SERVER site OPTIONS (user :'USER', password_required 'false');
	SQL
$site->query(<<~'SQL');
	GRANT CREATE ON SCHEMA dbq TO agent;
	GRANT USAGE ON SCHEMA shop TO agent;
	CREATE TABLE shop.mine (id integer);
	ALTER TABLE shop.mine OWNER TO agent;
	SQL

sub implement_as
{
	my ($role, $sql) = @_;
	return $hq->query(<<~"SQL") =~ s/\A\s+//r;
		SET ROLE $role; @{[ $sql ? "SELECT FROM (SELECT $sql) call;" : '' ]}
		SELECT concat_ws(' ', action, kind, entity) || coalesce(': ' || error, '') FROM implement('{site}')
		SQL
}

is(implement_as('ann', q{create_queue('site:anns')}), 'create queue anns', 'an ordinary role has a queue');
$hq->query(<<~'SQL');
	SET ROLE ann;
	SELECT define('handler', 'site:anns', '{"queue": "anns", "function": "shop.work"}');
	SELECT define('capture', 'site:mine', '{"queue": "anns", "source_table": "shop.mine"}');
	SELECT define('capture', 'site:peek', '{"queue": "anns", "source_table": "shop.orders"}');
	SELECT define('poller', 'site:drain', '{"queue": "anns", "source_table": "shop.orders", "strategy": "delete"}');
	SQL
my $left = "skip handler anns\nskip capture mine\nskip capture peek\nskip poller drain";
is(implement_as($_) =~ s/: .*role ann.*//gr, $left, "role $_ leaves them to their owner") for qw(none boss);
is($site->query(q{SELECT name FROM captures UNION ALL SELECT name FROM services}), 'reader', 'so the site has none');
like(
	implement_as('ann'),
	qr/\Acreate handler anns\ncreate capture mine\n.*peek: must be owner of table.*\n.*drain: permission denied/,
	"who has only her mapped user's rights");

$hq->query(<<~'SQL');
	SET ROLE ann;
	SELECT drop_capture('site:peek'), drop_service('drain'), create_queue('site:next');
	SELECT set_option('capture', 'site:mine', 'queue', 'next'), drop_queue('site:anns', force => true);
	SQL
like(implement_as('none'),
	qr/drop queue anns: waits for capture "mine"/, "another's call does not take along a capture that is to move");

$hq->query('DROP OWNED BY ann');
like($hq->implement, qr/skip capture mine: the owner .* is gone/, 'a definition with no owner is left alone');
like($hq->messages('SELECT take_over_domain()'), qr/WARNING: .*\n.*capture "retail:site:mine"/, 'and inheriting it warns');

done_testing();
