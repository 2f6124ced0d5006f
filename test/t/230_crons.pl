# Crons in real time: each tick once, through kills, crashes, pauses, a full queue and a restore.
use strict;
use warnings FATAL => 'all';

use DBQueue::Database;
use DBQueue::Session;
use DBQueue::Test qw(crash new_node);
use Test::More;

my $node = new_node('main', preload => 1);
my $db   = DBQueue::Database->new($node, 'shop');

# Each cron here ticks every second.
$db->query(<<~'SQL');
	CREATE ROLE app;
	GRANT CREATE ON SCHEMA dbq TO app;
	SELECT create_qtm('pair', instances => 2, tokens => 2);
	SET ROLE app;
	SELECT create_message_type('job', 'n int not null, at timestamptz');
	SELECT create_queue('ticks'), create_queue('log', role => 'source'), create_queue('copies'),
		create_queue('typed', '{job}', 'visible'), define('queue', 'keyed', '{"key": "headers.cron.name"}');
	SELECT create_cron('steady', 'ticks', '1 s', '{"n": 1}', 'Asia/Kolkata', 'all', subject => 'beat'),
		create_cron('shared', 'ticks', '1 s', '"text"', missed => 'all', qtm => 'pair'),
		create_cron('logged', 'log', '1 s', 'null', missed => 'all'),
		create_cron('keyed', 'keyed', '1 s'),
		create_cron('typed', 'typed', '1 s', '{"n": 7, "at": "2030-01-01 12:00"}', 'Asia/Tokyo');
	SELECT create_queue('small', capacity => 1000), create_queue('picky');
	SELECT count(enqueue('small', '0')) FROM generate_series(1, 1000);
	SELECT create_cron('paused_' || m, 'ticks', '1 s', missed => m), pause('paused_' || m),
		create_cron('full_' || m, 'small', '1 s', missed => m)
	FROM unnest('{once,all,none}'::text[]) m;
	SELECT create_cron('refused', 'picky', '1 s', '{"word": "classified"}', missed => 'none');
	RESET ROLE;
	CREATE UNIQUE INDEX only_one ON dbq.picky (body);
	CREATE VIEW tick AS
	SELECT msg_headers #>> '{cron,name}' AS name, (msg_headers #>> '{cron,at}')::timestamptz AS at, msg_no, msg_time
	FROM (SELECT msg_headers, msg_no, msg_time FROM dbq.ticks UNION ALL SELECT msg_headers, msg_no, msg_time FROM dbq.copies
		  UNION ALL SELECT msg_headers, msg_no, msg_time FROM dbq.small) m
	WHERE msg_headers ? 'cron';
	SQL

sub await_tick_after
{
	my ($database, $cron, $time) = @_;
	$time //= $database->query('SELECT now()');
	return $database->await("SELECT count(*) > 0 FROM tick WHERE name = '$cron' AND at > '$time'", 't', "$cron ticks");
}

# The crons that have repeated or left out a tick, or sent one early or out of order.
sub faulty
{
	my ($database, @crons) = @_;
	return $database->query(<<~"SQL");
		SELECT DISTINCT name FROM (SELECT *, at - lag(at) OVER (PARTITION BY name ORDER BY msg_no) AS gap FROM tick) t
		WHERE name = ANY (string_to_array('@crons', ' ')) AND (gap <> '1 s' OR msg_time < at)
		SQL
}

my $reader = DBQueue::Session->new($node, dbname => 'shop');
$reader->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');

await_tick_after($db, $_) for qw(steady shared);
like(
	$db->query(q{SELECT msg_subject, msg_sender, body, msg_headers FROM browse('ticks') WHERE msg_subject = 'beat' LIMIT 1}),
	qr/\Abeat\|app\|\{"n": 1\}\|\{"cron": \{"at": "[\d-]+T[\d:]+\+05:30", "name": "steady"\}\}\z/,
	'a message has the subject, the body, and the tick in the zone of its cron');
