# A QTM's memory and descriptors level off, whatever the backlog and however often it reconnects.
use strict;
use warnings FATAL => 'all';

use DBQueue::Proxy;
use DBQueue::Random qw(scaled);
use DBQueue::Session;
use DBQueue::Sites qw(new_pair new_route qtm_pid reach wait_for_status);
use DBQueue::Test  qw(memory_below peak_private_kilobytes process_kilobytes wait_for);
use Test::More;

plan skip_all => 'needs /proc' if !-e '/proc/self/status';

my ($source, $target) = new_pair(conf => q{dbqueue.remote_timeout = '1 d'});
my ($here, $there) = map { DBQueue::Session->new($_) } $source, $target;
my $proxy = DBQueue::Proxy->new($target);

reach($source, 'site', $proxy);
new_route($source, $target, 'orders');
wait_for_status($source, 'orders', 'running|0|', 'the transfer runs');
my $pid         = qtm_pid($source);
my $descriptors = sub { scalar grep { (readlink($_) // '') !~ m{^/} } glob "/proc/$pid/fd/*" };

my $work = sub {
	my ($batches, $failures) = @_;
	my $connections = $proxy->order('refuse');
	$here->query(q{SELECT dbqueue.run_now('orders')})
	  while $proxy->order('count') < $connections + $failures;
	$proxy->order('pass');

	for (1 .. $batches)
	{
		$here->query(q{SELECT dbqueue.enqueue('orders', '0')});
		$there->query(q{SELECT FROM dbqueue.dequeue('orders', wait => '1 day')});
	}
};
$work->(200, 50);
my ($memory, $open) = (process_kilobytes($pid)->{RssAnon}, $descriptors->());
$work->(scaled(1000), scaled(300));
memory_below(process_kilobytes($pid)->{RssAnon} - $memory, 1024, 'batches and failures leave no memory behind');
wait_for($descriptors, $open, 'nor descriptors');

# Each transfer's backlog is more than it may have under way, and the target reads nothing for now.
my ($TRANSFERS, $MESSAGES) = (60, 4);
$there->query(q{SELECT dbqueue.create_queue('bulky')});
$here->query(<<~"SQL");
	SELECT dbqueue.create_queue('bulky', role => 'source'), dbqueue.create_queue('near');
	SELECT dbqueue.create_transfer('bulky' || n, 'bulky', 'far:site:bulky')
	FROM generate_series(1, $TRANSFERS) n;
	SELECT dbqueue.create_transfer('near', 'bulky', 'near');
	SELECT dbqueue.enqueue('bulky', '0');
	SQL
my $backlog = sub { $here->query('SELECT sum(backlog) FROM dbqueue.services') };
wait_for($backlog, 0, 'sixty transfers share a connection');
$proxy->order('freeze');
$here->query(
	"SELECT dbqueue.enqueue('bulky', to_jsonb(repeat('x', 1100000))) FROM generate_series(1, $MESSAGES)");
wait_for($backlog, $TRANSFERS * $MESSAGES, 'each has had its turns at a backlog of large messages');
$proxy->order('pass');
wait_for($backlog, 0, 'which then moves');
is($there->query('SELECT count(*) FROM dbq.bulky'), $TRANSFERS * ($MESSAGES + 1), 'whole');

$here->query(
	q{SELECT dbqueue.enqueue('orders', to_jsonb(repeat('x', 1000000))) FROM generate_series(1, 120)});
wait_for($backlog, 0, 'so does one of more than 100 MB');

memory_below(peak_private_kilobytes($pid), 100 * 1024, 'and private memory never reached 100 MB');
is(qtm_pid($source), $pid, 'all in one process');

$_->quit for $here, $there;
done_testing();
