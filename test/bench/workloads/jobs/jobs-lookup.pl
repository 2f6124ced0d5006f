use strict;
use warnings FATAL => 'all';

use Bench::Jobs;
use Bench::Measure qw(compare ratio);
use Bench::Report qw(number);
use Bench::Server qw(create_database pgbench sql);
use Bench::Settings qw(scaled);
use Bench::Side qw(scripted);
use List::Util qw(max);

# BENCH_SCALE leaves the short backlog alone, since it must outlast a round of cancelling.
my ($SHORT, $BATCH, $FILL_CLIENTS) = (100_000, 1000, 2);

# Steps of this prime visit every id of a range once, each far from the last.
my $STRIDE = 15_485_863;

my $in_bulk = sub {
	my ($queue, $count, $script) = @_;
	pgbench($queue->{database}, "SET synchronous_commit = off;\n$script",
		$FILL_CLIENTS, '--transactions=' . $count / $BATCH / $FILL_CLIENTS);
	return;
};

# Enqueues COUNT messages, whose ids count from FIRST. Returns that range.
my $fill = sub {
	my ($queue, $first, $count) = @_;
	$in_bulk->(
		$queue, $count,
		join "\n", "\\set before $first - 1 + (:n * :clients + :client_id) * $BATCH", '\set n :n + 1',
		$queue->enqueue($BATCH, id => ':before::bigint + i'));
	$queue->vacuum;
	return { queue => $queue, first => $first, count => $count };
};

# A round goes on where the last one stopped, so that it finds no page cached by asking again.
my $visitor = sub {
	my ($range, $statement, $restore) = @_;
	my $queue = $range->{queue};
	my $id = sub { "$range->{first} + ($_[0]) * $STRIDE % $range->{count}" };
	my $calls;
	$range->{visited} //= 0;
	return scripted(
		$queue,
		script => sub {
			join "\n", '\set id ' . $id->("$range->{visited} + :n * :clients + :client_id"), '\set n :n + 1', $statement;
		},
		messages => 1,
		checkpoint => 0,
		prepare => sub { $calls = $_[0] * $_[1] },
		finish => sub {
			sql($queue->{database}, $queue->enqueue($calls, id => $id->("$range->{visited}::bigint + i - 1"))) if $restore;
			$range->{visited} += $calls;
		});
};

# pgbench fails unless the call finds its message.
my $tracker = sub {
	my ($range, $state) = @_;
	return $visitor->($range, "SELECT * FROM dbqueue.track('$range->{queue}{name}', :id) WHERE state = '$state' \\gset");
};

# What a round has cancelled is enqueued again after it, so the backlog keeps its length.
my $canceller = sub {
	my ($range) = @_;
	return $visitor->($range, "SELECT true AS gone WHERE dbqueue.cancel('$range->{queue}{name}', :id) = 1 \\gset", 1);
};

my $contest = sub {
	my ($title, @sides) = @_;
	compare($title, \@sides, ratio(@sides, must => 0.8, aim => 1));
	return;
};

return {
	about => 'track and cancel, one to a transaction, with ids from all over a long backlog or history',
	run => sub {
		my $database = create_database('bench');
		my @waiting = map { $fill->(Bench::Jobs->new($database, "jobs_$_", 'packaged', label => number($_)), 1, $_) }
		  $SHORT * max(2, scaled(100)), $SHORT;
		sql($database, 'CHECKPOINT');
		$contest->('Track, by the number waiting', map { $tracker->($_, 'ready') } @waiting);
		$contest->('Cancel, by the number waiting', map { $canceller->($_) } @waiting);

		# The same messages now become the history.
		my @fresh;
		for my $range (@waiting)
		{
			my $queue = $range->{queue};
			$queue->keep_history('1 day');
			$in_bulk->($queue, $range->{count}, $queue->dequeue_all($BATCH));
			sql($database, "TRUNCATE $queue->{table}; VACUUM $queue->{history}");
			push @fresh, $fill->($queue, $range->{count} + 1, $SHORT);
		}
		sql($database, 'CHECKPOINT');
		$contest->('Track, by the number in history', map { $tracker->($_, 'done') } @waiting);
		$contest->('Cancel among 100,000, by the number in history', map { $canceller->($_) } @fresh);
	},
};
