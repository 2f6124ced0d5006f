# Runs two sides in turn and reports their ratio.
#
# A side is a hash:
#   label         its name in the report
#   queue         a Bench::Queue or Bench::Table
#   script        the pgbench script
#   messages      how many messages one run of the script handles
#   change        by how many one run changes the length of the queue
#   prepare       optional; called before each round with the number of messages it will handle
#   clients       optional; by default that of the settings
#   transactions  optional; runs of the script in a round, by default enough for the set time
#
# Or it has just a label and `measure`, a function that runs one round and returns messages a second.
package Bench::Measure;

use strict;
use warnings FATAL => 'all';

use Bench::Server qw(pgbench sql);
use Carp qw(croak);
use Exporter qw(import);
use List::Util qw(max min);
use POSIX qw(ceil);

our @EXPORT_OK = qw(%SETTING compare count_misses missed_targets time_query);

our %SETTING = (clients => 4, rounds => 3, seconds => 1.5);
for my $name (keys %SETTING)
{
	my $variable = "BENCH_\U$name";
	my $value = $ENV{$variable} // next;
	my ($form, $kind) = $name eq 'seconds' ? (qr/^\d*\.?\d+\z/, 'number') : (qr/^\d+\z/, 'integer');
	die "$variable must be a positive $kind, not \"$value\"\n" if $value !~ $form || $value == 0;
	$SETTING{$name} = $value;
}

my @missed;

sub missed_targets
{
	return @missed;
}

# compare(TITLE, TARGET, SIDE, BASELINE). TARGET is the lowest acceptable ratio, or undef.
sub compare
{
	my ($title, $target, @sides) = @_;
	my @transactions = map { $_->{measure} ? 1 : $_->{transactions} // _calibrate($_) } @sides;
	sql('postgres', 'CHECKPOINT');

	my (@rates, @ratios);
	for my $round (1 .. $SETTING{rounds})
	{
		push @{ $rates[$_] }, _run($sides[$_], $transactions[$_]) for $round % 2 ? (0, 1) : (1, 0);
		push @ratios, $rates[0][-1] / $rates[1][-1];
	}

	print "  $title\n";
	_print_row($sides[$_]{label}, _summary('%.0f', @{ $rates[$_] }), 'messages/s') for 0, 1;
	_print_row(
		'ratio',
		_summary('%.3f', @ratios),
		defined $target ? _verdict($title, "at least $target", _median(@ratios) >= $target) : ());
	return;
}

# Calls a function once a round. It returns how many messages were missed, and none may be.
sub count_misses
{
	my ($title, $round) = @_;
	my @misses = map { $round->() } 1 .. $SETTING{rounds};
	print "  $title\n";
	_print_row('missed', _summary('%.0f', @misses), _verdict($title, 'none', max(@misses) == 0));
	return;
}

# Times a query once a round, each time on a new connection.
sub time_query
{
	my ($database, $query, $limit_ms) = @_;
	my @times = map { 1000 / (pgbench($database, $query, 1, '--transactions=1'))[0] }
	  1 .. $SETTING{rounds};
	print "  $query\n";
	_print_row(
		'ms',
		_summary('%.1f', @times),
		_verdict($query, "under $limit_ms", _median(@times) < $limit_ms));
	return;
}

# A round is a fixed number of transactions, so that a consumer's queue can be filled to fit it.
# This short run finds that number, and warms the side up.
sub _calibrate
{
	my ($side) = @_;
	my $rate = _run($side, max(400, 2000 / $side->{messages}));
	return ceil($rate / $side->{messages} * $SETTING{seconds});
}

# Returns messages a second.
sub _run
{
	my ($side, $wanted) = @_;
	return $side->{measure}->() if $side->{measure};

	my $queue = $side->{queue};
	my $clients = $side->{clients} // $SETTING{clients};
	my $each = ceil($wanted / $clients);
	$side->{prepare}->($each * $clients * $side->{messages}) if $side->{prepare};

	my $before = _length($queue);
	my ($rate, $transactions) =
	  pgbench($queue->{database}, $side->{script}, $clients, "--transactions=$each");
	my $change = _length($queue) - $before;

	# A consumer that finds nothing is fast, so a round in which one did is worthless.
	my $expected = $transactions * $side->{change};
	croak "$side->{label}: the length of $queue->{table} changed by $change, not $expected; "
	  . "a consumer ran dry or messages were lost in:\n$side->{script}\n"
	  if $change != $expected;
	return $rate * $side->{messages};
}

sub _length
{
	my ($queue) = @_;
	return sql($queue->{database}, "SELECT count(*) FROM $queue->{table}");
}

sub _median
{
	my (@values) = @_;
	@values = sort { $a <=> $b } @values;
	return ($values[ $#values / 2 ] + $values[ @values / 2 ]) / 2;
}

sub _summary
{
	my ($format, @values) = @_;
	return sprintf($format, _median(@values)), sprintf("($format-$format)", min(@values), max(@values));
}

sub _verdict
{
	my ($title, $target, $met) = @_;
	push @missed, $title if !$met;
	return "target $target: " . ($met ? 'met' : 'MISSED');
}

sub _print_row
{
	my ($label, $median, $spread, $note) = @_;
	print sprintf('    %-20s %9s %-18s %s', $label, $median, $spread, $note // '') =~ s/ +\z//r, "\n";
	return;
}

1;
