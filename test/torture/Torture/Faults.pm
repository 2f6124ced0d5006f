# The faults of one round: each kind once, in random order and at random places.
package Torture::Faults;

use strict;
use warnings FATAL => 'all';

use DBQueue::Random qw(pick);
use List::Util      qw(shuffle);
use Torture::Maintenance;

sub _terminate
{
	my ($condition) = @_;
	return sub {
		my ($world, $site, $choice) = @_;
		for my $candidate ($site, @{ $world->{sites} })
		{
			return 1 if $candidate->terminate($condition, $choice);
		}
		return 0;
	};
}

# These end processes whose memory is watched.
my %CRASHES = (
	'servers crashed'       => sub { $_[1]->restart('immediate') },
	'servers restarted'     => sub { $_[1]->restart('fast') },
	'standbys promoted'     => sub { $_[1]->fail_over },
	'QTMs killed'           => sub { $_[1]->kill_qtm($_[2]) },
	'QTMs terminated'       => _terminate(q{backend_type = 'dbqueue qtm'}),
	'companions terminated' => _terminate(q{backend_type = 'dbqueue companion'}),
	'launchers terminated'  => _terminate(q{backend_type = 'dbqueue launcher'}));

my %DEATHS = (
	'clients killed'       => sub { $_[1]->kill_client($_[2]) },
	'clients terminated'   => sub { $_[1]->terminate_client($_[2]) },
	'receivers terminated' => _terminate(q{application_name = 'dbqueue'}),
	'programs killed'      => sub {
		my ($world, undef, $choice) = @_;
		$world->{programs}[ $choice % @{ $world->{programs} } ]->kill_and_restart;
		return 1;
	});

# Each drops services under load and makes them again, in one transaction.
my %REPAIRS = (
	'transfers made again' => sub {
		my ($world, undef, $choice) = @_;
		$_->repair("remake_transfers($choice)") for @{ $world->{sites} };
		return 1;
	},
	'other services made again' => sub {
		my ($world) = @_;
		$_->repair('remake_others()') for @{ $world->{sites} };
		return 1;
	});

my %MAINTENANCE = (
	'queues altered' => sub {
		my ($world, undef, $choice) = @_;
		$_->repair("alter_queues($choice)") for @{ $world->{sites} };
		return 1;
	},
	'queues vacuumed in full' => sub { Torture::Maintenance::vacuum_full($_[1], $_[2]) },
	'tables repacked'         => sub { Torture::Maintenance::repack($_[1], $_[2]) });

# The orders to a proxy that begin and end each. Some outlast the timeout and the workers' leases.
my %OUTAGES = (
	'links cut'                    => [qw(cut pass)],
	'links refused'                => [qw(refuse pass)],
	'links frozen'                 => [qw(freeze pass)],
	'links stranded'               => [qw(strand pass)],
	'links cut after lost replies' => [qw(mute cut)]);
my $LONGEST_OUTAGE = 3;

# plan(WORLD, WITH CRASHES?) returns {at => SECONDS, act => CODE, kind, where} in order of time. Ends
# of outages have no kind. `act` is false if it found no victim.
sub plan
{
	my ($world, $with_crashes) = @_;
	my %strikes = (%DEATHS, %REPAIRS, %MAINTENANCE, $with_crashes ? %CRASHES : ());
	my ($at, @events) = (0.5);

	for my $kind (shuffle sort keys %strikes, keys %OUTAGES)
	{
		my ($site, $choice) = (pick(@{ $world->{sites} }), int rand 1000);
		my %event = (at => $at += rand 1.2, kind => $kind);

		if ($strikes{$kind})
		{
			push @events, { %event, where => $site->name, act => sub { $strikes{$kind}->($world, $site, $choice) } };
			next;
		}
		for my $link ($site->name, pick(qw(plain certified pool)))
		{
			my ($proxy, $begin, $end) = ($world->{links}{$link}, @{ $OUTAGES{$kind} });
			push @events, { %event, where => $link, act => sub { $proxy->order($begin); 1 } },
			  { at => $at + rand $LONGEST_OUTAGE, act => sub { $proxy->order($end) } };
		}
	}
	@events = sort { $a->{at} <=> $b->{at} } @events;
	return @events;
}

1;
