# Runs the named workloads and groups, or the group "table", against the server in the PG* variables.
#
# A workload is a file workloads/GROUP/NAME.pl that evaluates to { about => TEXT, run => CODE }. It
# may also have `settings`, which replace those of Bench::Settings.
use strict;
use warnings FATAL => 'all';

use Bench::Measure qw(take_records);
use Bench::Peer qw(stop_peers);
use Bench::Report qw(missed_targets);
use Bench::Results qw(describe_machine results_directory save_runs);
use Bench::Server qw(drop_databases recycle_wal);
use Bench::Settings qw(%SETTING);
use FindBin;
use List::Util qw(any);

# The order of the report. Workloads that are not named here come last.
my @ORDER = qw(enqueue dequeue lease snapshot latency transfer certified one-client many-clients large-bodies
  backlog queues fan-out waiters holders long-snapshot disk jobs-disk
  keys-lease keys-enqueue keys-blocked keys-pgmq keys-backlog keys-snapshot
  jobs-unique jobs-history jobs-lookup jobs-replace
  subscriptions-pgque subscriptions-many subscriptions-latency subscriptions-snapshot);
my %PLACE = map { $ORDER[$_] => $_ } keys @ORDER;

sub find_workloads
{
	my (@wanted) = @_;
	my @found;
	for my $path (glob qq{"$FindBin::RealBin/workloads/*/*.pl"})
	{
		my ($group, $name) = $path =~ m{([^/]+)/([^/]+)\.pl\z};
		push @found, { path => $path, group => $group, name => $name, place => $PLACE{$name} // @ORDER + @found }
		  if any { $_ eq $group || $_ eq $name } @wanted;
	}
	my @sorted = sort { $a->{place} <=> $b->{place} } @found;
	return @sorted;
}

sub run_workload
{
	my ($found, %machine) = @_;
	my $workload = do $found->{path} or die "cannot load $found->{path}: ", $@ || $!, "\n";
	my %own = %{ $workload->{settings} // {} };
	local @SETTING{ keys %own } = values %own;
	print "## $found->{name}\n\n\u$workload->{about}.\n\n";

	my $began = time;
	$workload->{run}->();
	my %run = (%$found{qw(group name place)}, %machine, about => $workload->{about}, settings => {%SETTING});
	$run{comparisons} = [ take_records() ];
	save_runs(\%run) if @{ $run{comparisons} };
	printf "%s took %d s.\n\n", $found->{name}, time - $began;
	return missed_targets(@{ $run{comparisons} });
}

local $| = 1;
my %machine = describe_machine();
print "$machine{hardware}.\n$machine{versions}.\n\n";
recycle_wal('postgres');

my (@missed, @failed);
for my $found (find_workloads(@ARGV ? @ARGV : 'table'))
{
	if (!eval { push @missed, run_workload($found, %machine); 1 })
	{
		print {*STDERR} "$found->{name} failed: $@\n";
		push @failed, $found->{name};
		take_records();
	}
	stop_peers();
	drop_databases();
}

print 'Targets missed: ', scalar @missed, "\n", map { "  $_\n" } @missed;
print 'The results, report and chart are in ', results_directory(), "\n";
die "These workloads failed: @failed\n" if @failed;
