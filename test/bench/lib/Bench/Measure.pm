# Runs the sides of a comparison in turn, and records their figures and ratios.
#
# A side is a hash:
#   label      its name in the report
#   measure    a function that runs one round, and returns a hash of the figures in Bench::Report
#   calibrate  optional; called once, before the rounds
#   layout     for one of dbqueue's queues
#   family     optional; the name that a rival shares with its twin for the other layout
package Bench::Measure;

use strict;
use warnings FATAL => 'all';

use Bench::Report qw(comparison_text);
use Bench::Settings qw(%SETTING);
use Exporter qw(import);

our @EXPORT_OK = qw(compare ratio record take_records);

my @records;

# ratio(SIDE, RIVAL, must => N, aim => N, figure => 'rate'). The targets are optional. For any
# figure but the rate, they are upper bounds.
sub ratio
{
	my ($side, $rival, %options) = @_;
	return { side => $side, rival => $rival, figure => 'rate', %options };
}

# compare(TITLE, [SIDE...], RATIO...). A side may have `limits`, a hash of upper bounds on figures.
# Every other round runs backwards, so that drift favours no side. Sides whose ratio matters most
# should be neighbours.
sub compare
{
	my ($title, $sides, @ratios) = @_;
	$_->{calibrate}->() for grep { $_->{calibrate} } @$sides;

	my %figures;
	for my $round (1 .. $SETTING{rounds})
	{
		for my $side ($round % 2 ? @$sides : reverse @$sides)
		{
			my $measured = $side->{measure}->();
			push @{ $figures{$side}{$_} }, 0 + $measured->{$_} for keys %$measured;
		}
	}

	record(
		title => $title,
		sides => [ map { +{ %$_{qw(label limits)}, figures => $figures{$_} } } @$sides ],
		ratios => [ map { _rounds_of_ratio($_, \%figures) } @ratios ]);
	return;
}

sub record
{
	my (%comparison) = @_;
	push @records, \%comparison;
	print comparison_text(\%comparison);
	return;
}

sub take_records
{
	return splice @records;
}

sub _rounds_of_ratio
{
	my ($ratio, $figures) = @_;
	my ($side, $rival) = @$ratio{qw(side rival)};
	my ($ours, $theirs) = map { $figures->{$_}{ $ratio->{figure} } } $side, $rival;
	return {
		%$ratio{qw(figure must aim)},
		side => $side->{label},
		layout => $side->{layout},
		rival => $rival->{family} // $rival->{label},
		values => [ map { $ours->[$_] / $theirs->[$_] } keys @$ours ],
	};
}

1;
