# Everything works under a publication of all tables, and a subscriber to it syncs and is held.
# Group: extra
use strict;
use warnings FATAL => 'all';

use DBQueue::Database;
use DBQueue::Shop;
use DBQueue::Test qw(new_node);
use Test::More;

my ($primary, $secondary) = map {
	new_node($_, preload => 1, init => { allows_streaming => 'logical' }, conf => <<~'CONF')
		max_worker_processes = 24
		wal_retrieve_retry_interval = 10ms
		CONF
} qw(primary secondary);
my $shop = DBQueue::Shop->new($primary, 'shop');
my ($original, $far) = map { DBQueue::Database->at($primary, $_) } qw(shop far);

is($original->query(<<~'SQL'), '', 'each of our tables has a replica identity');
	SELECT c.oid::regclass FROM pg_class c
	WHERE c.relkind = 'r' AND c.relnamespace IN ('dbqueue'::regnamespace, 'dbq'::regnamespace)
		AND c.relreplident <> 'f' AND pg_get_replica_identity_index(c.oid) IS NULL
	SQL

$original->query(<<~'SQL' . $shop->sale(1));
	SELECT define('queue', 'once', '{"history": "1 day"}');
	SELECT enqueue_unique('once', 'early', '1', id => 1, within => '1 day'), cancel('once', 1);
	ALTER TABLE booked REPLICA IDENTITY FULL;
	CREATE PUBLICATION everything FOR ALL TABLES;
	SELECT create_domain('retail', 'hq'), set_option('domain', 'retail', 'server', 'head');
	SQL
$far->await_ids('orders', [1], 'messages flow');

my $oid = $original->query('SELECT oid FROM pg_database WHERE datname = current_database()');
$secondary->safe_psql('postgres', "CREATE DATABASE shop OID $oid");
my $replica = DBQueue::Database->at($secondary, 'shop');
$replica->run(qw(pg_restore --schema-only --no-publications), $original->save);
$replica->query(<<~"SQL");
	SELECT create_queue('scratch'), drop_queue('scratch'), implement();
	CREATE SUBSCRIPTION follow CONNECTION '@{[ $primary->connstr ]} dbname=shop' PUBLICATION everything
	SQL
$original->query(q{SELECT implement(), set_option('publisher', 'feed', 'time_limit', '1 ms'::interval)});
$replica->await(q{SELECT count(*) FROM pg_subscription_rel WHERE srsubstate NOT IN ('r', 's')}, 0, 'every table syncs');

$original->query($shop->sale(2));
$original->await('SELECT sum(failed) FROM listeners', 4, "a certified publisher's time limit works");
is($original->messages(<<~'SQL' . $shop->sale(3)), '', 'and so does administration');
	SET client_min_messages = warning;
	BEGIN;
	SELECT rewind('feed', 0), drop_service('feed', force => true), drop_service('near', force => true);
	SELECT create_transfer('near', 'orders', 'plant');
	COMMIT;
	SQL
$far->await_ids('orders', [ 1 .. 3 ], "the original's transfer goes on");
$replica->await_ids('plant', [ 1 .. 3 ], "the replica has the local transfer's messages once");
$replica->await('SELECT count(*) FROM booked', 3, "and the handler's rows");

# A replacement deletes a key's row, and a skipped call rewrites the message.
$original->query("SELECT enqueue_unique('once', 'late', '2', '$_', id => 2)") for qw(skip replace skip);
$original->query(q{SELECT enqueue('once', '3', id => 3); SELECT dequeue('once', id => 3)});
$replica->await(q{SELECT msg_id, outcome FROM history('once')}, "3|done\n1|cancelled", 'and the history');

# After a restart the replica's keeper looks at every queue, and would move the first message too.
$original->query(q{SELECT enqueue('jobs', '{"name": "late"}', ttl => '1 s')});
$primary->wait_for_catchup('follow');
$replica->query('ALTER SUBSCRIPTION follow DISABLE');
$secondary->restart;
$original->query(q{SELECT enqueue('jobs', '{"name": "later"}', ttl => '1.5 s')});
$original->await('SELECT count(*) FROM dbq.dead', 2, 'messages expire');
$replica->query('ALTER SUBSCRIPTION follow ENABLE');
$primary->wait_for_catchup('follow');
is($replica->query('SELECT count(*) FROM dbq.dead'), 2, 'and the replica has each dead letter once');

my $states = 'SELECT DISTINCT state FROM services';
is($replica->query($states), 'held', 'all its services are held, though its database has the same OID');
like($replica->query(q{SELECT remedy FROM health WHERE entity = 'domain retail'}),
	qr/DROP SUBSCRIPTION follow; SELECT dbqueue.take_over_domain/, 'and it counts as a copy');
like($replica->messages("SELECT $_"), qr/is a logical replica\n.*DROP SUBSCRIPTION follow/, "$_ is refused")
  for q{resume('far')}, 'take_over_domain()';

$original->await(q{SELECT sum(backlog) FROM services WHERE kind = 'transfer'}, 0, 'the original has sent everything');
$primary->wait_for_catchup('follow');
$replica->query('DROP SUBSCRIPTION follow');
is($replica->query($states), 'held', 'the end of the subscription starts nothing');
is($original->messages(q{SELECT drop_domain('retail')}), '', 'the original leaves its domain');
$original->drop;

$replica->query(q{SELECT take_over_domain(), resume('far'), resume('near');} . $shop->sale(4));
$far->await_ids('orders', [ 1 .. 4 ], 'the replica takes over from it');
$replica->await_ids('plant', [ 1 .. 4 ], 'here too');
is($replica->query(<<~'SQL'), "1|skipped\n2|skipped", 'and its unique keys hold');
	SELECT * FROM enqueue_unique('once', 'early', '0', within => '1 s');
	SELECT * FROM enqueue_unique('once', 'late', '0');
	SQL

done_testing();
