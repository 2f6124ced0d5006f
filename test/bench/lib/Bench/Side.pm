# Sides that run under pgbench, for Bench::Measure.
package Bench::Side;

use strict;
use warnings FATAL => 'all';

use Bench::Server qw(pgbench sql);
use Bench::Settings qw(%SETTING);
use Carp qw(croak);
use Exporter qw(import);
use File::Temp ();
use List::Util qw(max);
use POSIX qw(ceil);

our @EXPORT_OK = qw(consumer cycler named producer scripted);

my $FEWEST_TRANSACTIONS = 5;

# The fields by which the report knows a Bench::Store.
sub named
{
	my ($queue) = @_;
	return map { $_ => $queue->{$_} } qw(label layout family);
}

# scripted(Bench::Store, FIELD => VALUE...). Besides the fields of any side:
#   script        the pgbench script, or a function that returns it for each round
#   messages      how many messages one run of it handles
#   change        by how many one run changes the queue's length; undef if the script checks itself
#   prepare       optional; called before a round, with the clients and the runs that each will make
#   finish        optional; called after it
#   clients       optional; by default that of the settings
#   transactions  optional; runs by each client, by default enough for the set time
#   warm_up       optional; further runs by each client, which are not timed
#   checkpoint    optional; false if the rounds are not to begin with one
sub scripted
{
	my ($queue, %fields) = @_;
	my %side = (named($queue), queue => $queue, clients => $SETTING{clients}, warm_up => 0, checkpoint => 1, %fields);
	my $rate;

	# A round is a number of transactions, so that a consumer's queue can be filled to fit it.
	my $run = sub {
		my ($seconds) = @_;
		my $fitting = ceil(($rate // 0) * $seconds / $side{messages} / $side{clients});
		my $figures = _round(\%side, $side{transactions} // max($FEWEST_TRANSACTIONS, $fitting));
		$rate = $figures->{rate};
		return $figures;
	};
	return {
		%side,
		calibrate => sub { $run->($SETTING{seconds} / 4) for $side{transactions} ? () : (1, 2) },
		measure => sub { $run->($SETTING{seconds}) },
	};
}

# Enqueues COUNT messages to a transaction, into an empty queue.
sub producer
{
	my ($queue, $count, %fields) = @_;
	return scripted(
		$queue,
		script => $queue->enqueue($count),
		messages => $count,
		change => $count,
		finish => sub { $queue->clear },
		%fields);
}

# Takes COUNT messages to a transaction by METHOD, from a new and vacuumed backlog.
sub consumer
{
	my ($queue, $method, $count, %fields) = @_;
	return scripted(
		$queue,
		script => $queue->$method($count),
		messages => $count,
		change => -$count,
		prepare => sub { $queue->stock(@_, $count) },
		finish => sub { $queue->clear },
		%fields);
}

# Enqueues COUNT messages and then dequeues as many, so that the queue keeps its length.
sub cycler
{
	my ($queue, $count, %fields) = @_;
	my $script = $queue->enqueue($count) . "\n" . $queue->dequeue_all($count);
	return scripted($queue, script => $script, messages => $count, %fields);
}

# The checkpoint keeps the next one, and the last side's writes, out of this round.
sub _round
{
	my ($side, $timed) = @_;
	my ($queue, $clients, $each) = (@$side{qw(queue clients)}, $timed + $side->{warm_up});
	sql($queue->{database}, 'CHECKPOINT') if $side->{checkpoint};
	$side->{prepare}->($clients, $each) if $side->{prepare};

	my $script = ref $side->{script} ? $side->{script}->() : $side->{script};
	my $length = defined $side->{change} ? $queue->length_query : 'SELECT 0';
	my $position = q{SELECT pg_current_wal_insert_lsn() - '0/0'};
	my $logs = File::Temp->newdir;
	my ($before, $wal_before) = split /\n/, sql($queue->{database}, "$length; $position");
	my ($rate, $transactions) = pgbench($queue->{database}, $script, $clients,
		"--transactions=$each", '--log', "--log-prefix=$logs/log");
	my ($wal_after, $after) = split /\n/, sql($queue->{database}, "$position; $length");

	# A consumer that finds nothing is fast, so a round in which one did is worthless.
	my ($change, $expected) = ($after - $before, $transactions * ($side->{change} // 0));
	croak "$side->{label}: the length of $queue->{table} changed by $change, not $expected; "
	  . "a consumer ran dry or messages were lost in:\n$script\n"
	  if $change != $expected;
	$side->{finish}->() if $side->{finish};

	return {
		rate => (_steady_rate($logs, $clients * $side->{warm_up}) // $rate) * $side->{messages},
		wal => ($wal_after - $wal_before) / $transactions / $side->{messages},
	};
}

# Transactions a second, without the first tenth, in which new connections fill their caches, and
# the last twentieth, in which some clients have finished.
sub _steady_rate
{
	my ($logs, $warm_up) = @_;
	local @ARGV = glob qq{"$logs/log*"};
	my @ends = sort { $a <=> $b } map { /^(?:\S+ ){4}(\d+) (\d+)/ ? $1 * 1e6 + $2 : () } <<>>;
	splice @ends, 0, $warm_up;
	return if @ends < 20;
	my ($first, $last) = (int(@ends * 0.1), int($#ends * 0.95));
	return 1e6 * ($last - $first) / ($ends[$last] - $ends[$first]);
}

1;
