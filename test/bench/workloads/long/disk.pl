use strict;
use warnings FATAL => 'all';

use Bench::Measure qw(record);
use Bench::Peer qw(start_peer);
use Bench::Queue;
use Bench::Report qw(number);
use Bench::Server qw(sql start_pgbench);
use Bench::Settings qw(@LAYOUTS scaled);
use Bench::Table;
use List::Util qw(max min pairkeys pairvalues);
use Time::HiRes qw(sleep time);

my ($RATE, $BATCH) = (1000, 100);
my ($PERIODS, $SAMPLES_IN_PERIOD) = (10, 6);

# Returns the pgbench scripts, and pairs of a label and a query for the bytes that it takes.
my $set_up = sub {
	my ($database) = @_;
	my @stores = (
		(map { Bench::Queue->new($database, $_, $_) } @LAYOUTS),
		Bench::Table->new($database, 'plain', 'packaged'));
	my ($leases, $target) = map { Bench::Queue->new($database, $_, 'packaged') } qw(leases target);
	my $source = Bench::Queue->new($database, 'source', 'packaged', role => 'source');
	sql($database, q{SELECT dbqueue.create_transfer('onward', 'source', 'target')});
	$_->fill($RATE) for @stores, $leases, $target;

	my @scripts = (
		(map { $_->enqueue($BATCH) . $_->dequeue_all($BATCH) } @stores),
		$leases->enqueue($BATCH) . $leases->receive_and_ack($BATCH),
		$source->enqueue($BATCH) . $target->dequeue($BATCH, wait => q{'5 s'}));
	return (
		\@scripts,
		(map { $_->{name} => "SELECT pg_total_relation_size('$_->{table}')" } @stores[ 0, 1 ], $leases, $source, $target),
		"dbqueue's own tables" =>
		  q{SELECT sum(pg_total_relation_size(oid)) FROM pg_class WHERE relnamespace = 'dbqueue'::regnamespace AND relkind = 'r'},
		'SKIP LOCKED' => q{SELECT pg_total_relation_size('plain')});
};

# Without a floor of 1 MB, a few pages would look like growth.
my $growth = sub {
	my ($label, @peaks) = @_;
	return {
		side => "$label, last 3 tenths",
		rival => 'the 4 before',
		figure => 'size',
		values => [ max(1, @peaks[ -3 .. -1 ]) / max(1, @peaks[ -7 .. -4 ]) ],
		$label eq 'SKIP LOCKED' ? () : (must => 1.1, aim => 1),
	};
};

return {
	about => "tables with their indexes, while $RATE messages a second pass through each and autovacuum has its defaults",
	run => sub {
		my $seconds = scaled(600);
		my $database = start_peer('steady', 'autovacuum = on', 'checkpoint_timeout = 5min')->{database};
		my ($scripts, @sizes) = $set_up->($database);
		my @labels = pairkeys @sizes;
		my $began = time;
		my @loads = map { start_pgbench($database, $_, 1, "--time=$seconds", '--rate=' . $RATE / $BATCH) } @$scripts;

		# A sample belongs to the time at which it ends. Any after the load would look like a level.
		my @peaks;
		while (1)
		{
			my @bytes = split /\n/, sql($database, join ';', pairvalues @sizes);
			my $elapsed = time - $began;
			last if $elapsed >= $seconds;
			my $period = $peaks[ $PERIODS * $elapsed / $seconds ] //= [];
			$period->[$_] = max($period->[$_] // 0, $bytes[$_] / 1e6) for keys @bytes;
			sleep $seconds / $PERIODS / $SAMPLES_IN_PERIOD;
		}
		die "the run is too short to sample each tenth of it\n" if grep { !$peaks[$_] } 0 .. $PERIODS - 1;

		# So would a load that fell behind.
		my $slowest = int($BATCH * min(map { ($_->())[1] } @loads) / $seconds);
		die "a load reached only $slowest messages a second\n" if $slowest < $RATE / 2;

		my @rows = map { [ number(($_ + 1) * $seconds / $PERIODS), map { number($_) } @{ $peaks[$_] } ] } keys @peaks;
		record(
			title => "Peak MB in each tenth of $seconds s, at $slowest or more messages a second",
			series => [ [ 'Up to second', @labels ], @rows ],
			ratios => [ map { my $column = $_; $growth->($labels[$column], map { $_->[$column] } @peaks) } keys @labels ]);
	},
};
