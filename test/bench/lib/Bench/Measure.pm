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
	if (defined $SETTING{only})
	{
		($sides, @ratios) = _selected($title, $sides, @ratios);
		return if !@$sides;
	}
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

# The ratios that BENCH_ONLY matches, after the sides that they need.
sub _selected
{
	my ($title, $sides, @ratios) = @_;
	return [ grep { "$title: $_->{label}" =~ $SETTING{only} } @$sides ] if !@ratios;
	@ratios = grep { ("$title: $_->{side}{label} against " . _rival_name($_->{rival})) =~ $SETTING{only} } @ratios;
	my %is_needed = map { $_ => 1 } map { @$_{qw(side rival)} } @ratios;
	return ([ grep { $is_needed{$_} } @$sides ], @ratios);
}

sub _rival_name
{
	my ($rival) = @_;
	return $rival->{family} // $rival->{label};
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
		rival => _rival_name($rival),
		values => [ map { $ours->[$_] / $theirs->[$_] } keys @$ours ],
	};
}

1;
