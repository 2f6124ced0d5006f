# Crons under a wall clock that is set forwards and back, and through a failover.
# Group: extra
use strict;
use warnings FATAL => 'all';

use DBQueue::Database;
use DBQueue::Session;
use DBQueue::Test           qw(new_copy new_node);
use JSON::PP                qw(decode_json);
use PostgreSQL::Test::Utils qw(system_or_bail);
use Test::More;
use Time::Local qw(timegm_modern);

my $files = PostgreSQL::Test::Utils::tempdir_short();
system_or_bail(qw(cc -D_GNU_SOURCE -shared -fPIC test/shim/wall_clock.c -o), "$files/shim.so");

# Takes a time in UTC, as "YYYY-MM-DD HH:MM".
sub set_clock
{
	my ($year, $month, $day, $hour, $minute) = split /\D/, shift;
	symlink timegm_modern(0, $minute, $hour, $day, $month - 1, $year) - time, "$files/next" or BAIL_OUT("symlink: $!");
	rename "$files/next", "$files/offset" or BAIL_OUT("rename: $!");
	return;
}

sub with_shim
{
	my ($start) = @_;
	local @ENV{qw(LD_PRELOAD WALL_CLOCK_OFFSET)} = ("$files/shim.so", "$files/offset");
	return $start->();
}

set_clock('2031-03-28 12:10');
my $node = with_shim(sub { new_node('main', preload => 1, init => { allows_streaming => 1 }, conf => 'timezone = UTC') });
my $db = DBQueue::Database->at($node, 'postgres');

