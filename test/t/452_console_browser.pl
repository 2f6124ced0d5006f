# Chromium builds a topology through the console's forms, and follows an order through it.
use strict;
use warnings FATAL => 'all';

use DBQueue::Console;
use DBQueue::Operator qw(confirm fill press shows start submit);
use DBQueue::Test     qw(new_node wait_for wait_for_query);
use Test::More;

my $node    = new_node('main', preload => 1);
my $console = DBQueue::Console->new($node);
my $browser = start($console);

sub sql
{
	my ($sql) = @_;
	return $node->safe_psql('postgres', $sql);
}

sub close_only_copy
{
	return press(q{//dialog//input[@name = 'is_kept']}, q{//dialog//button[. = 'Close']});
}

sub open_page
{
	my ($tab, $name) = @_;
	$browser->click("//nav/a[starts-with(., '$tab')]");
	shows('//h1', qr/$tab/i, "the page $tab");
	return if !$name;
	$browser->click("//main//td[1]/a[. = '$name']");
	return shows('//h1', qr/^$name/, "the page of $name");
}

shows('//main', qr/no queues yet/, 'an empty database says so');

press('New type');
submit('Created message type takeorder.', name => 'takeorder', columns => 'product text not null, invoice bigint, price numeric');
press('New queue');
fill(name => 'web', role => \'source', layout => \'visible', message_types => ['takeorder']);
shows('//dialog//pre', qr/create_queue\(.*'web'.*'source'.*ARRAY\['takeorder'\].*'visible'/s,
	'a form shows its SQL');
submit('Created queue web.');
press('New queue');
fill(name => 'web', message_types => ['takeorder']);
confirm();
shows('//dialog', qr/"web" already exists/, 'and the error that it meets');
submit('Created queue factory.', name => 'Factory');
press('New service');
$browser->click(q{//dialog//button[strong = 'Transfer']});
submit('Created transfer ship.', name => 'ship', source => \'web', target => \'factory');
shows(q{//*[@data-key = 'service local:ship']}, qr{transfer.*0/s}s, 'the diagram shows the transfer');

my $markup = '<img src=x onerror="window.ran = 1"><script>window.ran = 1</script>';
my ($invoice, $price) = ('9007199254740993', '0.12345678901234567890120');
my $order = qr/(?=.*<img src=x onerror=.*<\/script>)(?=.*: $invoice\b)(?=.*: \Q$price\E\b)/s;
open_page('Queues', 'web');
press('Enqueue');
submit(qr/Enqueued/, 'takeorder:product' => $markup, 'takeorder:invoice' => $invoice, 'takeorder:price' => $price,
	subject => '<b>rush</b>');
wait_for_query($node, q{SELECT body ->> 'product', body -> 'invoice', body -> 'price' FROM dbq.factory},
	"$markup|$invoice|$price", 'the order reaches the target with all its digits');

open_page('Queues', 'factory');
shows('//main//tbody', qr{<b>rush</b>.*$invoice}s, 'and shows there');
wait_for(sub { $browser->evaluate('Object.values(Chart.instances)[0].data.datasets[0].data.at(-1).y') },
	1, 'and in the chart');
press('View');
shows('//dialog', $order, 'it can be viewed, as text');
my $from_markup = 'document.querySelectorAll(":is(main, dialog) :is(img, script, b)").length + (window.ran ?? 0)';
is($browser->evaluate($from_markup), 0, 'its markup made no element');
confirm();

for my $search ([ 'kite', qr/No message matches/ ], [ 'ONERROR', qr/rush/ ])
{
	$browser->type(q{//input[@name = 'text']}, $search->[0]);
	press('Search');
	shows('//main/section[1]', $search->[1], "a search for $search->[0]");
}

press('Dequeue');
submit(qr/Took 1 message out/);
shows('//dialog', $order, 'it is dequeued');
is($browser->evaluate($from_markup), 0, 'still as text');
close_only_copy();
is($node->safe_psql('postgres', 'SELECT count(*) FROM dbq.factory'), 0, 'and is gone');

$node->safe_psql('postgres', q{SELECT dbqueue.create_queue('dead')});
open_page('Queues', 'dead');
open_page('Queues', 'factory');
press('Change');
submit(qr/Changed queue factory/, max_attempts => 1, dead_letter => \'dead');
sql(<<~'SQL');
	SELECT dbqueue.enqueue('factory', '{"product": "kite"}');
	SELECT dbqueue.nack('factory', receipt, reason => '<i>torn</i>') FROM dbqueue.receive('factory');
	SQL
open_page('Health');
shows('//main', qr/dead letters/, 'a dead letter is a problem');
open_page('Overview');
shows('//main', qr/queue dead: holds dead letters/, 'also on the first page');
open_page('Queues', 'dead');
shows('//main//tbody', qr{<i>torn</i>}, 'the list gives its reason');
press('Redrive');
submit('Sent 1 message back.');
is(sql('SELECT count(*) FROM dbq.factory'), 1, 'it is back in its queue');
open_page('Queues', 'factory');
press('View');
$browser->click(q{//dialog//button[. = 'Discard']});
submit(qr/Discarded message/);
is(sql('SELECT count(*) FROM dbq.factory'), 0, 'and then gone');
shows('//main', qr/The queue is empty/, 'it is redriven, and then discarded');

open_page('Services', 'ship');
press('Pause');
submit('Service ship is paused.');
is(sql('SELECT state FROM dbqueue.services'), 'paused', 'as the database says too');
shows('//h1', qr/paused/, 'a transfer is paused');
press('Change');
submit('Changed transfer ship: subject from none to orders.>.', subject => 'orders.>');
shows('//main', qr/Subject\s+orders\.>/, 'changed');
press('Resume');
submit('Service ship is resumed.');
shows('//h1', qr/running/, 'and resumed');

$node->stop;
shows(q{//*[@id = 'outage']}, qr/database cannot be reached/, 'the page says that the database is down');
shows(q{//*[@id = 'outage'][//main[@class = 'stale']]}, qr/as of \d{4}-/, 'and that its figures are old');
$node->start;
shows(q{//*[@id = 'outage']}, '', 'and recovers by itself');
press('Drop');
submit('Dropped transfer ship.');
is(sql('SELECT count(*) FROM dbqueue.services'), 0, 'and is gone');
shows('//main', qr/no services yet/, 'the transfer is dropped');

sql(<<~'SQL');
	CREATE TABLE outbox (id int PRIMARY KEY);
	CREATE FUNCTION ship(dbqueue.message) RETURNS void LANGUAGE sql AS '';
	SQL
my $sockets = 'ipc://' . $node->host;
for my $service (
	[ 'Publisher', name => 'feed',    queue => \'web',     url          => "$sockets/feed" ],
	[ 'Handler',   name => 'handle',  queue => \'factory', function     => 'ship' ],
	[ 'Capture',   name => 'changes', queue => \'dead',    source_table => 'outbox' ],
	[ 'Cron',      name => 'leap',    queue => \'dead',    cron => '0 0 29 2 *', body => '{"n": 1}' ],
	[ 'Poller',    name => 'drain',   queue => \'dead',    source_table => 'outbox', strategy => \'delete' ],
	[ 'Subscription', name => 'audit', queue => \'web', start => \'newest' ],
	[ 'Worker group', name => 'crew', queue => \'dead', url => "$sockets/crew" ])
{
	my ($kind, @fields) = @$service;
	press('New service');
	$browser->click("//dialog//button[strong = '$kind']");
	submit($kind eq 'Worker group' ? qr/secret/ : 'Created ' . lc($kind) . " $fields[1].", @fields);
}
shows('//dialog//pre', qr/^\w{32,}$/, 'a secret is shown');
press(q{//dialog//button[. = 'Copy']});
shows(q{//*[@id = 'notice']}, 'Copied.', 'and can be copied');
confirm();
is(sql(q{SELECT string_agg(name, ' ' ORDER BY name) FROM (SELECT name FROM dbqueue.services UNION SELECT name FROM dbqueue.captures) n}),
	'audit changes crew drain feed handle leap', 'the database has them all');
shows('//main', qr/audit.*web \S+ its consumers.*crew.*drain.*feed.*handle.*leap.*changes/s, 'each kind of service has a form');

open_page('Overview');
$browser->type(q{//input[@type = 'search']}, 'handle');
wait_for(sub { $browser->evaluate('[...document.querySelectorAll("svg a .name")].map((n) => n.textContent).join()') },
	'factory,handle', 'the diagram narrows to the routes through a name');
$browser->type(q{//input[@type = 'search']}, 'audit');
wait_for(sub { $browser->evaluate('[...document.querySelectorAll("svg a .name")].map((n) => n.textContent).join()') },
	'web,audit', 'and a subscription ends its route');

open_page('QTMs');
press('Change');
submit('Changed QTM default: instances from 1 to 2.', instances => 2);
shows('//main', qr/standby/, 'a QTM gets a standby');
open_page('Types');
press('Add column');
submit(qr/note text/, definition => 'note text');
shows('//main', qr/note text/, 'a type gets a column');

my $site = new_node('site');
open_page('Domain');
press('New domain');
submit('Created domain acme.', name => 'acme', data_source => 'hq');
press('New data source');
submit('Created data source boston.', name => 'boston', host => $site->host, port => $site->port, dbname => 'postgres',
	user => $site->safe_psql('postgres', 'SELECT current_user'));
open_page('Overview');
press('New queue');
submit(qr/Defined queue boston:inbox.*next Implement/, name => 'boston:inbox');
press('Implement');
submit(qr/queue inbox\s+create/);
confirm();
is($site->safe_psql('postgres', 'SELECT address FROM dbqueue.queues'),
	'acme:boston:inbox', 'a queue is implemented at another site');
$site->stop;
shows('//main', qr/boston\s*unreachable/, 'whose fault shows in the diagram');

open_page('Types');
shows('//main', qr/boston:inbox/, 'a type lists the queues of other sites too');

is_deeply([ $browser->script_errors ], [], 'no script failed');
$console->stop;
done_testing();
