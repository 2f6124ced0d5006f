# Each of the engine's two shortcuts can be turned off by a superuser, with no restart.
use strict;
use warnings FATAL => 'all';

use DBQueue::Session;
use DBQueue::Test qw(enqueue_ids new_node wait_for);
use Test::More;

my $node    = new_node('main', preload => 1, conf => 'autovacuum = off');
my $session = DBQueue::Session->new($node);

sub switch_to
{
	my ($name, $value) = @_;
	$node->safe_psql('postgres', "ALTER SYSTEM SET dbqueue.$name = $value; SELECT pg_reload_conf()");
	return wait_for(sub { $session->query("SHOW dbqueue.$name") }, $value, "$name is $value");
}

# How much a statistic of the primary key grows by a statement, which is rolled back.
sub growth
{
	my ($statistic, $statement) = @_;
	my $read   = qq{SELECT pg_stat_get_xact_$statistic('dbq."q\$no"'::regclass)};
	my @values = split /\n/, $session->query("BEGIN; $read; $statement; $read; ROLLBACK");
	return $values[-1] - $values[0];
}

$session->query(q{SELECT dbqueue.create_queue('q'); CREATE ROLE alice});
my $write = q{SELECT count(dbqueue.enqueue('q', '0')) FROM generate_series(1, 1000); SELECT dbqueue.flush()};
cmp_ok(growth(blocks_fetched => $write), '<', 100, 'a batch fills the index a page at a time');
switch_to(direct_index_writes => 'off');
cmp_ok(growth(blocks_fetched => $write), '>=', 1000, 'or else an entry at a time');

enqueue_ids($node, 'q', 1, 1001);
$session->query(q{SELECT count(*) FROM dbqueue.dequeue('q', 1000)});
my $take = q{SELECT msg_id FROM dbqueue.dequeue('q')};
cmp_ok(growth(tuples_returned => $take), '<', 100, 'a dequeue jumps over dead entries');
switch_to(skip_empty_ranges => 'off');
cmp_ok(growth(tuples_returned => $take), '>=', 1000, 'or else looks at them');
is($session->query($take), 1001, 'and finds the same message');

like($session->query_error("SET ROLE alice; SET dbqueue.$_ = on"), qr/42501/, "only a superuser sets $_")
  for qw(direct_index_writes skip_empty_ranges);
$session->quit;

done_testing();
