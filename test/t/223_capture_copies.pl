# A capture's options and troubles survive a dump; and the ways to miss rows that need other sessions or settings.
use strict;
use warnings FATAL => 'all';

use DBQueue::Database;
use DBQueue::Session;
use DBQueue::Test qw(new_node);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node     = new_node('main', preload => 1, conf => "wal_level = logical\nmax_wal_senders = 4");
my $db       = DBQueue::Database->new($node, 'shop');
my $problems = q{SELECT problem FROM health WHERE entity ~ '^capture'};
my $changes  = q{SELECT string_agg(concat_ws(' ', body ->> 'op', body #> '{new,id}', body ->> 'partition'), ', ')
	FROM dequeue('q', 100)};

sub is_mended
{
	my ($database, $problem, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	$database->await($problems, $problem, "health names $name");
	$database->query($database->query(q{SELECT remedy FROM health WHERE entity ~ '^capture'}));
	return is($database->query($problems), '', 'and its remedy mends that');
}

$db->query(<<~'SQL');
	CREATE FUNCTION is_big(int) RETURNS boolean LANGUAGE sql IMMUTABLE RETURN $1 > 10;
	CREATE DOMAIN flag AS boolean;
	CREATE TABLE sales (gone int, id int PRIMARY KEY, state varchar(9) DEFAULT 'new', is_open flag DEFAULT true)
	PARTITION BY RANGE (id);
	ALTER TABLE sales DROP gone;
	CREATE TABLE low PARTITION OF sales FOR VALUES FROM (0) TO (100);
	SELECT create_queue('q'), define('capture', 'sales', $${"source_table": "sales", "queue": "q",
		"condition": "id BETWEEN 1 AND 999 AND is_big(id) AND state IN ('new', 'a\\b') AND is_open",
		"operations": ["insert", "delete", "truncate"], "skip_unchanged": true, "transaction_header": true}$$);
	SELECT define('capture', 'flag', '{"source_table": "sales", "queue": "q", "condition": "is_open", "operations": ["update"]}');
	ALTER TABLE sales RENAME state TO "Its State";
	CREATE TABLE high (LIKE sales INCLUDING DEFAULTS);
	INSERT INTO high VALUES (100);
	ALTER TABLE sales ATTACH PARTITION high FOR VALUES FROM (100) TO (200);
	SQL

my $copy = $db->restore('copy', undef, '--jobs=2');
is($copy->query('TABLE captures'), $db->query('TABLE captures'), 'a restored capture has the same options');
is( $copy->query(<<~'SQL'), "unchanged\nunchanged", 'which define() takes as they are');
	SELECT define('capture', name, to_jsonb(c) - '{name,enabled,owner,trigger_name}'::text[]) FROM captures c
	SQL

my $export = $db->query('SELECT definitions()');
my $empty  = $db->restore('empty', undef, '--section=pre-data', '--exclude-schema=dbq');
is($empty->query(q{SELECT count(*) FROM captures}), 0, 'a database has the tables, but no capture');
$empty->query("SET timezone = 'Asia/Tokyo'; SET search_path = ''; $export");
is($empty->query('SELECT definitions()'), $export, 'an export makes the same captures there');
unlike($empty->query($export), qr/created|altered/, 'and then changes nothing');

is_mended($copy, qr/^partition public.high was attached/, 'the rows that the original had not sent');
$copy->query('INSERT INTO sales VALUES (1), (11); TRUNCATE high; TRUNCATE sales');
is($copy->query($changes), 'snapshot 100, insert 11, truncate public.high, truncate', 'it works as before');

$copy->query(q{SELECT drop_capture('flag'), resume_capture('sales')});
$db->query(q{SELECT drop_capture('flag'), resume_capture('sales')});

# Logical replication applies rows.
$db->query(q{CREATE PUBLICATION sales FOR TABLE sales; SELECT pg_create_logical_replication_slot('sales', 'pgoutput')});
my $source = $node->connstr('shop') =~ s/'/''/gr;
$copy->query("CREATE SUBSCRIPTION sales CONNECTION '$source' PUBLICATION sales WITH (create_slot = false, copy_data = false)");
is_mended($copy, qr/^it misses the changes to public.sales that are made by subscription "sales"$/, 'a subscription');
$db->query('INSERT INTO sales VALUES (2), (12); TRUNCATE low');
$copy->await('SELECT count(*) FROM dbq.q', 2, 'then its changes are captured');
is($copy->query($changes), 'insert 12, truncate public.low', 'if they meet the condition');
$copy->query('DROP SUBSCRIPTION sales');

$db->query('ALTER DATABASE shop SET session_replication_role = replica');
is_mended($db, qr/made by every session, whose session_replication_role is replica$/, q{a database's setting});
$db->query('ALTER DATABASE shop RESET session_replication_role; ALTER TABLE sales ENABLE TRIGGER _dbq_capture_sales');
$db->query('ALTER SYSTEM SET session_replication_role = replica; SELECT pg_reload_conf()');
is_mended($db, qr/made by every session, whose session_replication_role is replica$/, q{the server's setting});

$db->query(q{ALTER SYSTEM RESET session_replication_role; ALTER SYSTEM SET check_function_bodies = off; SELECT pg_reload_conf();
	SELECT set_config('search_path', '', false); ALTER DATABASE shop SET search_path FROM CURRENT});
is_mended($db, qr/^sessions start with the settings of a restore/, 'sessions that look like a restore');
$db->query('ALTER DATABASE shop RESET search_path');

# A DETACH CONCURRENTLY that does not finish.
my $other = DBQueue::Session->new($node, dbname => 'shop');
$other->query('BEGIN; TABLE sales');
my $detacher = DBQueue::Session->new($node, dbname => 'shop');
$detacher->send_query('ALTER TABLE sales DETACH PARTITION high CONCURRENTLY');
$db->await($problems, qr/^partition public.high is half detached/, 'health names a partition that is half detached');
$db->query('SELECT pg_cancel_backend(' . $detacher->pid . ')');
$detacher->wait_error;
$other->query('COMMIT');
$db->query($db->query(q{SELECT remedy FROM health WHERE entity ~ '^capture'}));
is_mended($db, qr/^partition public.high was detached/, 'its rows, once the remedy has finished that');
$db->query('ALTER TABLE sales DETACH PARTITION low CONCURRENTLY');
is($db->query(q{SELECT count(*) FROM pg_trigger WHERE tgrelid IN ('low'::regclass, 'high'::regclass)}),
	0, 'partitions that are detached concurrently keep no trigger');

$other->query('BEGIN; LOCK sales');
is($db->query("SET lock_timeout = '10 s'; $problems"), '', 'health does not wait for a locked table');
$_->quit for $other, $detacher;

my ($start, $consumer) = slurp_file('docs/backfill.md') =~ /^```sql\n(.*?)^```$/msg;
my $guide = DBQueue::Database->at($node, 'postgres');
$guide->query(<<~"SQL");
	CREATE TABLE products (id bigint PRIMARY KEY, name text);
	CREATE TABLE products_copy (LIKE products INCLUDING ALL);
	INSERT INTO products VALUES (1, 'lamp'), (2, 'radio'), (3, 'desk');
	SELECT create_queue('changes');
	$start
	UPDATE products SET id = 4 WHERE id = 1;
	DELETE FROM products WHERE id = 2;
	$consumer
	SQL
$guide->await('SELECT * FROM products_copy ORDER BY id', "3|desk\n4|lamp", q{the manual's example keeps a copy});
my $smaller = $guide->restore('smaller', $guide->save('--exclude-table=products'));
is($smaller->query('SELECT count(*) FROM products_copy'), 2, 'a dump without the backfilled table restores');

SKIP:
{
	skip 'citext is not installed', 1 if !$db->query(q{SELECT 1 FROM pg_available_extensions WHERE name = 'citext'});
	$db->query(<<~'SQL');
		CREATE EXTENSION citext;
		CREATE TABLE people (id int, name citext);
		SELECT purge('q'), create_capture('people', 'people', 'q'), set_option('capture', 'people', 'condition', $$name = 'ANN'$$);
		ALTER TABLE people ENABLE ALWAYS TRIGGER _dbq_capture_people;
		INSERT INTO people VALUES (1, 'Ann'), (2, 'Bob');
		SQL
	is($db->query($changes), 'insert 1', q{set_option() compares a column by its own type's operators});
}

done_testing();
