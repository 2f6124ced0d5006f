# The console's pages for keys, jobs, crons, subscriptions, events, backfills and other data sources.
use strict;
use warnings FATAL => 'all';

use DBQueue::Console;
use DBQueue::Operator qw(confirm fill go_to in_row new_service open_form press press_key shows start submit value_of);
use DBQueue::Proxy;
use DBQueue::Session;
use DBQueue::Sites qw(add_server);
use DBQueue::Test  qw(new_node wait_for);
use Test::More;

my $node = new_node('main', preload => 1, conf => "timezone = 'UTC'\n");
my ($admin, $other) = map { DBQueue::Session->new($node) } 1, 2;
my $console = DBQueue::Console->new($node);
my $browser = start($console);
my $jobs    = 'queue/default:local:jobs';

sub sql
{
	my ($sql) = @_;
	return $admin->query($sql);
}

sub tile
{
	my ($label) = @_;
	return "//dl[contains(\@class, 'tiles')]/div[dt = '$label']/dd";
}

sql(<<~'SQL');
	SELECT dbqueue.define('queue', 'jobs', '{"key": "subject", "concurrency": 8, "history": "1 day"}');
	SELECT dbqueue.enqueue('jobs', to_jsonb(n), id => n, subject => CASE WHEN n < 4 THEN 'ann' ELSE 'bob' END) FROM generate_series(1, 4) n;
	SELECT dbqueue.nack('jobs', receipt, '1 h', 'card declined') FROM dbqueue.receive('jobs', id => 1);
	SELECT dbqueue.complete('jobs', receipt, '{"parcel": 9007199254740993}') FROM dbqueue.receive('jobs', id => 4);
	SQL
