# Under steady load, autovacuum keeps queues and the catalog from growing, with no tuning.
use strict;
use warnings FATAL => 'all';

use DBQueue::Session;
use DBQueue::Test qw(enqueue_ids new_node wait_for_query);
use Test::More;

# The short nap only makes the test quick.
my $node    = new_node('main', conf => 'autovacuum_naptime = 1s');
my $session = DBQueue::Session->new($node);

# By PostgreSQL's defaults, the standing backlog would put off vacuum until a fifth of it is dead.
$session->query(<<~'SQL');
	SELECT dbqueue.create_queue('orders', role => 'source');
	SELECT dbqueue.create_queue('plant');
	SELECT dbqueue.create_transfer('ship', 'orders', 'plant');
	SELECT FROM dbqueue.enqueue_batch('plant', array_fill('0'::jsonb, '{100000}'),
		delay => '1 day');
	VACUUM ANALYZE dbq.plant;
	SQL

my $ROUND  = 12_000;
my $tables = q{pg_stat_user_tables WHERE schemaname = 'dbq'};
my $size   = "SELECT sum(pg_total_relation_size(relid)) FROM $tables";
my @sizes  = $session->query($size);

for my $round (1 .. 5)
{
	enqueue_ids($node, 'orders', 1, $ROUND);
	my $left = $ROUND;
	$left -= $session->query(q{SELECT count(*) FROM dbqueue.dequeue('plant', 5000, '1 day')})
	  while $left > 0;
	push @sizes, $session->query("$size; SELECT FROM pg_stat_force_next_flush()") =~ s/\s//gr;

	wait_for_query($node,
		"SELECT bool_and(n_tup_del >= $round * $ROUND AND n_dead_tup < $ROUND / 2) FROM $tables",
		't', "round $round: both queues are vacuumed");
}

note("sizes: @sizes");
cmp_ok(
	$sizes[-1] - $sizes[2],
	'<',
	$sizes[1] - $sizes[0],
	'the last three rounds add less than the first alone');

$session->quit;
done_testing();
