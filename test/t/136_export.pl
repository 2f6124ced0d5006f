# An export makes the same entities in an empty database, exports the same text from there, and can be run again.
# Group: extra
use strict;
use warnings FATAL => 'all';

use DBQueue::Database;
use DBQueue::Test           qw(new_node);
use PostgreSQL::Test::Utils qw(append_to_file run_command slurp_file);
use Test::More;

my $node = new_node('main');
$node->safe_psql('postgres', 'CREATE ROLE maker LOGIN; CREATE ROLE reader LOGIN');

# A database with the application's own objects, in which "maker" may make everything.
sub new_database
{
	my ($name) = @_;
	my $db = DBQueue::Database->new($node, $name);
	$db->query(<<~'SQL');
		GRANT CREATE ON SCHEMA dbq, public TO maker;
		GRANT USAGE ON FOREIGN DATA WRAPPER dbqueue TO maker;
		GRANT EXECUTE ON FUNCTION create_qtm, stop_qtm, create_publisher, create_worker_group, add_scheduler TO maker;
		SET ROLE maker;
		CREATE TABLE "Sales" (id int PRIMARY KEY, state text);
		CREATE FUNCTION "Ship it"(m dbqueue.message) RETURNS void LANGUAGE sql AS '';
		SQL
	return $db;
}

