# Two listeners, one slow and often restarted, get everything in order through server crashes.
use strict;
use warnings FATAL => 'all';

use DBQueue::Client;
use DBQueue::Test qw(new_node wait_for_query);
use PostgreSQL::Test::Utils ();
use Test::More;

srand 301;

# The WAL writer sleeps, so a crash undoes whatever was not flushed on purpose.
my $node = new_node('main', preload => 1, conf => "wal_writer_delay = 10s\n");
my $url  = 'ipc://' . PostgreSQL::Test::Utils::tempdir_short() . '/q';
$node->safe_psql('postgres',
	"SELECT dbqueue.create_queue('q', role => 'source'); SELECT dbqueue.create_publisher('q', 'q', '$url', true)");

my @listeners = map {
	+{
		name      => $_,
		secret    => $node->safe_psql('postgres', "SELECT dbqueue.add_listener('q', '$_')"),
		confirmed => 0,
	}
} qw(fast slow);
my ($fast, $slow) = @listeners;
my $enqueued = 0;
my @faults;

sub restart
{
	my ($listener) = @_;
	$listener->{client} = DBQueue::Client->new($url, listener => $listener->{name}, secret => $listener->{secret});
	return;
}

# Whatever came before, a fetch must go on right after the last confirmation that was answered.
sub fetch
{
	my ($listener, $max) = @_;
	my @messages = @{ $listener->{client}->ask(op => 'fetch', max => $max)->{messages} };
	my $got      = join ' ', map { $_->{msg_id} } @messages;
	my $due      = join ' ', grep { $_ <= $enqueued } map { $listener->{confirmed} + $_ } 1 .. $max;

	push @faults, "$listener->{name} got ($got) for ($due)" if $got ne $due;
	$listener->{last} = $messages[-1];
	return;
}

sub confirm
{
	my ($listener) = @_;
	my $last  = delete $listener->{last} or return;
	my $reply = $listener->{client}->ask(op => 'confirm', upto => $last->{msg_no});

	push @faults, "$listener->{name} could not confirm" if ($reply->{confirmed} // 0) != $last->{msg_no};
	$listener->{confirmed} = $last->{msg_id};
	return;
}

sub check_status
{
	my $waiting = $node->safe_psql('postgres',
		"SELECT count(*), min(msg_id) FROM dbqueue.delivery_status('q') WHERE status IN ('N', 'P')");
	my $expected = ($enqueued - $slow->{confirmed}) . '|' . ($slow->{confirmed} + 1);
	return is($waiting, $expected, 'nothing is complete before both have confirmed');
}

for my $round (1 .. 6)
{
	restart($_) for @listeners;
	confirm($fast);
	for (1 .. 4)
	{
		$node->safe_psql('postgres',
			"SET synchronous_commit = off; SELECT dbqueue.enqueue('q', '0', id => $enqueued + n) FROM generate_series(1, 25) n");
		$enqueued += 25;
		confirm($fast);
		fetch($fast, 100);
		fetch($slow, 1 + int rand 20);
		confirm($slow) if rand() < 0.7;
		restart($slow) if rand() < 0.5;
	}
	confirm($fast) if $round % 2;
	$node->stop('immediate');
	$node->start;
	check_status();
}

for my $listener (@listeners)
{
	restart($listener);
	fetch($listener, $enqueued);
	confirm($listener);
	is($listener->{confirmed}, $enqueued, "the $listener->{name} listener has confirmed all");
}
is_deeply(\@faults, [], 'each got every message, in order');
wait_for_query($node, 'SELECT count(*) FROM dbq.q', 0, 'and the source is empty');

done_testing();