is($db->query('SELECT DISTINCT body FROM dbq.ticks WHERE msg_subject IS NULL'), '"text"', 'a body may be a string');
$db->await(q{SELECT DISTINCT n, at = '2030-01-01 03:00Z' FROM dbq.typed}, '7|t', 'a visible queue gets its fields');
$db->await(q{SELECT key FROM keys('keyed')}, 'keyed', 'a key may be in the header');
$db->await(q{SELECT DISTINCT body FROM dbq.log}, 'null', 'a source queue gets messages');
$db->query(q{SELECT create_transfer('copy', 'log', 'copies')});

my $health = q{SELECT problem, remedy FROM health WHERE entity = 'cron %s'};
$db->await(sprintf($health, "full_$_"), qr/queue "small" is full\|Make room/, "health shows a full queue for $_")
  for qw(once all none);
$db->await(sprintf($health, 'refused'), qr/duplicate key.*only_one/, 'and a message that is refused');
$db->await('SET dbqueue.health_max_age = 1;' . sprintf($health, 'paused_all'),
	qr/overdue: it is paused\|Run SELECT dbqueue.resume/, 'and ticks that wait for a pause to end');
await_tick_after($db, 'steady') for 1, 2;
is($db->query(q{SELECT state FROM services WHERE name = 'refused'}), 'retrying', 'a cron that drops its ticks stays in trouble');
is($db->query('SELECT count(*) = count(DISTINCT service) FROM dbqueue._tick'), 't', 'a cron has one place');
$reader->quit;

my $mended = $db->query(<<~'SQL');
	BEGIN;
	SELECT FROM purge('small');
	SELECT FROM unnest('{once,all,none}'::text[]) m, resume('paused_' || m);
	DROP INDEX dbq.only_one;
	SELECT clock_timestamp();
	COMMIT;
	SQL
$mended =~ s/\A\s+//;
for my $cause (qw(paused full))
{
	await_tick_after($db, "${cause}_$_", $mended) for qw(once all none);
	my ($all, $once, $none) =
	  map { $db->query("SELECT count(*) FROM tick WHERE name = '${cause}_$_' AND at <= '$mended'") } qw(all once none);
	ok($all >= 3 && $once <= 1 && $none == 0, "$cause: all, once and none make up $all, $once and $none ticks");
}
$db->await(q{SELECT entity FROM health WHERE entity ~ '^cron'}, '', 'all is well again');

my @exact = qw(steady shared logged paused_all full_all);
$db->query(<<~'SQL');
	SELECT pg_sleep(1 - extract(epoch FROM clock_timestamp()) % 1);
	SELECT pg_terminate_backend(pid) FROM qtms;
	SQL
await_tick_after($db, 'steady');
$db->query('SELECT pg_sleep(1 - extract(epoch FROM clock_timestamp()) % 1)');
crash($node);
my $now = $db->query('SELECT now()');
await_tick_after($db, $_, $now) for @exact;
is(faulty($db, @exact), '', 'each tick is sent once, through a kill and a crash, and by two primaries');
is($db->query(<<~'SQL'), 't|t', 'the view counts the messages, and gives the next tick');
	SELECT delivered = (SELECT count(*) FROM tick t WHERE t.name = s.name), next_run > now()
	FROM services s WHERE name = 'steady'
	SQL

my $copy = $db->restore('copy');
is($copy->query(q{SELECT DISTINCT state FROM services WHERE kind = 'cron'}), 'held', 'a copy holds its crons');
my $options = 'SELECT name, options FROM service_options ORDER BY 1';
is($copy->query($options), $db->query($options), 'and has their options');
$copy->query(q{SET ROLE app; SELECT resume('steady')});
await_tick_after($copy, 'steady');
is(faulty($copy, 'steady'), '', 'one that is resumed goes on where the dump was');

$db->query(q{DROP TABLE dbq.typed CASCADE; SELECT drop_service(name, force => true) FROM services});
$db->query(q{SELECT create_cron('last', 'ticks', '@yearly')});
is($db->query('SELECT count(*) FROM dbqueue._tick'), 0, 'a dropped cron leaves no place behind');

done_testing();
