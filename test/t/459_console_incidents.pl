# What an operator does in the console when things have gone wrong: at a site, with secrets, in a copy and across a crash.
use strict;
use warnings FATAL => 'all';

use DBQueue::Client;
use DBQueue::Console;
use DBQueue::Database;
use DBQueue::Operator qw(confirm fill go_to in_row open_form press shows start submit);
use DBQueue::Session;
use DBQueue::Test     qw(new_node wait_for);
use Test::More;

my $node = new_node('main', preload => 1, conf => "timezone = 'UTC'\n", init => { allows_streaming => 1 });
my ($hq, $site) = map { DBQueue::Database->new($node, $_) } qw(hq boston);
my $console = DBQueue::Console->new($node, flags => [qw(-d hq)]);
my $browser = start($console);

sub bodies
{
	my ($database, $queue) = @_;
	return $database->query("SELECT string_agg(body #>> '{}', ' ' ORDER BY msg_no) FROM dbq.$queue");
}

sub in_dialog
{
	my ($label) = @_;
	return "//dialog//button[. = '$label']";
}

sub new_secret
{
	my (@pairs) = @_;
	submit(qr/This is the secret/, @pairs);
	return $browser->text('//dialog//pre');
}

my $url = 'ipc://' . $node->host . '/feed';
$hq->query("SELECT create_queue('news', role => 'source'), create_publisher('feed', 'news', '$url', true)");
my $admits = sub { DBQueue::Client->new($url, listener => 'shop', secret => $_[0])->ask(op => 'fetch')->{error} ? 'no' : 'yes' };
open_form('service/local:feed', 'New listener');
my $first = new_secret(listener => 'shop');
wait_for(sub { $admits->($first) }, 'yes', 'a listener gets in with the secret that is shown');
open_form('service/local:feed', in_row('feed shop', 'New secret'));
my $second = new_secret();
wait_for(sub { $admits->($first) . ' ' . $admits->($second) }, 'no yes', 'and then only with its new one');
open_form('service/local:feed', in_row('feed shop', 'Drop'));
submit('Dropped listener shop of feed.');
is($hq->query('SELECT count(*) FROM listeners'), 0, 'until it is dropped');
$hq->query(q{SELECT drop_service('feed')});

open_form('qtms', 'New token group');
submit('Created token group leader.', name => 'leader');
open_form('qtms', in_row('leader', 'Change'));
submit('Changed token group leader: tokens from 1 to 3.', tokens => 3);
is($hq->query('SELECT tokens FROM token_groups'), 3, 'a token group is made and changed');
open_form('qtms', in_row('leader', 'Drop'));
submit('Dropped token group leader.');
is($hq->query('SELECT count(*) FROM token_groups'), 0, 'and dropped');

my ($source, $target, $transfer) = map { $_ x 40 } qw(s t w);
$hq->query(<<~"SQL");
	SELECT create_queue('$source', role => 'source'), define('queue', '$target'), define('queue', '$source', '{"alert_after": "1 s"}');
	SELECT create_transfer('$transfer', '$source', '$target', starts_at => '2100-01-01'), enqueue('$source', '"early"');
	SQL
go_to('services');
shows(in_row("local:$transfer", 'Pause'), 'Pause', 'a service with long names');
ok( $browser->evaluate(<<~'JS'), 'keeps its button in view');
	((button) => (button.scrollIntoView({ block: 'center', inline: 'nearest' }), scrollX === 0 &&
		[...document.querySelectorAll('main *')].every((box) => box.scrollLeft === 0)))(document.querySelector('[data-key=pause]'))
	JS
open_form("service/local:$transfer", 'Run now');
submit(qr/has been asked to run/);
wait_for(sub { bodies($hq, $target) }, 'early', 'Run now sends what waits for its schedule');

$hq->query("SELECT set_option('transfer', '$transfer', 'starts_at', NULL), pause('$transfer'), stop_qtm('default'), enqueue('$source', '\"late\"')");
for my $case ([ 'Resume', qr/is resumed/ ], [ 'Start QTM', qr/is started/ ])
{
	open_form('health', $case->[0]);
	submit($case->[1]);
}
wait_for(sub { bodies($hq, $target) }, 'early late', 'the buttons of remedies mend');

$hq->add_server(boston => $site);
$hq->implement(<<~'SQL');
	SELECT create_domain('acme', 'hq'), create_data_source('boston'), create_queue('jobs'), enqueue('jobs', '"here"', id => 1);
	SELECT create_queue('boston:failed');
	SELECT define('queue', 'boston:jobs', '{"key": "subject", "history": "1 day", "max_attempts": 1, "dead_letter": "failed"}');
	SQL
$site->query(<<~'SQL');
	SELECT enqueue('jobs', to_jsonb('j' || n), id => n, subject => 'k' || least(n, 6)) FROM generate_series(1, 7) n;
	SELECT nack('jobs', receipt, reason => 'declined') FROM receive('jobs', 3);
	SELECT count(*) FROM receive('jobs', lease => '1 h', id => 6);
	SQL
