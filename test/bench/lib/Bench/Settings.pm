# The conditions of a run. Each can be set in the environment, as BENCH_ROUNDS and so on.
package Bench::Settings;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);
use POSIX qw(ceil);

our @EXPORT_OK = qw(@LAYOUTS %SETTING scaled);

our @LAYOUTS = qw(visible packaged);
our %SETTING = (bytes => 200, clients => 4, rounds => 9, scale => 1, seconds => 0.4);

for my $name (keys %SETTING)
{
	my $variable = "BENCH_\U$name";
	my $value = $ENV{$variable} // next;
	my ($form, $kind) = $name =~ /scale|seconds/ ? (qr/^\d*\.?\d+\z/, 'number') : (qr/^\d+\z/, 'integer');
	die "$variable must be a positive $kind, not \"$value\"\n" if $value !~ $form || $value == 0;
	$SETTING{$name} = 0 + $value;
}

# A body travels in one argument of a command.
die "BENCH_BYTES must be from 20 to 100000\n" if $SETTING{bytes} < 20 || $SETTING{bytes} > 100_000;

if (length $ENV{BENCH_ONLY})
{
	$SETTING{only} = $ENV{BENCH_ONLY};
	eval { qr/$SETTING{only}/ } or die "BENCH_ONLY must be a regular expression: $@\n";
}

# The size of a backlog, or the length of a long run.
sub scaled
{
	my ($usual) = @_;
	return ceil($usual * $SETTING{scale});
}

1;
