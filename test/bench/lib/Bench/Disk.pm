# Whether tables level off on disk under a steady load.
package Bench::Disk;

use strict;
use warnings FATAL => 'all';

use Bench::Measure qw(record);
use Bench::Report qw(number);
use Bench::Server qw(sql start_pgbench);
use Exporter qw(import);
use List::Util qw(max min pairkeys pairvalues);
use Time::HiRes qw(sleep time);

our @EXPORT_OK = qw($BATCH $RATE watch_sizes);

# Messages a second for each script, and messages in one run of it.
our ($RATE, $BATCH) = (1000, 100);

my ($PERIODS, $SAMPLES_IN_PERIOD) = (10, 6);

# Without a floor of 1 MB, a few pages would look like growth.
sub _growth
{
	my ($label, @peaks) = @_;
	return {
		side => "$label, last 3 tenths",
		rival => 'the 4 before',
		figure => 'size',
		values => [ max(1, @peaks[ -3 .. -1 ]) / max(1, @peaks[ -7 .. -4 ]) ],
		$label eq 'SKIP LOCKED' ? () : (must => 1.1, aim => 1),
	};
}

# SCRIPTS are for pgbench. SIZES are pairs of a label and a query for the bytes that it takes.
sub watch_sizes
{
	my ($database, $seconds, $scripts, @sizes) = @_;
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
		ratios => [ map { my $column = $_; _growth($labels[$column], map { $_->[$column] } @peaks) } keys @labels ]);
	return;
}

1;