my ($jobs, $failed) = map { "queue/acme:boston:$_" } qw(jobs failed);
go_to("$jobs/keys");
shows('//main//tbody', qr/k4\s+1\s+0.*k6\s+1\s+1.*message 6\s+leased/s, "a site's keys are shown");
go_to("$jobs/history");
shows('//main//tbody', qr/dead.*declined.*"j3"/s, 'and its history');
open_form("$jobs/job/4", 'Reschedule');
submit('Rescheduled 1 message.', run_at => '2031-01-01 00:00 UTC');
is($site->query('SELECT msg_due FROM dbq.jobs WHERE msg_id = 4'), '2031-01-01 00:00:00+00', 'its jobs can be rescheduled');
open_form("$jobs/job/5", 'Cancel job');
submit('Cancelled 1 message.');
is(bodies($site, 'jobs'), 'j4 j6 j7', 'and cancelled');
go_to("$jobs/job/6");
shows('//main//tbody', qr/leased/, 'one that is in flight says so');
$site->query(q{SELECT release('jobs', '6:' || abs(msg_lease)) FROM dbq.jobs WHERE msg_id = 6});
open_form($jobs, in_row(6, 'View'), in_dialog('Discard'));
$site->query(q{SELECT count(*) FROM receive('jobs', lease => '1 h', id => 6)});
confirm();
shows('//dialog', qr/Nothing has been done.*from waiting to in flight/s, 'and one that is leased meanwhile is not discarded');

open_form($failed, in_row(1, 'View'), in_dialog('Redrive'));
shows('//dialog//ul', qr/1 message back to jobs/, "a site's dead letter");
$hq->query(q{ALTER SERVER boston OPTIONS (SET dbname 'nowhere')});
shows('//main', qr/has not answered/, 'while the site is silent');
confirm();
shows('//dialog', qr/1 message back to jobs.*may already have/s, 'keeps its home');
$hq->query(q{ALTER SERVER boston OPTIONS (SET dbname 'boston')});
submit('Sent 1 message back.');
open_form($failed, in_row(2, 'View'), in_dialog('Discard'));
submit('Discarded message 2.');
is(join('|', bodies($site, 'jobs'), bodies($site, 'failed'), bodies($hq, 'jobs')), 'j4 j6 j7 j1|j3|here', 'is redriven or discarded there');
open_form($failed, 'Redrive');
$site->query(<<~'SQL');
	SELECT drop_queue('failed', force => true), create_queue('failed');
	SELECT enqueue_batch('failed', '{1,2,3}');
	SQL
fill(to_queue => \'jobs');
confirm();
shows('//dialog', qr/Nothing has been done.*Message 3 in boston:failed has been replaced/s, 'but not one of a later queue of that name');
is(bodies($site, 'failed'), '1 2 3', 'which stays');

open_form($failed, q{//input[@aria-label = 'Choose all']}, 'Discard chosen');
my $holder = DBQueue::Session->new($node, dbname => 'boston');
$holder->query('BEGIN; SELECT FROM dbq.failed WHERE msg_no = 2 FOR UPDATE');
confirm();
$site->await(q{SELECT count(pg_cancel_backend(pid)) FROM pg_stat_activity WHERE wait_event = 'transactionid'}, 1, 'a call at the site fails');
shows('//dialog', qr/may already have done its part.*Message 1 in boston:failed no longer exists/s, 'and the form says how far it has got');
is(bodies($site, 'failed'), '2 3', 'truly');
$holder->quit;

open_form($jobs, 'Drop');
submit(qr/marked to be dropped/);
open_form('domain', 'Implement');
submit(qr/drop failed/);
open_form('domain', 'Force');
$hq->query(q{SELECT create_queue('boston:jobs', role => 'source')});
confirm();
shows('//dialog', qr/Nothing has been done/, 'Force is refused if the name has got a new definition');
confirm();
shows('//dialog', qr/What will go\s+Queue boston:jobs.*would affect more than was shown/s, 'and does not take that along unseen');
go_to('domain');
shows(q{//section[@data-key = 'Waiting for Implement']}, qr/\A(?!.*Force).*created or changed/s, 'nor is it offered then');
$hq->query(q{SELECT drop_queue('boston:jobs')});
$hq->implement;
open_form('domain', 'Force');
shows('//dialog//ul', qr/queue boston:jobs; it holds 4 messages/, 'a drop that the site has refused');
submit('The next Implement drops boston:jobs by force.');
open_form('domain', 'Implement');
submit(qr/queue jobs\s+drop/);
is($site->query(q{SELECT to_regclass('dbq.jobs')}), '', 'can be forced');
is_deeply([ $browser->script_errors ], [], 'no script failed');
$console->stop;

my $copy = $hq->restore('spare');
$console = DBQueue::Console->new($node, flags => [qw(-d spare)]);
start($console);
open_form('domain', 'Take over');
submit(qr/now administers the domain/);
is($copy->query(q{SELECT count(*) FROM browse('boston:failed')}), 2, 'a copy that has taken over reaches the sites');

# A commit that waits for a synchronous standby is on disk, but has had no answer when the server crashes.
$copy->query(<<~'SQL');
	SELECT enqueue('jobs', '"second"');
	ALTER SYSTEM SET synchronous_standby_names = 'absent';
	SQL
$node->restart;
for my $case ([ 'here', 'the database is back' ], [ 'second', 'the form is closed before that' ])
{
	my ($body, $when) = @$case;
	open_form('queue/acme:hq:jobs', 'Dequeue');
	confirm();
	$copy->await(q{SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND query = 'COMMIT'},
		1, 'a dequeue commits');
	$node->stop('immediate');
	shows('//dialog', qr/reply was lost/, 'and gets no answer');
	press(in_dialog('Close')) if $body eq 'second';
	$node->start;
	shows('//dialog[@open]', qr/not known whether this was done.*"$body".*Save as JSON Lines/s, "its message is shown when $when");
	unlike(bodies($copy, 'jobs'), qr/$body/, 'and is nowhere else');
}

is_deeply([ $browser->script_errors ], [], 'no script failed');
$console->stop;
done_testing();
