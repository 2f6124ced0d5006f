# Turns recorded comparisons into Markdown, which is also what the terminal shows.
package Bench::Report;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);
use List::Util qw(any max min pairkeys uniq);

our @EXPORT_OK = qw(comparison_text median missed_targets number report_text);

my @FIGURES = (
	rate => 'messages/s',
	wal => 'WAL bytes/message',
	median => 'median latency, µs',
	p99 => 'p99 latency, µs',
	cpu => 'server CPU, µs/message',
	wakeups => 'wake-ups/message',
	idle => 'idle CPU, ms/s',
	ms => 'ms',
	missed => 'messages missed',
	size => 'peak MB');
my %HEADING = @FIGURES;

sub median
{
	my (@values) = @_;
	@values = sort { $a <=> $b } @values;
	return ($values[ $#values / 2 ] + $values[ @values / 2 ]) / 2;
}

sub number
{
	my ($value) = @_;
	my $text = sprintf '%.*f', $value >= 100 || $value == 0 ? 0 : $value >= 10 ? 1 : $value >= 0.1 ? 2 : 3, $value;
	1 while $text =~ s/^(\d+)(\d{3})/$1,$2/;
	return $text;
}

sub _summary
{
	my ($values) = @_;
	return '' if !$values;
	my ($median, $lowest, $highest) = map { number($_) } median(@$values), min(@$values), max(@$values);
	return $lowest eq $highest ? $median : "$median ($lowest–$highest)";
}

sub _reaches
{
	my ($ratio, $target) = @_;
	my $median = median(@{ $ratio->{values} });
	return $ratio->{figure} eq 'rate' ? $median >= $target : $median <= $target;
}

sub _target
{
	my ($ratio, $kind) = @_;
	my $target = $ratio->{$kind} // return '';
	my $verdict = _reaches($ratio, $target) ? 'met' : $kind eq 'must' ? '**missed**' : 'not met';
	return ($ratio->{figure} eq 'rate' ? '≥' : '≤') . " $target: $verdict";
}

# Unlike a ratio's target, a limit holds for every round.
sub _within_limit
{
	my ($side, $figure) = @_;
	return max(@{ $side->{figures}{$figure} }) <= $side->{limits}{$figure};
}

sub _cell
{
	my ($side, $figure) = @_;
	my $summary = _summary($side->{figures}{$figure});
	my $limit = ($side->{limits} // {})->{$figure} // return $summary;
	return "$summary; ≤ $limit: " . (_within_limit($side, $figure) ? 'met' : '**missed**');
}

sub _width
{
	my ($text) = @_;
	utf8::decode($text);
	return length $text;
}

# The first row is the heading. Columns with nothing below it are left out.
sub _table
{
	my ($heading, @rows) = @_;
	return '' if !@rows;
	my @columns = grep { my $column = $_; any { $_->[$column] ne '' } @rows } keys @$heading;
	my @widths = map { my $column = $_; max(map { _width($_->[$column]) } $heading, @rows) } keys @$heading;
	my $line = sub {
		my ($row) = @_;
		return join('|', '', (map { " $row->[$_] " . ' ' x ($widths[$_] - _width($row->[$_])) } @columns), "\n");
	};
	return join '', (map { $line->($_) } $heading, [ map { '-' x $_ } @widths ], @rows), "\n";
}

sub _sides_table
{
	my ($sides) = @_;
	my @figures = pairkeys @FIGURES;
	my @rows;
	for my $side (@$sides)
	{
		push @rows, [ $side->{label}, map { _cell($side, $_) } @figures ];
	}
	return _table([ 'Side', @HEADING{@figures} ], @rows);
}

sub _ratios_table
{
	my ($ratios) = @_;
	my @rows = map {
		[ @$_{qw(side rival)}, $HEADING{ $_->{figure} }, _summary($_->{values}), _target($_, 'must'), _target($_, 'aim') ]
	} @$ratios;
	return _table([qw(Side Against In Ratio Must Aim)], @rows);
}

# A comparison may have a `series` in place of sides: a table's rows, the heading first.
sub comparison_text
{
	my ($comparison) = @_;
	return
		"### $comparison->{title}\n\n"
	  . ($comparison->{series} ? _table(@{ $comparison->{series} }) : _sides_table($comparison->{sides}))
	  . _ratios_table($comparison->{ratios});
}

sub missed_targets
{
	my (@comparisons) = @_;
	my @missed;
	for my $comparison (@comparisons)
	{
		push @missed, map { "$comparison->{title}: $_->{side} against $_->{rival}" }
		  grep { defined $_->{must} && !_reaches($_, $_->{must}) } @{ $comparison->{ratios} };
		for my $side (@{ $comparison->{sides} // [] })
		{
			push @missed, map { "$comparison->{title}: $side->{label}" }
			  grep { !_within_limit($side, $_) } keys %{ $side->{limits} // {} };
		}
	}
	return @missed;
}

# One row for each workload and rival, with the layouts side by side.
sub _overview
{
	my (@runs) = @_;
	my @rows;
	for my $comparison (map { @{ $_->{comparisons} } } @runs)
	{
		my @ratios = grep { $_->{layout} } @{ $comparison->{ratios} };
		for my $key (uniq map { "$_->{rival}/$_->{figure}" } @ratios)
		{
			my @pair = grep { "$_->{rival}/$_->{figure}" eq $key } @ratios;
			my %values = map { $_->{layout} => $_->{values} } @pair;
			my ($worst) = sort { median(@{ $a->{values} }) <=> median(@{ $b->{values} }) } @pair;
			($worst) = grep { $_ != $worst } @pair if @pair > 1 && $worst->{figure} ne 'rate';
			my $against = $worst->{rival} . ($worst->{figure} eq 'rate' ? '' : " ($HEADING{ $worst->{figure} })");
			push @rows,
			  [
				$comparison->{title}, $against,
				(map { _summary($values{$_}) } qw(visible packaged)),
				(map { _target($worst, $_) } qw(must aim))
			  ];
		}
	}
	return _table([qw(Workload Against Visible Packaged Must Aim)], @rows);
}

sub _run_text
{
	my ($run) = @_;
	my $settings = join ' ', map { "BENCH_\U$_\E=$run->{settings}{$_}" } sort keys %{ $run->{settings} };
	return "## $run->{name}\n\n\u$run->{about}.\n\n`$settings`; commit $run->{commit}; $run->{date}.\n\n"
	  . join '', map { comparison_text($_) } @{ $run->{comparisons} };
}

sub report_text
{
	my (@runs) = @_;
	my @machines = uniq map { "$_->{hardware}. $_->{versions}.\n\n" } @runs;
	my @missed = missed_targets(map { @{ $_->{comparisons} } } @runs);
	return join '', "# Benchmark\n\n", @machines,
	  "Figures are medians of the rounds, with the lowest and highest in brackets.\n\n",
	  "![Ratios to the rivals](ratios.svg)\n\n",
	  (map { my $group = $_; _overview(grep { $_->{group} eq $group } @runs) } qw(table conditions)),
	  'Targets missed: ' . @missed . "\n\n", (map { "- $_\n" } @missed), @missed ? "\n" : (),
	  map { _run_text($_) } @runs;
}

1;
