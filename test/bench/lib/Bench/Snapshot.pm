# The speed that is left behind a held snapshot and a stuck first message.
#
# An open transaction that has taken a message holds back every database of its server. So each
# queue has its undisturbed twin on another server.
package Bench::Snapshot;

use strict;
use warnings FATAL => 'all';

use Bench::Measure qw(compare ratio);
use Bench::Peer qw(start_peer);
use Bench::Pgmq;
use Bench::Queue;
use Bench::Server qw(create_database hold start_pgbench);
use Bench::Settings qw(@LAYOUTS);
use Bench::Side qw(scripted);
use Bench::Table;
use Exporter qw(import);

our @EXPORT_OK = qw(behind_snapshot);

# Messages a second through each queue while the snapshot ages. They pass in batches, so that the
# queues can share the time.
my ($LOAD_RATE, $LOAD_BATCH) = (5000, 100);

sub _queues
{
	my ($database, $with_rivals) = @_;
	my @queues = (
		(map { Bench::Queue->new($database, $_, $_) } @LAYOUTS),
		Bench::Queue->new($database, 'leases', 'packaged'),
		Bench::Queue->new($database, 'priorities', 'packaged', ordering => 'priority'),
		$with_rivals ? (Bench::Table->new($database, 'plain', 'packaged'), Bench::Pgmq->new($database)) : ());
	$_->fill(1000) for @queues;
	return @queues;
}

sub _variant
{
	my ($queue) = @_;
	return $queue->{table} =~ /(leases|priorities)/ ? $1 : '';
}

# A receive that finds nothing leaves no array of receipts, and then the ack fails.
sub _script
{
	my ($queue, $count) = @_;
	my $variant = _variant($queue);
	return join "\n", '\set priority random(0, 4)',
	  $queue->enqueue($count, $variant eq 'priorities' ? (priority => ':priority') : ()),
	  $variant eq 'leases' ? $queue->receive_and_ack($count) : $queue->dequeue_all($count);
}

sub _pair
{
	my ($held, $free, $passed) = @_;
	my @variant = _variant($held) || ();
	my $label = join ', ', $held->{label}, @variant;
	my %common = (script => _script($held, 1), messages => 1);
	return [
		scripted($held, %common, label => "$label, held for $passed messages"),
		scripted(
			$free, %common,
			label => "$label, undisturbed",
			family => join(' ', 'its own speed', map { "($_)" } @variant),
			prepare => sub { $free->vacuum })
	];
}

sub behind_snapshot
{
	my ($seconds, %options) = @_;
	my $database = create_database('held');
	my @held = _queues($database, $options{rivals});
	my @free = _queues(start_peer('free')->{database}, $options{rivals});

	my @releases = map { hold($database, $_) } 'BEGIN ISOLATION LEVEL REPEATABLE READ;',
	  join "\n", 'BEGIN;', map { $_->dequeue(1) } @held;
	my @loads = map {
		start_pgbench($database, _script($_, $LOAD_BATCH), 1, "--time=$seconds", '--rate=' . $LOAD_RATE / $LOAD_BATCH)
	} @held;
	my @passed = map { $LOAD_BATCH * ($_->())[1] } @loads;

	my @pairs = map { _pair($held[$_], $free[$_], $passed[$_]) } keys @held;
	compare(
		"After $seconds s behind a held snapshot and a stuck message",
		[ map { @$_ } @pairs ],
		map { ratio(@$_, $_->[0]{layout} ? (must => 0.9, aim => 1) : ()) } @pairs);
	$_->() for @releases;
	return;
}

1;