sub export
{
	my ($db, $role) = @_;
	my ($text, $errors) =
	  run_command([ 'dbqueue', 'export', '-d', $node->connstr($db->name), '-U', $role // 'maker' ]);
	return wantarray ? ($text, $errors) : $text;
}

# Returns what it printed, and its messages.
sub run_file
{
	my ($db, $text, $role) = @_;
	my $file = PostgreSQL::Test::Utils::tempdir() . '/export.sql';
	append_to_file($file, $text);
	return run_command(
		[ 'psql', '-XAtq1', '-v', 'ON_ERROR_STOP=1', '-f', $file, '-d', $node->connstr($db->name), '-U', $role // 'maker' ]);
}

# What the other views show, which the export does not read in this form.
my $topology = <<~'SQL';
	SELECT name, address, layout, role, message_types, implemented FROM queues ORDER BY address;
	SELECT to_jsonb(o) - 'expired' - 'estimated' FROM queue_options o;
	SELECT * FROM service_options ORDER BY name;
	SELECT name, kind, source, target, qtm FROM services ORDER BY name;
	TABLE message_types; TABLE data_sources; TABLE captures;
	SELECT data_source, kind, name, options FROM domain_definitions WHERE (kind, name) <> ('qtm', 'default');
	SELECT name, tokens FROM token_groups;
	SELECT name, instances, tokens FROM _all_qtms ORDER BY name;
	SELECT publisher, listener FROM listeners ORDER BY 1, 2;
	SELECT worker_group, qtm, weight FROM schedulers ORDER BY 1, 2;
	SELECT srvname, ARRAY(SELECT unnest(srvoptions) ORDER BY 1) FROM pg_foreign_server ORDER BY 1;
	SQL

local $ENV{PGCLIENTENCODING} = 'UTF8';
my $original = new_database('original');
$original->query(<<~'SQL' . slurp_file('test/perl/DBQueue/everything.sql'));
	SET ROLE maker;
	CREATE SERVER away FOREIGN DATA WRAPPER dbqueue OPTIONS (host '/nonexistent', dbname 'it''s');
	CREATE SERVER home FOREIGN DATA WRAPPER dbqueue;
	CREATE USER MAPPING FOR maker SERVER away OPTIONS (user 'courier', password 'classified');
	SQL
my $secret = $original->query(q{SELECT rotate_secret('pool')});

my ($text, $errors) = export($original);
is($errors, '', 'the export has no warning');
unlike($text, qr/classified|\Q$secret\E|dbqueue\._/, 'and holds no secret, and no internal name');

subtest 'it has every kind and every option' => sub {
	my %statements;
	$statements{$1} .= $2 while $text =~ /^SELECT dbqueue\.define\('(\w+)'(.*?)^\}'\);$/msg;
	my @options = split /\n/, $original->query(<<~'SQL');
		SELECT kind, name, dbqueue._written_value(type, to_jsonb(default_value)) #>> '{}' FROM options
		SQL
	my @unused = grep {
		my ($kind, $name, $default) = split /\|/, $_, 3;
		my @values = ($statements{$kind} // '') =~ /^    "$name": (.*?),?$/mg;
		!grep { tr/[]" /{}/dr ne ($default eq '' ? 'null' : $default =~ tr/ //dr) } @values;
	} @options;
	cmp_ok(scalar @options, '>', 70, 'there are options');
	is("@unused", '', 'each is used at a value other than its default');
};

my $copy = new_database('copy');
subtest 'in an empty database' => sub {
	my ($printed, $messages) = run_file($copy, $text);
	unlike($messages, qr/ERROR|WARNING/, 'it runs');
	unlike($printed,  qr/[0-9a-f]{64}/,  'and prints no secret');
	is(export($copy),           $text,                       'that database exports the same text');
	is($copy->query($topology), $original->query($topology), 'and has the same entities');
};

subtest 'a second run' => sub {
	my $acts = 'SELECT count(login) FROM events';
	my $before = $original->query($acts);
	my ($printed, $messages) = run_file($original, $text);
	unlike($messages, qr/ERROR|WARNING/, 'it runs');
	is(join(' ', grep { $_ ne '' && $_ ne 'unchanged' } split /\n/, $printed), '', 'each entity is unchanged');
	is($original->query($acts), $before, 'and there is no event');
};

subtest 'after changes' => sub {
	$copy->query(<<~'SQL');
		SET ROLE maker;
		SELECT define('queue', 'z_last', '{"capacity": 5, "key": "subject", "key_concurrency": 4}'),
			   define('queue', 'boston:inbox', '{"key": null}'), set_option('handler', 'patient', 'timeout', '1 s'::text),
			   define('transfer', 'outward', '{"every": "1 h", "subject": "x"}'), set_option('qtm', 'day', 'instances', 2),
			   drop_scheduler('pool', 'day'), add_scheduler('pool', 'day', 6), drop_listener('feed', 'audit'),
			   drop_capture('watch'), create_queue('extra');
		SQL
	unlike((run_file($copy, $text))[1], qr/ERROR|WARNING/, 'it runs');
	is($copy->query(q{SELECT count(*) FROM queues WHERE name = 'extra'; SELECT drop_queue('extra')}), "1\n", 'drops nothing');
	is(export($copy), $text, 'and undoes the changes');
};

subtest 'whatever the settings' => sub {
	local $ENV{PGOPTIONS} = '-c datestyle=German -c intervalstyle=sql_standard -c timezone=America/Caracas '
	  . '-c quote_all_identifiers=on -c standard_conforming_strings=off -c search_path=dbq -c array_nulls=off';
	is(export($original), $text, 'the text is the same');
	unlike((run_file($copy, $text))[0], qr/altered|created/, 'and is read the same');
};

subtest 'other roles' => sub {
	my ($partial, $warnings) = export($original, 'reader');
	is($partial, $text =~ s/^SELECT dbqueue\.define\('cron'.*?^\}'\);\n//msgr, 'one that may read no queue gets no crons');
	like($warnings, qr/WARNING: +cron "report" is left out/, 'and is warned');

	my ($whole, $notices) = export($original, $original->query('SELECT session_user'));
	is($whole, $text, 'a superuser gets the same text');
	like($notices, qr/handlers, pollers or captures that belong to maker/, 'and hears whose code is in it');
};

subtest 'triggers that a role with no grants has made by hand' => sub {
	$original->query(<<~'SQL');
		GRANT CREATE ON SCHEMA public TO reader;
		SET ROLE reader;
		CREATE TABLE decoy (id int);
		CREATE TRIGGER a AFTER INSERT ON decoy FOR EACH ROW EXECUTE FUNCTION _capture('{"name": "watch", "queue": "orders"}');
		CREATE TRIGGER b AFTER INSERT ON decoy FOR EACH ROW EXECUTE FUNCTION _capture('{"name": "no name", "queue": "none"}');
		SQL
	my ($same, $warnings) = export($original);
	is($same, $text, 'neither break the export nor get into it');
	like($warnings, qr/WARNING: +capture "watch" of table public.decoy is left out/, 'which warns of them');
	$original->query('DROP TABLE decoy');
	is($original->query(q{SELECT detail FROM events WHERE entity = 'capture watch' AND action = 'drop'}),
		'from table public.decoy', "and their drop cannot be taken for the real capture's");
};

subtest 'a database of another encoding' => sub {
	delete local $ENV{PGCLIENTENCODING};
	$node->safe_psql('postgres', "CREATE DATABASE $_ TEMPLATE template0 ENCODING LATIN1 LOCALE 'C'") for qw(latin twin);
	my ($latin, $twin) = map { DBQueue::Database->at($node, $_) } qw(latin twin);
	$latin->query(<<~'SQL');
		CREATE EXTENSION dbqueue;
		SELECT create_queue('jobs'), create_cron('greet', 'jobs', '@yearly', jsonb_build_object('to', chr(252)));
		SQL
	my $superuser = $latin->query('SELECT session_user');
	run_file($twin, scalar export($latin, $superuser), $superuser);
	is($twin->query(q{SELECT options -> 'body' ->> 'to' = chr(252) FROM service_options}), 't', 'gets the same characters');
};

subtest 'a site' => sub {
	# Their QTMs have the worker slots that these transfers need.
	$_->drop for $original, $copy;

	my ($hq, $site, $blank) = map { DBQueue::Database->new($node, $_) } qw(hq site blank);
	$hq->add_server($_->name, $_) for $hq, $site;
	$hq->implement(<<~'SQL');
		SELECT create_domain('retail', 'hq'), create_data_source('site'), create_queue('takings'),
			   create_queue('site:till', role => 'source'), create_transfer('inward', 'site:till', 'takings')
		SQL
	my $superuser = $site->query('SELECT session_user');
	my $own       = export($site, $superuser);
	like($own, qr/"target": "retail:hq:takings"/, 'exports its transfer');
	unlike((run_file($site, $own, $superuser))[0], qr/altered|created/, 'which changes nothing there');
	run_file($blank, $own, $superuser);
	is(export($blank, $superuser), $own, 'and makes the same outside the domain');

	$hq->implement(<<~'SQL');
		SELECT create_queue('news', role => 'source'), create_queue('site:news'), create_transfer('outward', 'news', 'site:news')
		SQL
	my $staging = DBQueue::Database->new($node, 'staging');
	run_file($staging, scalar export($hq, $superuser), $superuser);
	$staging->query('CREATE USER MAPPING FOR CURRENT_USER SERVER site');
	$staging->enqueue('news', 1, 1);
	$staging->await(q{SELECT last_error FROM services WHERE name = 'outward'},
		qr/another domain that is also named "retail"/, 'it refuses a test system that was made from an export');
	$hq->enqueue('news', 2, 2);
	$site->await_ids('news', [2], 'and has only the real messages');
};

done_testing();
