# Three servers with every kind of service, under random faults; `make torture` runs this for longer.
#
# A round is load with faults, then calm until all has arrived, then an audit. A crash would hide a
# leak, so the later rounds end only clients and connections, and watch the QTMs' resources.
# One round has no faults. Torture::Health watches dbqueue.health throughout.
# Group: extra
# Needs: repack
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../torture";

use DBQueue::Command qw(need_clients);
use DBQueue::Random  qw(seed);
use DBQueue::Test    qw(wait_for);
use Digest::MD5      qw(md5);
use List::Util       qw(max pairs);
use POSIX            qw(fmod);
use Test::More;
use Time::HiRes qw(sleep time);
use Torture::Audit;
use Torture::Faults;
use Torture::Gauge;
use Torture::Health;
use Torture::Topology;

need_clients();
plan skip_all => 'needs /proc' if !-e '/proc/self/status';

my $SECONDS            = $ENV{TORTURE_SECONDS} // 0;
my $SHARE_WITH_CRASHES = 0.6;

my $report = $SECONDS ? \&diag : \&note;
my $seed   = seed();
my $world  = Torture::Topology::build();
my @sites  = @{ $world->{sites} };
my $audit  = Torture::Audit->new($world, Torture::Topology::routes());
my $began  = time;
my ($rounds, $gauge, %total) = (0);
my $health = Torture::Health->new($world, \%total);

sub keep_busy_until
{
	my ($end) = @_;
	while (1)
	{
		$_->keep_busy for @sites;
		$health->sample;
		$gauge->sample if $gauge;
		last           if time + 0.1 > $end;
		sleep 0.1;
	}
	sleep max(0, $end - time);
	return;
}

sub keep_busy_until_true
{
	my ($condition) = @_;
	wait_for(sub { keep_busy_until(time + 0.3); $condition->() ? 1 : 0 }, 1, "round $rounds: health has been examined");
	return;
}

# A fault comes just after a beat, when most is under way. The time that it takes is not counted.
sub load_with_faults
{
	my ($with_crashes) = @_;
	my $beat = $Torture::Site::BEAT_SECONDS;

	srand unpack 'N', md5("$seed $rounds");
	my @events = Torture::Faults::plan($world, $with_crashes);
	$_->begin_round("$seed $rounds") for @sites;

	my $start = time;
	for my $event (@events)
	{
		my $due = $start + $event->{at};
		keep_busy_until($due - fmod($due, $beat) + fmod($event->{at}, $beat / 5));

		my $before = time;
		my $has_hit = $event->{act}->();
		$start += time - $before;
		next if !$event->{kind} || !$has_hit;
		note("$event->{kind}, aimed at $event->{where}");
		$total{ $event->{kind} }++;
	}
	$health->outlast(\&keep_busy_until_true, $with_crashes);
	return;
}

sub load_without_faults
{
	$health->without_faults(
		sub {
			$_->begin_round("$seed $rounds") for @sites;
			keep_busy_until_true(@_);
		});
	return;
}

# Nothing wakes a service here, so a lost wake-up shows. A message can slip past one pass over the
# sites, but not past two.
sub stranded
{
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;
	my ($empty_passes, @left) = (0);

	while ($empty_passes < 2)
	{
		$_->check_alive for @{ $world->{programs} };
		eval { @left = map { $_->drain } @sites; 1 } or return $@;
		$empty_passes = @left ? 0 : $empty_passes + 1;
		next if !@left;
		return join "\n", @left, map { $_->query('TABLE dbqueue.services; TABLE dbqueue.health') } @sites
		  if time > $deadline;
		sleep 0.25;
	}
	return '';
}

# The sites' METHOD returns a count, which is added to that total, and the faults.
sub check_books
{
	my ($method, $counted, $name) = @_;
	my @faults;

	for my $site (@sites)
	{
		my ($count, @found) = $site->$method;
		$total{$counted} += $count;
		push @faults, @found;
	}
	return is(join("\n", @faults), '', $name);
}

# A failure ends the run, since later rounds would inherit it.
sub round
{
	my ($load, @arguments) = @_;
	my $name = 'round ' . ++$rounds;

	$load->(@arguments);
	$_->stop_clients for @sites;
	is(join("\n", $health->take_faults), '', "$name: health has told the truth");
	if (is(stranded(), '', "$name: no message is stranded"))
	{
		$total{ $_->key } += $_->value for pairs $audit->check($name);
		check_books('audit_keys',     'holds of keyed messages', "$name: no key is held twice or out of order");
		check_books('audit_ticks',    'ticks',                   "$name: no tick is missing or repeated");
		check_books('audit_requests', 'absorbed calls',          "$name: no request is lost, and the history is true");
		check_books('audit_readings', 'reads of subscriptions',  "$name: subscriptions are read in order");
		$health->await_silence("$name: health is empty again");
	}
	is(join("\n", map { $_->take_errors } @sites), '', "$name: no unexpected error");
	$report->(sprintf '%s: %d s, %d messages', $name, time - $began, $total{messages} // 0);
	return Test::More->builder->is_passing;
}

sub rounds_until
{
	my ($seconds, $with_crashes) = @_;
	while (round(\&load_with_faults, $with_crashes))
	{
		return 1 if time - $began >= $seconds;
	}
	return 0;
}

# After a crash, the first round of each kind of work fills a process's caches again.
if (rounds_until($SECONDS * $SHARE_WITH_CRASHES, 1) && round(\&load_without_faults) && round(\&load_with_faults, 0))
{
	$gauge = Torture::Gauge->new(@sites);
	if (rounds_until($SECONDS, 0))
	{
		$report->(join "\n", 'The median of each quarter of the rounds without crashes:', $gauge->check);
		my @idle = grep { !$total{$_} } 'deliveries checked for commit order', 'prepared transactions',
		  'holds of keyed messages', 'ticks', 'absorbed calls', 'reads of subscriptions', 'frames', 'dead letters of mail',
		  'stalls looked up in health', 'lasting faults', 'readings of health without faults',
		  map { "messages into $_->[0]" } Torture::Topology::routes();
		is("@idle", '', 'every part had work');
	}
}
$report->(join "\n", "Seed $seed:", map { sprintf '%9d %s', $total{$_}, $_ } sort keys %total);

$_->quit for @sites;
done_testing();
