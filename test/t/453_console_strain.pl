# The console's pages with long names, large messages and a network that goes silent.
use strict;
use warnings FATAL => 'all';

use DBQueue::Console;
use DBQueue::Operator qw(shows start);
use DBQueue::Proxy;
use DBQueue::Test qw(new_node wait_for);
use Test::More;

my $node = new_node('main');
$node->safe_psql('postgres', <<~'SQL');
	SELECT dbqueue.create_queue('long_' || repeat('x', 40) || n) FROM generate_series(1, 2) n;
	SELECT dbqueue.create_queue('scans');
	SELECT count(dbqueue.enqueue('scans', to_jsonb(repeat('x', 100000) || n))) FROM generate_series(1, 60) n;
	SQL
my $proxy   = DBQueue::Proxy->new($node);
my $console = DBQueue::Console->new($proxy);
my $browser = start($console);

sub listed
{
	return $browser->evaluate('[...document.querySelectorAll(".messages tbody tr")].map((r) => r.dataset.key).join()');
}

shows('//main', qr/xxx1\n.*xxx2\n/s, 'long names can be told apart');

$browser->click(q{//*[@data-key = 'queue default:local:scans']});
wait_for(\&listed, join(',', 1 .. 25), 'a page of large messages is filled');
like($browser->evaluate('performance.getEntries().find(({ name }) => name.includes("api/messages")).name'),
	qr/&stretch=2$/, 'by requests that start short');
$browser->click(q{//button[. = 'Next']});
wait_for(\&listed, join(',', 26 .. 50), 'and so is the next');
$browser->type(q{//input[@name = 'text']}, 'x59');
$browser->click(q{//button[. = 'Search']});
wait_for(\&listed, 59, 'they can be searched');

$proxy->order('freeze');
shows(q{//*[@id = 'outage']}, qr/slow to answer|cannot be reached/, 'the page says when the database goes silent');
is_deeply([ $browser->script_errors ], [], 'no script failed');
ok($console->stop('INT'), 'Ctrl-C still ends the console');

done_testing();
