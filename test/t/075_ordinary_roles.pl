# Databases as teams have them: an owner who is no superuser, and changed default privileges.
use strict;
use warnings FATAL => 'all';

use DBQueue::Command qw(connect_to run_program);
use DBQueue::Session;
use DBQueue::Test qw(new_node wait_for_ids);
use Test::More;

my $node = new_node('main', preload => 1);
connect_to($node);
$node->safe_psql('postgres', 'CREATE ROLE owner LOGIN; CREATE ROLE web LOGIN; CREATE ROLE heir LOGIN');

sub as_role
{
	my ($role, $database, $sql)   = @_;
	my (undef, $rows,     $error) = $node->psql($database, $sql, $role ? (extra_params => [ '--username', $role ]) : ());
	return $error =~ /ERROR: +(.*)/ ? "ERROR: $1" : $rows;
}

sub new_database
{
	my ($name, $before) = @_;
	$node->safe_psql('postgres', "CREATE DATABASE $name OWNER owner");
	return $node->safe_psql($name, ($before // '') . ';CREATE EXTENSION dbqueue; GRANT CREATE ON SCHEMA dbq TO owner');
}

sub dump_of
{
	my (@options) = @_;
	my ($status, $dump, $error) = run_program([ 'pg_dump', @options ]);
	is($error, '', "pg_dump @options");
	return $dump;
}

# A value of NULL means the default, which is the same.
my $rights = <<~'SQL';
	SELECT name, grantee::regrole, privilege_type FROM (
		SELECT oid::regprocedure::text, coalesce(proacl, acldefault('f', proowner))
		FROM pg_proc WHERE pronamespace = 'dbqueue'::regnamespace
		UNION ALL
		SELECT oid::regclass::text, coalesce(relacl, acldefault('r', relowner))
		FROM pg_class WHERE relnamespace = 'dbqueue'::regnamespace
		UNION ALL
		SELECT oid::regtype::text, coalesce(typacl, acldefault('T', typowner))
		FROM pg_type WHERE typnamespace = 'dbqueue'::regnamespace
		UNION ALL
		SELECT nspname, nspacl FROM pg_namespace WHERE nspname ~ '^dbq') o (name, grants), aclexplode(grants)
	ORDER BY 1, 2, 3
	SQL
new_database('plain');
new_database('open', join ';',
	map { "ALTER DEFAULT PRIVILEGES GRANT ALL ON $_ TO web WITH GRANT OPTION" } qw(TABLES FUNCTIONS SCHEMAS TYPES));
new_database('shut', join ';', map { "ALTER DEFAULT PRIVILEGES REVOKE ALL ON $_ FROM PUBLIC" } qw(FUNCTIONS TYPES));
ok(as_role(undef, $_, $rights) eq as_role(undef, 'plain', $rights), "default privileges change nothing: $_")
  for qw(open shut);

my $unrelated = <<~'SQL';
	CREATE TABLE mine (id int PRIMARY KEY);
	CREATE TRIGGER quiet BEFORE UPDATE ON mine FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
	ALTER TABLE mine ADD note text NOT NULL DEFAULT '';
	DROP TABLE mine;
	SQL
as_role(undef, 'shut',
	'REVOKE ALL ON SCHEMA dbqueue, dbq, dbq_type FROM PUBLIC; REVOKE ALL ON ALL FUNCTIONS IN SCHEMA dbqueue FROM PUBLIC');
is(as_role('owner', 'shut', $unrelated), '', 'a role with no right to dbqueue can alter its own tables');

as_role(undef, 'plain', 'GRANT INSERT, TRIGGER ON dbqueue._service TO web; GRANT UPDATE (name) ON dbqueue._qtm TO web');
my ($remedy) = as_role('web', 'plain', 'SELECT problem, remedy FROM dbqueue.health') =~ /^web may write.*\|Run (.*)\.$/;
ok($remedy, 'health names a right to write our tables');
is(as_role(undef, 'plain', "$remedy; TABLE dbqueue.health"), '', 'and its remedy works');

as_role(undef, 'open', 'GRANT CREATE ON SCHEMA dbqueue TO web; GRANT CREATE ON SCHEMA public TO web');
my $action = q{_do_rise(caller regrole, request jsonb) RETURNS jsonb RETURN to_jsonb(current_user)};
like(as_role('web', 'open', $_), qr/only a superuser can own/, "refused: $_")
  for "CREATE FUNCTION dbqueue.$action", 'CREATE DOMAIN dbqueue._take_turn AS text',
  "BEGIN; CREATE FUNCTION public.$action; ALTER FUNCTION public._do_rise SET SCHEMA dbqueue";
as_role(undef, 'open', <<~"SQL");
	ALTER EVENT TRIGGER dbqueue_ddl_guard DISABLE;
	SET ROLE web;
	CREATE FUNCTION dbqueue.$action;
	RESET ROLE;
	ALTER EVENT TRIGGER dbqueue_ddl_guard ENABLE ALWAYS;
	SQL
like(
	as_role('web', 'open', q{SELECT dbqueue._elevate('rise', '{}')}),
	qr/not part of the extension/,
	'a function that was there before does not run as a superuser');
($remedy) = as_role('web', 'open', 'SELECT problem, remedy FROM dbqueue.health') =~ /_do_rise.*belongs to web.*\|Run (.*)\.$/;
$node->safe_psql('postgres', 'CREATE DATABASE intruded');
unlike(as_role(undef, 'intruded', dump_of('open')), qr/ERROR/, 'a dump with it restores');
like(as_role('web', 'intruded', 'TABLE dbqueue.health'), qr/belongs to web/, 'and does not give it to a superuser');
is(as_role(undef, 'open', "$remedy; TABLE dbqueue.health"), '', 'health names it, with a remedy');

is(as_role('owner', 'plain', <<~'SQL') =~ tr/|\n//dr, '', "the database's owner makes queues and services");
	SELECT dbqueue.create_message_type('item', 'name text not null, price numeric(8,2)');
	SELECT dbqueue.create_queue('orders', '{item}', 'visible', 'source'), dbqueue.create_queue('dead');
	SELECT dbqueue.create_queue('jobs', '{item}', 'visible', ordering => 'priority', dead_letter => 'dead');
	SELECT dbqueue.create_transfer('ship', 'orders', 'jobs', retention => '1 day'), dbqueue.create_token_group('lead');
	CREATE TABLE sales (id int);
	SELECT dbqueue.create_capture('sales', 'sales', 'dead'), dbqueue.create_domain('shop', 'hq');
	ALTER TABLE dbq.jobs ADD note text, ADD CHECK (price > 100) NOT VALID, ADD UNIQUE (name), REPLICA IDENTITY FULL;
	SELECT FROM dbq.enq_orders('lamp', 1, msg_id => 1);
	SQL
wait_for_ids($node, 'jobs', [1], 'which work', dbname => 'plain');

my $stranger = DBQueue::Session->new($node, dbname => 'plain', user => 'web');
$stranger->query(q{BEGIN; SELECT dbqueue._hold_queue('jobs', 'refer'), dbqueue._hold_message_type('item', 'refer')});
is(as_role('owner', 'plain', q{SET lock_timeout = '5 s'; SELECT dbqueue.add_message_column('item', 'size int')}),
	'', 'a role with no rights cannot keep the owner waiting');
$stranger->quit;

my $dump = dump_of(qw(--username=owner plain));
like(
	(run_program([qw(pg_dump --username=web --schema=dbqueue --extension=dbqueue plain)]))[2],
	qr/permission denied/,
	'no other role can dump our tables');
$node->safe_psql('postgres', 'CREATE DATABASE restored');
unlike(as_role(undef, 'restored', $dump), qr/ERROR/, "the owner's dump restores");
as_role('owner', 'restored', q{SELECT dbq.enq_orders('desk', 2, msg_id => 2)});
wait_for_ids($node, 'jobs', [ 1, 2 ], 'whole, with its cursor', dbname => 'restored');

my $schema = dump_of(qw(--username=owner --schema-only --no-privileges --no-owner --no-comments plain));
new_database('fresh');
as_role(undef, 'fresh', 'GRANT CREATE ON SCHEMA dbq, dbq_type, public TO heir');
unlike(as_role('heir', 'fresh', $schema), qr/ERROR/, 'an ordinary role loads its schema');
is(as_role('heir', 'fresh', q{SELECT FROM dbq.enq_jobs('pen', size => 3); SELECT name, size FROM dbq.deq_jobs()}),
	'pen|3', 'and has working queues');

done_testing();
