use strict;
use warnings FATAL => 'all';

use Bench::Keyed;
use Bench::Measure qw(compare ratio record);
use Bench::Peer qw(restart_peer start_peer);
use Bench::Report qw(number);
use Bench::Server qw(create_database pgbench sql);
use Bench::Settings qw(scaled);
use List::Util qw(max);
use POSIX qw(ceil);
use Time::HiRes qw(time);

my ($MESSAGES_PER_KEY, $FILL_BATCH, $FILL_CLIENTS) = (10, 1000, 2);

my $new_backlog = sub {
	my ($database, $keys, %options) = @_;
	my $queue = Bench::Keyed->new($database, 'backlog', customers => $keys, %options);
	my $batches = ceil($keys * $MESSAGES_PER_KEY / $FILL_BATCH / $FILL_CLIENTS);
	my $script = join "\n", "\\set first (:n * :clients + :client_id) * $FILL_BATCH", '\set n :n + 1',
	  'SET synchronous_commit = off;', $queue->orders($FILL_BATCH, "(:first::integer + i) % $keys");
	pgbench($database, $script, $FILL_CLIENTS, "--transactions=$batches");
	$queue->{label} = number($batches * $FILL_BATCH * $FILL_CLIENTS) . ' waiting over ' . number($keys) . ' keys';
	sql($database, 'CHECKPOINT');
	return $queue;
};

my $set_key = sub {
	my ($queue) = @_;
	my $database = $queue->{database};
	my $began = time;
	$queue->set_key;
	record(
		title => 'Setting the key of a full queue',
		sides => [ { label => $queue->{label}, figures => { ms => [ 1000 * (time - $began) ] } } ],
		ratios => []);
	sql($database, 'CHECKPOINT');

	# Each receive reads some more keys into shared memory. The rounds are to begin when that is over.
	my $warm_up = ceil($queue->{customers} / 50);
	$queue->fill($warm_up);
	pgbench($database, "SET synchronous_commit = off;\n" . $queue->receive_and_ack(1), 1, "--transactions=$warm_up");
	return;
};

# The time is that of the first statement of the first connection. The system's cache stays warm.
my $after_restart = sub {
	my ($peer, $queue) = @_;
	my $measure = sub {
		restart_peer($peer);
		return { ms => 1000 / (pgbench($queue->{database}, $queue->receive(1), 1, '--transactions=1'))[0] };
	};
	return { label => $queue->{label}, limits => { ms => 1000 }, measure => $measure };
};

return {
	about => 'receive and ack in a packaged queue with a long backlog and many keys',
	run => sub {
		# On one server, the long backlog's keys would take the shared memory from the short one's.
		my $peer = start_peer('long');
		my $keys = max($Bench::Keyed::KEYS, scaled(1_000_000));
		my $long = $new_backlog->($peer->{database}, $keys, has_key => 0, skips_vacuum => 1);
		$set_key->($long);
		my $short = $new_backlog->(create_database('bench'), $Bench::Keyed::KEYS);

		# After a checkpoint, nearly every message of so short a round would log images of its pages.
		for my $count (100, 1)
		{
			my @sides = ($long->receiver($count, checkpoint => 0), $short->receiver($count));
			compare("Backlog with keys, receive and ack $count", \@sides, ratio(@sides, must => 0.8, aim => 1));
		}
		compare('The first message after a restart', [ $after_restart->($peer, $long) ]);
	},
};
