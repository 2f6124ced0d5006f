# The console's forms do what they show, show what they destroy, and say what has really happened.
use strict;
use warnings FATAL => 'all';
use utf8;

use DBQueue::Console;
use DBQueue::Operator qw(confirm fill go_to in_row new_service open_form press press_key shows start submit value_of);
use DBQueue::Session;
use DBQueue::Test qw(new_node wait_for);
use Test::More;

my $node = new_node('main', preload => 1, conf => "timezone = 'UTC'\n");
my ($admin, $other) = map { DBQueue::Session->new($node) } 1, 2;
my $console = DBQueue::Console->new($node);
my $browser = start($console);
my $notice  = q{//*[@id = 'notice']};

sub sql
{
	my ($sql) = @_;
	return $admin->query($sql);
}

sub bodies
{
	my ($queue) = @_;
	return sql("SELECT string_agg(body #>> '{}', ' ' ORDER BY msg_no) FROM dbq.$queue");
}

sub refused
{
	my ($expected, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	confirm();
	return shows(q{//dialog//*[@role = 'alert']}, $expected, $name);
}

sub search
{
	my ($box, $text) = @_;
	$browser->type("//main//input[\@name = '$box']", $text);
	return press('Search');
}

sub lists
{
	my ($expected, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return wait_for(sub { $browser->evaluate('[...document.querySelectorAll(".messages tbody tr")].map((r) => r.dataset.key).join(" ")') },
		$expected, $name);
}

# Dead letters of three queues, all with the same id.
sql(<<~'SQL');
	SELECT dbqueue.create_queue('failed');
	SELECT dbqueue.create_queue(q, max_attempts => 1, dead_letter => 'failed') FROM unnest('{mail,pay,old}'::text[]) q;
	SQL
sql("SELECT dbqueue.enqueue('$_->[0]', '\"$_->[1]\"', id => 7);"
	  . "SELECT dbqueue.nack('$_->[0]', receipt, reason => 'the other side has said no to $_->[1]') FROM dbqueue.receive('$_->[0]')")
  for [qw(mail hello)], [qw(pay declined)], [qw(mail invoice)], [qw(old orphan)], [qw(mail reminder)];
sql(q{SELECT dbqueue.drop_queue('old')});
go_to('queue/default:local:failed');
shows(q{//tr[@data-key = '2']}, qr/\d\d:\d\d:\d\d \S+\s+pay\s.*the other side has said no to declined/s,
	'a dead letter is listed with its time, origin and reason');
open_form(undef, in_row(1, 'View'), q{//dialog//button[. = 'Redrive']});
submit('Sent 1 message back.');
is(bodies('mail') . '|' . bodies('pay'), 'hello|', 'one is redriven alone');

press(q{//input[@aria-label = 'Choose message 5']});
like(open_form(undef, 'Redrive'), qr/msg_nos => '\{5\}'/, 'Redrive takes only those that are ticked');
press(q{//dialog//button[. = 'Cancel']});

search(text => 'invoice');
lists(3, 'a search');
open_form(undef, 'Redrive');
submit('Sent 1 message back.');
is(bodies('failed'), 'declined orphan reminder', 'is what Redrive sends');

sql(q{SELECT dbqueue.define('queue', q, '{"max_attempts": null, "dead_letter": null}') FROM unnest('{mail,pay}'::text[]) q});
open_form('queue/default:local:failed', 'Redrive');
shows('//dialog//ul', qr/1 message back to pay.*1 message will stay, since queue old no longer exists/s,
	'Redrive stays when no queue names this one, and says what will go where');
sql(q{SELECT dbqueue.discard('failed', 5)});
refused(qr/no longer as it was shown.*Message 5 in failed no longer exists/s, 'it is refused if one has gone');
is(bodies('pay'), '', 'and sends none');
open_form('queue/default:local:failed', 'Redrive');
$other->query(q{BEGIN; SELECT count(*) FROM dbqueue.dequeue('failed')});
refused(qr/A message has left the queue, or is in flight/, 'or if one is in flight');
$other->query('ROLLBACK');
open_form('queue/default:local:failed', 'Redrive');
submit('Sent 1 message back. 1 could not go back, and has stayed.');
is(bodies('pay') . '|' . bodies('failed'), 'declined|orphan', 'an origin that has gone holds up no other');

open_form('queue/default:local:pay', in_row(2, 'View'), q{//dialog//button[. = 'Discard']});
sql(q{SELECT dbqueue.drop_queue('pay', force => true), dbqueue.create_queue('pay'); SELECT dbqueue.enqueue_batch('pay', '{1,2}')});
refused(qr/another has been made under its name/, 'a form is tied to its queue, not to the name');
is(bodies('pay'), '1 2', 'whose new messages stay');

open_form('queue/default:local:pay', 'Purge');
shows('//dialog//ul', '2 messages', 'Purge shows a count');
sql(q{SELECT dbqueue.enqueue('pay', '3')});
refused(qr/more messages since they were counted/, 'and is refused if more have come');
shows('//dialog//ul', '3 messages', 'which it then shows');
$other->query('BEGIN; LOCK dbq.pay IN ROW EXCLUSIVE MODE');
refused(qr/Waiting for the database/, 'it says that it waits');
press_key('escape');
shows('//dialog', qr/Stopped. Nothing has been changed/, 'Esc stops it');
$other->query('COMMIT');
sql('BEGIN; LOCK dbq.pay; COMMIT');
is(bodies('pay'), '1 2 3', 'for good');
$other->query('BEGIN; LOCK dbq.pay');
refused(qr/\ANothing has been done, since another transaction has locked the queue/, 'a lock is not taken for new messages');
shows('//dialog//ul', '3 messages', 'and the count is kept');
open_form('queue/default:local:pay', 'Purge');
shows(q{//main//*[@class = 'list']}, qr/\AAnother transaction has held a lock/, 'the list says why it is not shown');
$other->query('COMMIT');
refused(qr/could not be counted before, and now has been/, 'a count that was not known is shown first');
is(bodies('pay'), '1 2 3', 'and nothing has gone');

go_to('queues');
open_form('queue/default:local:pay', 'Dequeue');
submit(qr/only copy/);
press_key(qw(escape escape));
$browser->command('POST', '/back', {});
shows($notice, qr/only copy/, 'Esc does not close the only copy');
wait_for(sub { $browser->evaluate('location.hash + document.querySelector("dialog").innerText') }, qr/:pay.*Took 1 message/s,
	'and nor does Back');
is($browser->evaluate('document.activeElement.textContent'), 'Save as JSON Lines', 'and Space would save it');
go_to('queues');
press(q{//main//a[. = 'pay']}, 'Purge');
shows('//dialog', qr/2 messages/, 'another dialog');
$browser->command('POST', '/back', {});
shows('//body[not(dialog)]//h1', 'Queues', 'closes at Back');

# The next reply is dropped once it has arrived, as a tunnel that breaks would do.
open_form('queue/default:local:pay', 'Enqueue');
is($browser->evaluate('document.activeElement.name'), 'body', 'a form starts at its first field that is in view');
$browser->evaluate(<<~'JS');
	((real) => { window.fetch = async (url, options) => {
		const response = await real(url, options);
		if (!/api\/(act|outcome)/.test(url) || window.isMended) return response;
		throw new TypeError('lost');
	}; })(fetch)
	JS
fill(body => '"once"');
refused(qr/reply was lost/, 'a lost reply is said to be that');
press_key('enter');
$browser->evaluate('window.isMended = true');
shows($notice, qr/^Enqueued the message/, 'and the outcome is found out');
is(bodies('pay'), '2 3 once', 'with no second message');

sql(<<~'SQL');
	SELECT dbqueue.create_message_type('item', 'note text, qty int, price numeric');
	SELECT dbqueue.create_queue('items', '{item}', ordering => 'priority');
	SQL
open_form('queue/default:local:items', 'Enqueue');
fill('item:note' => "27\" monitor\nC:\\orders for Müller", 'item:qty' => '007', 'item:price' => '1,5');
press_key('escape');
refused(qr/"price" must be a number/, 'a form survives an Esc, and refuses what is no number');
submit(qr/Enqueued/, 'item:price' => '.5', priority => 3);
is(sql(q{SELECT body -> 'qty', body -> 'price', body ->> 'note' LIKE E'%monitor\nC:%' FROM dbq.items}), '7|0.5|t',
	'numbers are stored as numbers, and a text keeps its lines');
sql(q{SELECT dbqueue.enqueue('items', '{"note": "other"}')});
go_to('queue/default:local:items');
search(text => 'other');
lists(2, 'a message of priority 0');
shows('//main//thead', qr/Priority/, 'is shown with it in a priority queue');
for my $text ('27" monitor', 'C:\\orders', 'monitor ', 'MÜLLER')
{
	search(text => $text);
	lists(1, 'a search finds ' . ($text =~ s/[^ -~]/?/gr));
}
$browser->evaluate('((now) => { Date.now = () => now() + 60000; })(Date.now)');
shows('//main', qr/not live/, 'and says when it has grown old');

open_form('queue/default:local:items', 'Change');
submit('Nothing has changed.');
open_form(undef, 'Change');
fill(capacity => 0);
refused(qr/\AInvalid capacity.*or leave it empty for no limit/s, 'a value that is refused is not called a change');
sql(q{SELECT dbqueue.set_option('queue', 'items', 'history', '1 day')});
fill(capacity => 9);
refused(qr/history from none to 1 day/, 'nor is a change made over one that has not been seen');
submit('Changed queue items: capacity from none to 9.');
open_form(undef, 'Change');
submit(qr/Nothing has changed. Queue items had those settings already/, history => 'P1D');
open_form(undef, 'Change');
fill(history => '');
refused(qr/affect more than was shown/, 'a change that destroys asks again');
shows('//dialog//ul', 'History of items, with 0 messages', 'and says what');
is(sql(q{SELECT capacity, history FROM dbqueue.queue_options WHERE name = 'items'}), '9|1 day', 'the database has what was said');

sql(<<~'SQL');
	SELECT dbqueue.create_queue('news', role => 'source'), dbqueue.create_queue('inbox');
	CREATE TABLE outbox (id int PRIMARY KEY, status text);
	INSERT INTO outbox VALUES (1, 'new'), (2, 'draft');
	SQL
open_form(new_service('transfer'));
fill(name => 'night', source => \'news', target => \'inbox', starts_at => '2030-01-01 02:00', time_zone => 'Asia/Tokyo');
shows('//dialog', qr/That is 2030-01-01 02:00:00 \+09:00/, 'a form says how it reads a time');
submit('Created transfer night.');
is(sql(q{SELECT next_run FROM dbqueue.services}), '2029-12-31 17:00:00+00', 'which is in the zone of its schedule');
open_form('service/local:night', 'Change');
is(value_of('starts_at'), '2030-01-01 02:00:00 +09:00', 'and is shown there, with its offset');
open_form('service/local:night', 'Rewind');
submit(qr/Nothing will be sent again/, msg_no => 0);
sql(q{SELECT dbqueue.create_qtm('slow'), dbqueue.create_subscription('audit', 'news')});
open_form('service/local:night', 'Change');
fill(qtm => \'slow');
refused(qr/affect more than was shown/, 'a change that moves another service asks again');
submit(qr/QTM from default to slow.*"audit" reads the same queue/s);
is(sql(q{SELECT DISTINCT qtm FROM dbqueue.services}), 'slow', "and passes on the server's notice");

open_form(new_service('poller'));
fill(name => 'drain', source_table => 'outbox', queue => \'inbox', strategy => \'delete');
shows('//dialog', qr/every row of outbox will be enqueued and then deleted/, 'a poller with no filter is warned of');
fill(strategy => \'logical_delete', status_column => 'status', unread_value => 'new');
submit('Created poller drain.', strategy => \'delete');
wait_for(sub { sql('SELECT status FROM outbox') }, 'draft', 'a filter that has been typed is kept');
open_form('service/local:drain', 'Change');
submit('Changed poller drain: polling interval from 1 s to 10 min 42 s.', polling_interval => '642 s');
is(sql(q{SELECT (options ->> 'polling_interval')::interval FROM dbqueue.service_options WHERE name = 'drain'}), '00:10:42',
	'an interval changes as it is said to');

open_form(new_service('capture'));
fill(name => 'changes', source_table => 'outbox', queue => \'failed', operations => [qw(insert update delete)]);
refused(qr/Invalid operations/, 'no operation is not taken for all of them');
submit('Created capture changes.', operations => ['delete']);
is(sql('SELECT operations FROM dbqueue.captures'), '{delete}', 'and one is');
sql('ALTER TABLE dbq.failed RENAME TO moved');
go_to('services');
shows(q{//tr[@data-key = 'changes']}, qr/writes to public.outbox fail.*failing/s, 'a capture whose writes fail says so');
sql('ALTER TABLE dbq.moved RENAME TO failed');

sql(<<~'SQL');
	SELECT dbqueue.create_message_type('count', 'n int'), dbqueue.create_queue('raw', '{count}', role => 'source');
	SELECT dbqueue.create_queue('counts', '{count}', 'visible');
	CREATE INDEX refuses_negatives ON dbq.counts (sqrt(n));
	SELECT dbqueue.create_transfer('tally', 'raw', 'counts');
	SELECT dbqueue.enqueue_batch('raw', ARRAY['{"n": -1}', '{"n": -2}', '{"n": -3}']::jsonb[]);
	SQL
open_form('service/local:tally', 'Skip');
shows('//dialog', qr/Skip message 1 of tally.*will get raw_dead.*"n": -1/s, 'Skip shows its message');
sql(q{SELECT dbqueue.set_option('queue', 'raw', 'dead_letter', 'inbox')});
refused(qr/Queue raw has changed: dead letter from none to inbox/, 'and replaces no dead-letter queue that has been set meanwhile');
sql(q{SELECT dbqueue.set_option('queue', 'raw', 'dead_letter', NULL)});
refused(qr/from inbox to none/, 'nor counts on one that has gone');
submit('Skipped message 1. It is now a dead letter.');
shows('//main', qr/skip_message\('tally', 2\)/, 'the next blocks');
open_form(undef, 'Skip');
sql(q{SELECT dbqueue.skip_message('tally', 2)});
wait_for(sub { sql(q{SELECT count(*) FROM dbqueue.health WHERE remedy ~ 'tally'', 3'}) }, 1, 'someone else skips it');
refused(qr/not blocked by message 2/, 'so the form is refused');
is(sql(q{SELECT string_agg(body ->> 'n', ' ' ORDER BY msg_no) FROM dbq.raw_dead}), '-1 -2', 'and skips no other');
open_form('queue/default:local:raw_dead', 'Redrive');
shows('//dialog//ul', qr/2 messages will stay unless you choose a queue: skipped/, 'Redrive says why skipped messages stay');
fill(to_queue => \'raw');
shows('//dialog//footer', qr/Every service of raw gets these .* already: tally/, 'and warns that a source repeats them');

sql(<<~"SQL");
	CREATE VIEW report AS SELECT n FROM dbq.counts;
	SELECT dbqueue.create_qtm('spare'), dbqueue.create_queue('feed', role => 'source'), dbqueue.enqueue('feed', '1');
	SELECT dbqueue.create_publisher('feed', 'feed', 'ipc://@{[ $node->host ]}/feed', true, 'spare'), dbqueue.add_listener('feed', 'shop');
	SELECT dbqueue.define('queue', 'mail', '{"max_attempts": 3, "dead_letter": "failed"}');
	SQL
open_form('qtms', in_row('spare', 'Drop'));
fill(force => []);
shows('//dialog//ul', qr/Listener shop of feed, which has yet to pass 1 message.*QTM spare.*Publisher feed/s, 'Force on a QTM lists what will go');
open_form('queue/default:local:failed', 'Drop');
refused(qr/, or tick Force\.\s+Nothing has been changed/, 'advice is worded for a form');
fill(force => []);
shows('//dialog', qr/Queue failed, with 1 message.*Capture changes.*Queue mail: .*max attempts from 3 to none/s, 'and on a queue, what will change');
open_form('types', in_row('count', 'Drop'));
fill(force => []);
shows('//dialog//ul', qr/Queue counts.*Queue raw, with \d message.*View public.report.*Transfer tally/s, 'and on a type');
sql('CREATE VIEW late AS SELECT 1 FROM dbq.raw');
refused(qr/affect more than was shown/, 'what has come since is not dropped unseen');
shows('//dialog//ul', qr/View public.late/, 'but listed');
is(sql(q{SELECT count(*) FROM pg_class WHERE relname IN ('report', 'late', 'counts', 'failed')}), 4, 'so far all is there');
submit('Dropped message type count and 5 other things.');
is(sql(q{SELECT string_agg(relname, ' ') FROM pg_class WHERE relname IN ('report', 'late', 'counts', 'failed')}), 'failed', 'and then not');

sql(q{SELECT dbqueue.create_queue('long'); SELECT count(dbqueue.enqueue('long', to_jsonb(n))) FROM generate_series(1, 51) n});
go_to('queue/default:local:long');
lists("@{[ 1 .. 25 ]}", 'the first page');
$browser->evaluate('((next) => { next.click(); next.click(); })(document.querySelector("[data-key=Next]"))');
lists("@{[ 26 .. 50 ]}", 'a double click turns one page');
press('Next', q{//input[@aria-label = 'Choose message 51']}, 'Discard chosen');
submit('Discarded message 51.');
lists("@{[ 26 .. 50 ]}", 'a page that has been emptied gives way to the one before');
press('Previous');
lists("@{[ 1 .. 25 ]}", 'and that to the first');

my $peak = 'Math.max(0, ...Object.values(Chart.instances)[0].data.datasets[0].data.map(({ y }) => y))';
wait_for(sub { $browser->evaluate("$peak >= 50 ? 'yes' : 'no'") }, 'yes', 'a chart has the depth');
sql(q{BEGIN; SELECT dbqueue.drop_queue('long', force => true), dbqueue.create_queue('long'), dbqueue.enqueue('long', '1'); COMMIT});
wait_for(sub { $browser->evaluate($peak) }, 1, 'but not that of an earlier queue of the same name');
$browser->command('POST', '/goog/cdp/execute',
	{ cmd => 'Emulation.setEmulatedMedia', params => { features => [ { name => 'prefers-color-scheme', value => 'dark' } ] } });
wait_for(sub { $browser->evaluate('Object.values(Chart.instances)[0].options.plugins.legend.labels.color') },
	'#e3e8f0', 'and its legend follows a switch to dark mode');

is_deeply([ $browser->script_errors ], [], 'no script failed');
$_->quit for $admin, $other;
$console->stop;
done_testing();
