# Runs the named workloads, or all but the opt-in ones, against the server in the PG* variables.
#
# A workload is a file in workloads/ that evaluates to { about => TEXT, run => CODE, opt_in => 0|1 }.
use strict;
use warnings FATAL => 'all';

use Bench::Measure qw(%SETTING missed_targets);
use Bench::Server qw(drop_databases sql);
use File::Basename qw(basename);
use FindBin;

local $| = 1;
my $directory = "$FindBin::RealBin/workloads";
my @names = @ARGV ? @ARGV : map { basename($_, '.pl') } glob qq{"$directory/*.pl"};

printf "PostgreSQL %s, fsync %s, %d clients, prepared statements, 200-byte bodies.\n",
  (map { sql('postgres', "SHOW $_") } qw(server_version fsync)), $SETTING{clients};
print "Medians of $SETTING{rounds} alternating rounds, with the lowest and highest in brackets.\n";

for my $name (@names)
{
	my $workload = do "$directory/$name.pl" or die "cannot load workload $name: ", $@ || $!, "\n";
	next if $workload->{opt_in} && !@ARGV;
	print "\n$name: $workload->{about}\n";
	$workload->{run}->();
	drop_databases();
}

my @missed = missed_targets();
print "\nTargets missed: ", scalar @missed, "\n", map { "  $_\n" } @missed;
