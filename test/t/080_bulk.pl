# A million messages in one transaction need little memory.
use strict;
use warnings FATAL => 'all';

use DBQueue::Session;
use DBQueue::Test qw(memory_below new_node process_kilobytes);
use List::Util    qw(max);
use Test::More;
use Time::HiRes qw(sleep);

plan skip_all => 'memory is read from /proc' if $^O ne 'linux';

my $node    = new_node('main', conf => "max_wal_size = 2GB\nautovacuum = off");
my $session = DBQueue::Session->new($node);
my $pid     = $session->pid;

# In megabytes.
sub peak_private_memory
{
	my ($sql) = @_;
	my $peak = 0;

	$session->send_query($sql);
	until ($session->is_done)
	{
		$peak = max($peak, process_kilobytes($pid)->{RssAnon});
		sleep 0.01;
	}
	$session->wait_result;
	$peak > 0 or BAIL_OUT('the query ended before its memory was read');
	return $peak / 1024;
}

$session->query(q{SELECT dbqueue.create_queue('jobs')});
my $peak = peak_private_memory(<<~'SQL');
	SELECT count(dbqueue.enqueue('jobs', to_jsonb(repeat('x', 100)), id => n))
	FROM generate_series(1, 1000000) n
	SQL
memory_below($peak, 100, "enqueuing a million takes $peak MB");
is($session->query('SELECT count(*), count(*) FILTER (WHERE msg_no = msg_id) FROM dbq.jobs'),
	'1000000|1000000', 'they are numbered in order');

$peak = peak_private_memory(<<~'SQL');
	DO $$
	BEGIN
		FOR n IN 1..100000 LOOP
			ASSERT n = (SELECT msg_id FROM dbqueue.dequeue('jobs'));
		END LOOP;
	END $$
	SQL
memory_below($peak, 50, "dequeuing 100,000 one by one takes $peak MB");

$session->quit;
$node->stop('immediate');
done_testing();