go_to("$jobs/keys");
shows(q{//tr[@data-key = 'ann']}, qr/^ann\s+3\s+0\s.*message 1\s+retrying\s+card declined/s, 'a key shows what blocks it');
shows('//main', qr/In flight in all\s+0 of 8/, 'below the limits');
shows(tile('Retrying'), '1', 'retries are counted');
wait_for(sub { $browser->evaluate('Object.values(Chart.instances)[0].data.datasets.find(({ label }) => label === "retrying").data.at(-1).y') },
	1, 'and charted');
press(q{//nav/a[. = 'Messages']}, q{//select[@name = 'state']/option[. = 'retrying']});
shows(q{//div[@class = 'messages']//tbody[count(tr) = 1]}, qr/retrying.*card declined/s, 'and can be listed');

press(q{//nav/a[. = 'History']}, q{//tr[td/span = 'done']//button[. = 'View']});
shows('//dialog', qr/Result\s+\{\s+"parcel": 9007199254740993/, 'the history has a result, with its digits');

open_form("$jobs/job/1", 'Reschedule');
submit('Rescheduled 1 message.', run_at => '2031-05-06 07:00 Europe/Paris');
is(sql(q{SELECT due FROM dbqueue.track('jobs', 1)}), '2031-05-06 05:00:00+00', 'a job is rescheduled');
open_form("$jobs/job/2", 'Cancel job');
sql(q{SELECT dbqueue.enqueue('jobs', '"twin"', id => 2)});
confirm();
shows('//dialog', qr/2 messages with id 2.*has other messages waiting now/s, 'a cancel is refused if the id has got another message');
submit('Cancelled 2 messages.');
is(sql(q{SELECT string_agg(state, ' ') FROM dbqueue.track('jobs', 2)}), 'cancelled cancelled', 'and then takes those shown');
shows(q{//main//tbody}, qr/cancelled/, 'as the job shows');
sql(q{SELECT dbqueue.enqueue('jobs', '"late"', id => 900)});
open_form("$jobs/job/900", 'Cancel job');
sql(q{SELECT dbqueue.cancel('jobs', 900)});
confirm();
shows('//dialog', qr/is in flight now, or has finished\.\s+Close/, 'a job that has gone is not said to have other messages');

# A replacement that is due at once keeps the message's number.
for my $case ([ 'Cancel job', 'replaced or rescheduled' ], [ 'Reschedule', 'replaced or rescheduled' ], [ 'Discard', 'replaced' ])
{
	my ($button, $reason) = @$case;
	my $replace = q{SELECT outcome FROM dbqueue.enqueue_unique('jobs', 'draft', '"%s"', 'replace', id => 901)};
	sql(sprintf $replace, 'old');
	open_form("$jobs/job/901", q{//main//button[. = 'View']}, "//dialog//button[. = '$button']");
	shows('//dialog//ul', qr/"old"/, "$button shows the message");
	fill(run_at => '2031-01-01') if $button eq 'Reschedule';
	$other->query('BEGIN; ' . sprintf $replace, 'new');
	confirm();
	wait_for(sub { sql(q{SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'}) }, 1, 'and waits for its replacement');
	$other->query('COMMIT');
	shows('//dialog', qr/Nothing has been done.* has been $reason\./s, 'which it then leaves alone');
	is(sql('SELECT body, msg_due FROM dbq.jobs WHERE msg_id = 901'), '"new"|', 'as it is');
}
open_form("$jobs/job/901", 'Cancel job');
sql(q{SELECT dbqueue.reschedule('jobs', 901, '2032-06-15')});
confirm();
shows('//dialog', qr/due 2032-06-1.*replaced or rescheduled/s, 'a job that has been rescheduled');
is(sql(q{SELECT state FROM dbqueue.track('jobs', 901)}), 'delayed', 'is not cancelled either');
sql(q{SELECT dbqueue.enqueue_unique('jobs', 'draft', '"last"', 'replace', id => 901)});
submit('Cancelled 1 message.', takes_changes => []);
is(sql(q{SELECT count(*) FROM dbq.jobs WHERE msg_id = 901}), 0, 'unless its changes are allowed');
open_form("$jobs/job/1", 'Cancel job');
sql(q{SELECT dbqueue.reschedule('jobs', 1, now())});
sql(q{SELECT dbqueue.nack('jobs', receipt, '1 h') FROM dbqueue.receive('jobs', id => 1)});
submit('Cancelled 1 message.');
is(sql(q{SELECT state, attempts FROM dbqueue.track('jobs', 1)}), 'cancelled|2', 'but one that keeps failing is');

for my $outcome (qr/Enqueued/, qr/Nothing has been enqueued/)
{
	open_form($jobs, 'Enqueue');
	submit($outcome, body => '"sync"', unique_key => 'k', run_at => '2031-01-01 00:00 UTC');
}
is(sql(q{SELECT msg_due FROM dbq.jobs WHERE body = '"sync"'}), '2031-01-01 00:00:00+00', 'a unique job is enqueued once, for its time');

open_form(new_service('cron'));
fill(name => 'leap', queue => \'jobs', cron => '30 2 29 2 *', time_zone => 'Asia/Tokyo');
shows('//dialog', qr/Next: \d{4}-02-29 02:30:00 \+09:00, /, 'a cron form shows the next times');
submit('Created cron leap.');
go_to('service/local:leap');
press(q{//header//select/option[. = 'UTC']});
shows(q{//section[@data-key = 'Next times']//tbody/tr}, qr/-02-29 02:30:00\s+\d{4}-02-28 17:30:00 UTC/, 'and so does its page');

sql(<<~'SQL');
	SELECT dbqueue.create_queue('news', role => 'source'), dbqueue.create_subscription('audit', 'news', retention => '1 h');
	SELECT dbqueue.enqueue_batch('news', '{1,2,3}');
	SELECT count(*) FROM dbqueue.consume('audit', 2);
	SQL
go_to('queue/default:local:news');
shows(tile('Yet to send'), '1', 'what a source only retains is not waiting');
open_form('service/local:audit', 'Replay');
shows('//dialog', qr/retains 3 messages. The oldest is number 1/, 'a replay says how far back it can go');
fill(msg_no => 2);
shows('//dialog', qr/From there on, the source retains 2 messages/, 'and how many messages that takes');
fill(msg_no => '', at => '2000-01-01');
shows('//dialog', qr/That is 2000-01-01 .* the source retains 3 messages/, 'also from a time');
submit('Service audit has gone back, and has 3 messages to send.');
is(sql(q{SELECT count(*) FROM dbqueue.peek('audit')}), 3, 'and goes back');

sql("SELECT dbqueue.create_qtm('spare'), dbqueue.create_worker_group('crew', 'jobs', 'ipc://@{[ $node->host ]}/crew')");
open_form('service/local:crew', 'New scheduler');
submit('QTM spare is a scheduler of crew, with weight 0.', qtm => \'spare', weight => 0);
open_form(undef, in_row('spare', 'Change'));
submit('QTM spare is a scheduler of crew, with weight 5.', weight => 5);
is(sql(q{SELECT weight FROM dbqueue.schedulers WHERE qtm = 'spare'}), 5, 'a scheduler is added and changed');
open_form('service/local:crew', in_row('spare', 'Drop'));
submit('Dropped scheduler spare of crew.');
is(sql('SELECT qtm FROM dbqueue.schedulers'), 'default', 'and dropped');

sql(<<~'SQL');
	CREATE TABLE people (id int PRIMARY KEY);
	INSERT INTO people SELECT generate_series(1, 30);
	ANALYZE people;
	SELECT dbqueue.create_queue('copies'), dbqueue.create_capture('people', 'people', 'copies');
	SQL
$other->query('BEGIN; SELECT FROM people WHERE id = 25 FOR UPDATE');
open_form('capture/people', 'Backfill');
submit('The backfill has started.', batch_size => 10);
shows(q{//section[@data-key = 'Backfill']}, qr/waiting.*2\d of about 30/s, 'a backfill shows its progress');
open_form(undef, 'Stop');
submit(qr/told to stop/);
wait_for(sub { sql('SELECT state FROM dbqueue.backfills') }, 'interrupted', 'and can be stopped');
$other->query('COMMIT');
open_form('capture/people', 'Backfill');
submit('The backfill has started.');
wait_for(sub { sql(q{SELECT state, (SELECT count(DISTINCT body) FROM dbq.copies) FROM dbqueue.backfills}) }, 'done|30', 'or run to its end');

sql(<<~'SQL');
	ALTER TABLE people ADD name text;
	SELECT dbqueue.define('capture', 'people', '{"columns": ["name"], "skip_unchanged": true}');
	SQL
open_form('capture/people', 'Backfill');
submit('The backfill has started.');
shows(q{//section[@data-key = 'Backfill']}, qr/may miss a row whose column "id"/, 'its warnings are shown');

sql(<<~'SQL');
	CREATE TABLE visits (id int) PARTITION BY LIST (id);
	CREATE TABLE first_visits PARTITION OF visits FOR VALUES IN (1);
	INSERT INTO visits VALUES (1);
	SELECT dbqueue.create_capture('visits', 'visits', 'copies');
	ALTER TABLE visits DETACH PARTITION first_visits;
	SQL
open_form('capture/visits', 'Clear');
sql(<<~'SQL');
	CREATE TABLE later_visits AS SELECT 2 AS id;
	ALTER TABLE visits ATTACH PARTITION later_visits FOR VALUES IN (2);
	SQL
confirm();
shows('//dialog', qr/later_visits.*Nothing has been done/s, 'a warning that has not been seen is not cleared');
submit(qr/no longer warns/);
is(sql(q{SELECT count(*) FROM dbqueue.health WHERE entity = 'capture visits'}), 0, "a capture's warning can be cleared");

# By keyboard alone: from the page's heading to its button, through the form, and back.
go_to('queues');
$browser->evaluate('document.querySelector("h1").focus()');
press_key(qw(tab tab enter));
shows('//dialog', qr/New queue/, 'a form opens by keyboard');
press_key(qw(typed enter));
shows(q{//*[@id = 'notice']}, 'Created queue typed.', 'and runs');
is($browser->evaluate('document.activeElement.textContent'), 'New queue', 'and gives the focus back');

go_to('events');
$browser->type(q{//input[@name = 'text']}, 'TYPED');
press('Search');
shows('//main//tbody[count(tr) = 1]', qr/UTC\s+\S+\s+create\s+queue typed/, 'events say who has done what');
go_to('export');
shows('//main//pre', sql('SELECT * FROM dbqueue.definitions()') . "\n", 'the export is that of the database');

sql('CREATE DATABASE boston');
$node->safe_psql('boston', 'CREATE EXTENSION dbqueue');
my $site = DBQueue::Session->new($node, dbname => 'boston');
my %connection = (host => $node->host, port => $node->port);

open_form('domain', 'New data source');
submit('Created data source partner:east.', name => 'partner:east', %connection);
open_form('domain', 'New domain');
submit('Created domain acme.', name => 'acme', data_source => 'hq', is_new => [], %connection, dbname => 'postgres');
open_form('domain', 'New data source');
submit('Created data source boston.', name => 'boston', %connection, dbname => 'bostn', user => sql('SELECT current_user'), password => 'wrong');
open_form('domain', in_row('boston', 'Connection'));
submit('Changed foreign server boston: dbname from bostn to boston. The password is set.', dbname => 'boston', password => 'sesame');
is(sql(q{SELECT umoptions[2], (SELECT string_agg(srvname, ' ' ORDER BY srvname) FROM pg_foreign_server) FROM pg_user_mappings WHERE srvname = 'boston'}),
	'password=sesame|boston east hq', 'servers are made and corrected');
unlike($console->get('/api/state')->{content} . $console->get('/api/inventory', keys => '[]', scope => 'entities')->{content},
	qr/sesame/, 'and a password never comes back');
open_form('domain', in_row('partner:east', 'Drop'));
submit('Dropped data source partner:east.');
open_form('domain', 'New data source');
submit('Created data source other:east.', name => 'other:east');
sql(q{SELECT dbqueue.drop_data_source('other:east')});
open_form('domain', in_row('east', 'Drop'));
submit(qr/Dropped foreign server east and user mapping/);
is(sql(q{SELECT count(*) FROM pg_foreign_server WHERE srvname = 'east'}), 0, 'and dropped');

my $frozen = DBQueue::Proxy->new($node);
add_server($node, 'denver', $frozen);
sql(<<~'SQL');
	SELECT dbqueue.create_message_type('count', 'n int'), dbqueue.create_queue('inbox', '{count}');
	SELECT dbqueue.create_queue('boston:dead'), dbqueue.create_queue('boston:inbox', '{count}', 'visible'), dbqueue.create_qtm('boston:night');
	SELECT dbqueue.create_queue('boston:raw', '{count}', role => 'source', dead_letter => 'boston:dead');
	SELECT dbqueue.create_transfer('tally', 'boston:raw', 'boston:inbox'), dbqueue.stop_qtm('boston:night');
	SELECT count(*) FROM dbqueue.implement();
	SQL
$site->query(q{CREATE INDEX refuses_negatives ON dbq.inbox (sqrt(n)); SELECT dbqueue.enqueue('raw', '{"n": -7}')});
$frozen->order('freeze');
sql(q{SELECT dbqueue.create_data_source('denver')});
go_to('health');
shows('//main', qr/(?=.*data source denver\s+It could not be checked)(?=.*error\s+transfer boston:tally\s+It is blocked.*skip_message)/s,
	"a frozen site hides no other's problem, nor its severity and remedy");
sql(q{SELECT dbqueue.drop_data_source('denver')});
open_form(undef, 'Skip');
shows('//dialog', qr/"n": -7/, 'the message that blocks a site is shown');
submit(qr/Skipped message 1/);
is($site->query(q{SELECT body ->> 'n' FROM dbq.dead}), -7, 'and skipped from here');
go_to('queue/acme:boston:dead');
shows(q{//div[@class = 'messages']}, qr/raw skipped by tally.*-7/s, "a site's messages are listed");

open_form('service/boston:tally', 'Change');
is(value_of('target'), 'boston:inbox', "a site's queue is not taken for the one of that name here");
open_form('qtms', in_row('boston:night', 'Start'));
submit(qr/to be started.*next Implement/);
open_form(new_service('cron'));
submit(qr/Defined cron boston:tick/, name => 'tick', queue => \'boston:dead', cron => '0 0 29 2 *');
open_form('service/boston:tally', 'Pause');
submit(qr/to be paused.*next Implement/);
open_form('service/boston:tally', 'Resume');
submit(qr/to be resumed/);
open_form('service/boston:tally', 'Drop');
submit('Transfer boston:tally is marked to be dropped. It stays as it is until the next Implement.');
open_form(undef, 'Implement');
shows('//dialog', qr/What will go\s+transfer boston:tally.*cron boston:tick/s, 'Implement lists what it will do');
submit(qr/transfer tally\s+drop/);
is($site->query(q{SELECT name, (SELECT is_stopped FROM dbqueue._all_qtms WHERE name = 'night') FROM dbqueue.services}), 'tick|f', 'and does it');

go_to('');
$browser->type(q{//input[@type = 'search']}, 'boston:inbox');
shows(q{//*[local-name() = 'svg'][count(*[local-name() = 'a']) = 1]}, qr/acme:boston:inbox/, 'the diagram finds a queue by its address');

sql(<<~'SQL');
	CREATE FUNCTION invert(m dbqueue.message) RETURNS bigint LANGUAGE sql RETURN 1 / (m).body::bigint;
	SELECT dbqueue.define('queue', 'sums', '{"backoff": ["1 day"]}'), dbqueue.create_handler('inverter', 'sums', 'invert');
	SELECT dbqueue.enqueue('sums', '0');
	SQL
my $site_name = sql('SELECT name FROM dbqueue.data_sources WHERE is_local');
go_to("service/$site_name:inverter");
shows('//main', qr/Its last error.*division by zero/s, "a handler's page has its last error");
sql(q{SELECT dbqueue.enqueue('sums', '1')});
shows('//main', qr/\A(?!.*Its last error).*inverter/s, 'until a call succeeds');

is_deeply([ $browser->script_errors ], [], 'no script failed');
$_->quit for $admin, $other, $site;
$console->stop;
done_testing();