sub await_ticks
{
	my ($cron, $ticks, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return $db->await("SELECT string_agg(to_char(at, 'DD HH24:MI'), ', ' ORDER BY msg_no) FROM tick WHERE name = '$cron'",
		$ticks, $name);
}

sub await_place
{
	my ($cron, $time) = @_;
	return $db->await("SELECT passed >= '$time' FROM dbqueue._cron_places WHERE name = '$cron'", 't', "$cron passes $time");
}

$db->query(<<~'SQL');
	SELECT create_queue('ticks'), create_queue('small', capacity => 10);
	SELECT create_cron(m, 'ticks', '@hourly', missed => m) FROM unnest('{once,all,none}'::text[]) m;
	SELECT create_cron('nightly', 'ticks', '30 2 * * *', time_zone => 'Europe/Paris', missed => 'all');
	CREATE VIEW tick AS
	SELECT msg_headers #>> '{cron,name}' AS name, (msg_headers #>> '{cron,at}')::timestamptz AS at, msg_no
	FROM (TABLE dbq.ticks UNION ALL TABLE dbq.small) m;
	SQL
$db->await('SELECT DISTINCT state FROM services', 'running', 'the crons run');

set_clock('2031-03-28 15:10');
await_ticks('all',  '28 13:00, 28 14:00, 28 15:00', 'a step forward misses ticks: all are sent');
await_ticks('once', '28 15:00',                     'or the latest');
await_place('none', '2031-03-28 15:00');
await_ticks('none', '', 'or none');

set_clock('2031-03-28 13:10');
$db->await(q{SELECT problem FROM health WHERE entity = 'cron all'},
	qr/gone back.*2031-03-28 15:00/, 'health shows a step back');
is($db->query(q{SELECT next_run FROM services WHERE name = 'all'}), '2031-03-28 16:00:00+00', 'which repeats no tick');
$db->query('SELECT pg_terminate_backend(pid, 100000) FROM qtms');
$db->await('SELECT DISTINCT state FROM services', 'running', 'a new process starts');

set_clock('2031-03-28 15:40');
$db->query(q{SELECT set_option('cron', 'once', 'cron', '20 * * * *')});
set_clock('2031-03-28 16:10');
await_ticks('all', '28 13:00, 28 14:00, 28 15:00, 28 16:00', 'it goes on once the clock has caught up');
set_clock('2031-03-28 16:30');
await_ticks('once', '28 15:00, 28 16:20', 'a new timetable counts from the change');

# A pause and a full queue each miss two ticks.
$db->query(<<~'SQL');
	SELECT enqueue_batch('small', array_fill('0'::jsonb, '{10}'));
	SELECT create_cron('paused_' || m, 'ticks', '@hourly', missed => m), pause('paused_' || m),
		create_cron('full_' || m, 'small', '@hourly', missed => m)
	FROM unnest('{once,all,none}'::text[]) m;
	SQL
set_clock('2031-03-28 18:00');
$db->await(q{SELECT DISTINCT last_error FROM services WHERE name ~ '^full'}, 'queue "small" is full', 'a queue is full');
$db->query(q{SELECT dequeue('small', 10)});
$db->await(q{SELECT DISTINCT state FROM services WHERE name ~ '^full'}, 'running', 'until a consumer makes room');
$db->query(q{SELECT resume(name) FROM services});
for my $cause (qw(paused full))
{
	await_ticks("${cause}_all",  '28 17:00, 28 18:00', "$cause: all are sent");
	await_ticks("${cause}_once", '28 18:00',           'or the latest');
	await_place("${cause}_none", '2031-03-28 18:00');
	await_ticks("${cause}_none", '', 'or none, however recent');
}
$db->query(q{SELECT drop_service(name) FROM services WHERE name <> 'nightly'});

# The standby misses the last commit, and so has neither that tick nor its message.
my $standby = with_shim(sub { new_copy($node, 'standby', has_streaming => 1) });
set_clock('2031-03-29 12:10');
await_ticks('nightly', '29 01:30', 'a tick reaches the primary');
$node->wait_for_catchup($standby);
is($standby->safe_psql('postgres', q{SELECT next_run FROM dbqueue.services WHERE name = 'nightly'}),
	'2031-03-30 01:00:00+00', 'a standby shows the next tick, at the end of a gap');
$standby->stop;
set_clock('2031-03-30 12:10');
await_ticks('nightly', '29 01:30, 30 01:00', 'so does the next');
$node->stop('immediate');
with_shim(sub { $standby->start });
$standby->promote;
$db = DBQueue::Database->at($standby, 'postgres');
set_clock('2031-03-31 12:10');
await_ticks('nightly', '29 01:30, 30 01:00, 31 00:30', 'the promoted standby has each tick once');

# Ten years of minutes are not walked through, and only the latest are sent.
$db->query(<<~'SQL');
	SELECT drop_service(name) FROM services;
	SELECT create_cron('minutes', 'ticks', '* 0-11 * * *', missed => 'all');
	SQL
set_clock('2041-03-31 12:10');
$db->await(
	q{SELECT count(*), count(DISTINCT at), min(at), max(at) FROM tick WHERE name = 'minutes'},
	'10000|10000|2041-03-18 01:20:00+00|2041-03-31 11:59:00+00',
	'"all" has a limit');
my $problem = q{SELECT problem FROM health WHERE entity = 'cron minutes'};
like($db->query($problem), qr/from 2031-04-01 00:00:00\+00 to 2041-03-18 01:19:00\+00\z/, 'health shows what was given up');
is($db->query("SELECT FROM resume('minutes'); $problem") =~ s/\s+//r, '', 'until resume');

# The place is found at once, however many of its old rows a snapshot keeps.
my $reader = DBQueue::Session->new($standby);
$reader->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
$db->query(<<~'SQL');
	SELECT FROM pause('minutes');
	SELECT count(dbqueue._pass_ticks(id, now() + n * interval '1 min', 1)) FROM dbqueue._cron_places, generate_series(1, 20000) n;
	SQL
my $plan = $db->query('EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) SELECT passed FROM dbqueue._cron_places');
cmp_ok(decode_json($plan)->[0]{Plan}{'Shared Hit Blocks'}, '<', 20, 'a held snapshot does not slow the search for the place');
$reader->quit;

done_testing();
