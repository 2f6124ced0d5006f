# The console shows a database that still has the last release of the extension. A form that needs the
# description of the options asks for the update, and works once that is done.
use strict;
use warnings FATAL => 'all';

use DBQueue::Console;
use DBQueue::Operator qw(fill open_form shows start submit);
use DBQueue::Test     qw(new_node);
use DBQueue::Versions qw(earlier_commit move_data);
use Test::More;

my $old = new_node('main', install_path => earlier_commit());
$old->safe_psql('postgres', <<~'SQL');
	SELECT dbqueue.create_queue('news', role => 'source'), dbqueue.create_queue('jobs');
	SELECT dbqueue.create_transfer('move', 'news', 'jobs'), dbqueue.enqueue('jobs', '"kite"');
	SQL
my $node    = move_data($old);
my $console = DBQueue::Console->new($node);
my $browser = start($console);

for my $page (
	[ ''                         => qr/2 queues and 1 service/ ],
	[ 'queues'                   => qr/jobs.*news/s ],
	[ 'services'                 => qr/move/ ],
	[ 'service/local:move'       => qr/Settings.*Retention/s ],
	[ 'types'                    => qr/any JSON value/ ],
	[ 'qtms'                     => qr/default/ ],
	[ 'domain'                   => qr/stands alone/ ],
	[ 'health'                   => qr/ALTER EXTENSION/ ],
	[ 'events'                   => qr/ALTER EXTENSION/ ],
	[ 'export'                   => qr/Export.*ALTER EXTENSION/s ],
	[ 'queue/default:local:jobs' => qr/ready\s+"kite"/ ])
{
	$browser->evaluate("location.hash = '#/$page->[0]'");
	shows('//main', $page->[1], "the page /$page->[0] works");
}

$browser->click(q{//main//button[. = 'Change']});
shows('//dialog', qr/run ALTER EXTENSION dbqueue UPDATE/, 'a form asks for the update');
$browser->click(q{//dialog//button[. = 'Close']});
is($console->post('run', create_queue => { name => 'made' })->{status}, 200, 'the released routes need none');

open_form('service/local:move', 'Pause');
submit('Service move is paused.');
open_form('queue/default:local:news', 'Drop');
fill(force => []);
shows('//dialog//ul', qr/Queue news, with 0 messages.*Transfer move/s, 'a forced drop lists what will go');
submit('Dropped queue news and transfer move.');
open_form('queue/default:local:jobs', 'Purge');
submit('Removed 1 message.');
is($node->safe_psql('postgres', 'SELECT name, ready FROM dbqueue.queues ORDER BY 1'), "jobs|0\nmade|0",
	'and nor do the forms that act');

$node->safe_psql('postgres', 'ALTER EXTENSION dbqueue UPDATE');
$browser->click(q{//main//button[. = 'Change']});
shows('//dialog', qr/Capacity/, 'after the update the form opens');

is_deeply([ $browser->script_errors ], [], 'no script failed');
$console->stop;
done_testing();
