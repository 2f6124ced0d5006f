use strict;
use warnings FATAL => 'all';

use Bench::Jobs;
use Bench::Measure qw(compare ratio);
use Bench::Report qw(number);
use Bench::Server qw(create_database hold pgbench poll sql);
use Bench::Settings qw(scaled);
use Bench::Side qw(scripted);

my $ROUND_CALLS = 1000;

# The delay is short, so that the versions which were replaced come due, and lie in the consumer's way.
# With no delay, a consumer takes the message whenever it can, and the next call enqueues a new one.
my @CASES = (
	{ name => 'delayed', title => 'with a delay and a consumer', delay => q{, delay => '1 s'}, is_polled => 1 },
	{ name => 'polled', title => 'with no delay and a consumer', delay => '', is_polled => 1 },
	{ name => 'alone', title => 'with no delay and no consumer', delay => '', is_polled => 0 });

my $replace = sub {
	my ($queue, $case) = @_;
	return "SELECT * FROM dbqueue.enqueue_unique('$queue->{name}', 'the key', :json, 'replace'$case->{delay});";
};

# Returns a function that stops it.
my $start_consumer = sub {
	my ($queue, $case) = @_;
	return $case->{is_polled} ? poll($queue->{database}, "SELECT count(*) FROM dbqueue.dequeue('$queue->{name}');") : sub { };
};

# Each call is a transaction of its own, but only the timed ones wait for the disk.
my $age = sub {
	my ($queue, $case, $calls) = @_;
	local $Bench::Server::PLANNING = "$Bench::Server::PLANNING -c synchronous_commit=off";
	my $stop = $start_consumer->($queue, $case);
	pgbench($queue->{database}, $replace->($queue, $case), 1, "--transactions=$calls");
	$stop->();
	return;
};

# RENEW is called before each round.
my $replacer = sub {
	my ($queue, $case, $renew) = @_;
	my $stop;
	return scripted(
		$queue,
		script => $replace->($queue, $case),
		messages => 1,
		clients => 1,
		transactions => $ROUND_CALLS,
		prepare => sub { $renew->(); $stop = $start_consumer->($queue, $case) },
		finish => sub { $stop->() });
};

my $contest = sub {
	my ($database, $case, $calls) = @_;
	my $old = Bench::Jobs->new($database, $case->{name}, 'packaged', label => 'after ' . number($calls));
	$age->($old, $case, $calls);

	# So that the sides can take turns, the first calls are made again in each round, in a new queue.
	my $create = sub { Bench::Jobs->new($database, "$case->{name}_new", 'packaged', label => 'the first 1,000') };
	my $new = $create->();
	my $renew = sub { sql($database, "SELECT dbqueue.drop_queue('$new->{name}', force => true)"); $create->() };
	my @sides = ($replacer->($old, $case, sub { }), $replacer->($new, $case, $renew));
	compare("Replacing one key, $case->{title}", \@sides, ratio(@sides, must => 0.8, aim => 1));

	my @polls = map { scripted($_, script => $_->dequeue(1), messages => 1, clients => 1, transactions => $ROUND_CALLS) }
	  $old, $new;
	compare("Empty polls after replacing one key, $case->{title}", \@polls, ratio(@polls)) if $case->{is_polled};
	return;
};

return {
	about => 'one client replaces the message of one unique key behind a held snapshot; a consumer polls every 10 ms',
	run => sub {
		my $database = create_database('held');
		my $release = hold($database, 'BEGIN ISOLATION LEVEL REPEATABLE READ;');
		$contest->($database, $_, scaled(100_000)) for @CASES;
		$release->();
	},
};
