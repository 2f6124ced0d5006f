# Subscriptions in restored, cloned and replicated databases, and under a change of owner or name.
# Group: extra
use strict;
use warnings FATAL => 'all';

use DBQueue::Database;
use DBQueue::Test qw(new_node);
use Test::More;

my $node = new_node('main', preload => 1, init => { allows_streaming => 'logical' },
	conf => 'wal_retrieve_retry_interval = 10ms');
my $shop = DBQueue::Database->new($node, 'shop');

sub ids
{
	my ($database, $call, $role) = @_;
	return $database->query('SET ROLE ' . ($role // 'team') . "; SELECT msg_id FROM $call") =~ tr/\n/ /r;
}

$shop->query(<<~'SQL');
	CREATE ROLE team; CREATE ROLE alice; CREATE ROLE bob;
	GRANT CREATE ON SCHEMA dbq TO alice, bob;
	SELECT create_queue('log', role => 'source');
	SELECT create_subscription('s', 'log'), create_subscription('other', 'log');
	GRANT SELECT ON dbq.log TO team;
	GRANT USAGE ON SEQUENCE dbq."s$cursor" TO team;
	SQL
$shop->enqueue('log', 1, 4);
is(ids($shop, q{consume('s', 2)}), '1 2', 'the original has read two messages');

my $dump   = $shop->save;
my $script = PostgreSQL::Test::Utils::tempdir() . '/dump.sql';
$shop->run('pg_dump', "--file=$script");
$node->safe_psql('postgres', 'CREATE DATABASE plain');
my @copies = (DBQueue::Database->at($node, 'plain'), $shop->restore('parallel', $dump, '--jobs=3'), $shop->clone('clone'));
$copies[0]->run(qw(psql --no-psqlrc --quiet --set=ON_ERROR_STOP=1), "--file=$script");

# A copy numbers its messages far ahead of the original, whose cursor would jump over all of its own.
for my $copy (@copies)
{
	my $name = $copy->name;
	$copy->enqueue('log', 5, 5);
	my $receipt = $copy->query(q{SELECT receipt FROM peek('s') ORDER BY msg_no DESC LIMIT 1});

	is(ids($copy, q{peek('s')}),                       '3 4 5', "$name: the cursor is where it was");
	is(ids($shop, "peek('s', after => '$receipt')"),   '3 4',   "$name: its receipt passes nothing in the original");
	is($shop->query("SELECT confirm('s', '$receipt')"), 'f',    "$name: and confirms nothing there");
	is($copy->query("SET ROLE team; SELECT confirm('s', '$receipt')"), 't', "$name: the grant on the sequence holds");
	like($copy->messages(q{SET ROLE team; SELECT consume('other')}), qr/permission denied/, "$name: and no other");
	is(ids($copy, q{consume('other')}, 'NONE'), '1 2 3 4 5', "$name: each has its own place");
	$copy->await('SELECT count(*) FROM dbq.log', 0, "$name: the source is trimmed");
	is($copy->query('TABLE health'), '', "$name: all is well");
}

my $empty = $shop->restore('empty', $dump, '--schema-only');
like($empty->messages(q{SELECT consume('s')}), qr/does not exist/, 'a schema-only restore has no subscription');
$empty->query(q{SELECT create_subscription('s', 'log'), enqueue('log', '0', id => 7)});
is(ids($empty, q{consume('s')}), 7, 'one that is made there gets the restored grants');

my $owned = $copies[-1];
my $owner = q{SELECT relowner::regrole FROM pg_class WHERE relname = 's$cursor'};
$owned->query('ALTER TABLE dbq.log OWNER TO alice');
$owned->enqueue('log', 6, 8);
is($owned->query($owner) . ids($owned, q{consume('s', 1)}, 'alice'), 'alice6', "the sequence follows the queue's owner");
$owned->query('REASSIGN OWNED BY alice TO bob');
is($owned->query($owner) . ids($owned, q{consume('s', 1)}, 'bob'), 'bob7', 'also through REASSIGN OWNED');
like($owned->messages(q{SET ROLE alice; SELECT consume('s')}), qr/permission denied/, 'the former owner has no rights');
$owned->query('ALTER TABLE dbq.log RENAME TO journal');
is(ids($owned, q{consume('s')}), 8, 'a subscription follows a renamed queue, and keeps its grants');
$owned->query(q{SELECT consume('other')});
$owned->await('SELECT count(*) FROM dbq.journal', 0, 'which is still trimmed');
is($owned->query('TABLE health'), '', 'and all is well');
$_->drop for @copies, $empty;

# Within one server, the slot must exist before CREATE SUBSCRIPTION.
my $replica = $shop->restore('replica', $dump, '--schema-only');
$shop->query(q{CREATE PUBLICATION everything FOR ALL TABLES; SELECT pg_create_logical_replication_slot('follow', 'pgoutput')});
$replica->query(<<~"SQL");
	CREATE SUBSCRIPTION follow CONNECTION '@{[ $node->connstr ]} dbname=shop' PUBLICATION everything
	WITH (create_slot = false)
	SQL
$replica->await(q{SELECT count(*) FROM pg_subscription_rel WHERE srsubstate <> 'r'}, 0, 'a logical replica syncs');
is(ids($shop, q{consume('s', 1)}), 3, 'the original reads on');
$shop->enqueue('log', 5, 5);
$replica->await_ids('log', [ 1 .. 5 ], 'the replica follows');
is($replica->query('SELECT DISTINCT state FROM services'), 'held', 'its subscriptions are held');
like($replica->messages("SELECT $_"), qr/logical replica/, "$_ is refused")
  for q{consume('s')}, q{peek('s')}, q{confirm('s', '1:1:1')}, q{resume('s')};
$replica->query(q{DROP SUBSCRIPTION follow; SELECT resume('s'), resume('other')});
$replica->enqueue('log', 6, 6);
is(ids($replica, q{consume('s')}), '4 5 6', 'it takes over where the original was');
$replica->query(q{SELECT consume('other')});
$replica->await('SELECT count(*) FROM dbq.log', 0, 'and trims its source');

done_testing();
