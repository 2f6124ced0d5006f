# Token groups between connections, and through a crash.
use strict;
use warnings FATAL => 'all';

use DBQueue::Session;
use DBQueue::Test qw(new_node wait_for_query);
use Test::More;

my $node = new_node('tokens', conf => 'wal_writer_delay = 10s');
$node->safe_psql('postgres', q{SELECT dbqueue.create_token_group('g', 2)});
my %session = map { $_ => DBQueue::Session->new($node) } qw(a b c d);
my $holders = q{SELECT string_agg(instance, ',' ORDER BY fence) FROM dbqueue.tokens};

sub acquire
{
	my ($name) = @_;
	return $session{$name}->query("SELECT dbqueue.acquire_token('g', '$name')");
}

sub start_waiting
{
	my ($name) = @_;
	$session{$name}->send_query("SELECT dbqueue.acquire_token('g', '$name', '1 h')");
	wait_for_query($node, 'SELECT wait_event FROM pg_stat_activity WHERE pid = ' . $session{$name}->pid,
		'Extension', "$name waits");
	return;
}

my ($first, $second) = (acquire('a'), acquire('b'));
cmp_ok($second, '>', $first, 'two tokens, with growing numbers');
is(acquire('c'), '', 'no third');
is($session{c}->query(q{SELECT dbqueue.acquire_token('g', 'c', '100 ms')}), '', 'nor after a wait');

start_waiting('d');
$session{d}->quit;
wait_for_query($node, 'SELECT count(*) FROM pg_stat_activity WHERE pid = ' . $session{d}->pid,
	0, 'a waiter whose client has gone leaves');

start_waiting('c');
$node->safe_psql('postgres', 'SELECT pg_terminate_backend(' . $session{a}->pid . ')');
cmp_ok($session{c}->wait_result, '>', $second, 'a waiter takes over from a connection that ends');
is($node->safe_psql('postgres', $holders), 'b,c', 'the view shows the holders');
$session{a}->query_error('SELECT');
$session{a}->quit;

$session{a} = DBQueue::Session->new($node);
start_waiting('a');
$node->safe_psql('postgres', q{SELECT dbqueue.set_option('token_group', 'g', 'tokens', 1)});
$session{b}->query(q{SELECT dbqueue.release_token('g')});
is(acquire('b'), '', 'with fewer tokens, a release frees none while too many are held');
$session{c}->query('DISCARD ALL');
isnt($session{a}->wait_result, '', 'DISCARD ALL gives a token up');
$session{a}->query(q{SELECT dbqueue.release_token('g')});

# Ahead of the clock, only the log can keep the number.
$node->safe_psql('postgres', q{SELECT setval('dbq."g$tokens"', 9000000000000000)});
my $uncommitted = $session{b}->query(q{BEGIN; SELECT dbqueue.acquire_token('g', 'b')});
$node->stop('immediate');
$node->start;
is($node->safe_psql('postgres', q{SELECT dbqueue.acquire_token('g', 'e') - } . $uncommitted),
	1, 'a number that was never committed is not given again after a crash');

for my $name (qw(a b c))
{
	$session{$name}->query_error('SELECT');
	$session{$name}->quit;
}
done_testing();
