# Producers and consumers of every kind race for a key's or a queue's last place, and for the last of a rate.
# DBQUEUE_SCALE=10 runs ten times as long.
use strict;
use warnings FATAL => 'all';

use DBQueue::Holds  qw(holds_faults holds_schema);
use DBQueue::Random qw(seed);
use DBQueue::Session;
use DBQueue::Test           qw(new_node wait_for);
use PostgreSQL::Test::Utils qw(append_to_file);
use Test::More;

my $CLIENTS = 10;
my $TURNS   = 50 * ($ENV{DBQUEUE_SCALE} // 1);

my $node      = new_node('main');
my $session   = DBQueue::Session->new($node);
my $directory = PostgreSQL::Test::Utils::tempdir();
my $seed      = seed();
my $queues    = 0;

$session->query(holds_schema());

# NAME, the number of keys, and the arguments of define_limited
my @cases = (
	[ 'one for each key',          3,  'true' ],
	[ 'two for each key',          2,  'true, 2' ],
	[ 'three for the queue',       0,  'false, concurrency => 3' ],
	[ 'one for each, four in all', 40, 'true, 1, 4' ],
	[ 'a rate for the queue',      0,  q{false, rate => 10, period => '40 ms'} ],
	[ 'a rate for each key',       4,  q{true, NULL, key_rate => 4, period => '40 ms'} ],
	[ 'all four limits',           6,  q{true, 2, 5, 3, 12, '30 ms'} ]);

sub race
{
	my ($name, $keys, $limits) = @_;
	my $queue = 'q' . ++$queues;
	my $file  = "$directory/$queue.sql";

	$session->query("TRUNCATE offers, holds; CALL define_limited('$queue', $limits); CALL offer('$queue', 30, $keys)");
	append_to_file($file, <<~"SQL");
		\\set dice random(1, 10)
		\\if :dice = 1
		CALL offer('$queue', 3, $keys);
		\\elif :dice <= 4
		CALL race('$queue', wait => '5 ms');
		\\else
		CALL race('$queue');
		\\endif
		SQL
	$node->command_ok(
		[
			'pgbench',               '--no-vacuum',         "--client=$CLIENTS", '--jobs=2',
			"--transactions=$TURNS", "--random-seed=$seed", "--file=$file",      $node->connstr('postgres')
		],
		"$name: no client meets an error");
	wait_for(sub { $session->query("SELECT FROM hold('$queue', 1000, NULL, '0'); SELECT count(*) FROM dbq.$queue") },
		qr/^0$/m, "$name: no message is stranded");
	is($session->query(holds_faults()), '', "$name: no limit is passed, and each key keeps its order");
	note($session->query(<<~'SQL'));
		SELECT format('%s holds; at most %s of a key and %s of the queue', (SELECT count(*) FROM holds),
			max(of_key), max(of_queue))
		FROM places_in_use
		SQL
	return;
}

for my $memory ('64MB', '0')
{
	$node->append_conf('postgresql.conf', "dbqueue.key_memory = $memory");
	$node->reload;
	wait_for(sub { $session->query('SHOW dbqueue.key_memory') }, $memory, "key_memory is $memory");
	race("$_->[0], key_memory $memory", @$_[ 1, 2 ]) for @cases;
}

# The checks themselves: a queue with no limits, whose books claim that it has them.
$session->query(<<~'SQL');
	TRUNCATE offers, holds;
	SELECT dbqueue.create_queue('free');
	INSERT INTO limits VALUES ('free', 1, 1, 1, 1, '1 h');
	CALL offer('free', 50, 1);
	SELECT hold('free', 20, '1 h', '0');
	SELECT hold('free', 30, NULL, '1 ms');
	SELECT dbqueue.nack('free', receipt, delay => '0') FROM holds WHERE how = 'receive';
	SELECT hold('free', 19, NULL, '0');
	SQL
is(join(' ', $session->query(holds_faults()) =~ /^(\w+):/mg),
	'limits_passed keys_out_of_order heads_passed rates_passed not_done_once',
	'each check finds its fault in a queue without limits');

$session->quit;
done_testing();
