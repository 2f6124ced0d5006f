# Checks that dbqueue.health tells the truth: whatever has outlasted the threshold has a row, and nothing else has.
#
# No check counts on the machine's speed. A stall counts only if the tables show it both before and after a reading of
# health, and a healthy round's threshold is longer than any of its messages can have existed.
package Torture::Health;

use strict;
use warnings FATAL => 'all';

use DBQueue::Random qw(pick);
use DBQueue::Session;
use DBQueue::Test qw(wait_for);
use JSON::PP      qw(decode_json);
use List::Util    qw(any);
use POSIX         qw(ceil);
use Time::HiRes   qw(time);

my $THRESHOLD     = 1;
my $BETWEEN_LOOKS = 0.7;

# The topology has these on purpose: a task that always fails, and servers without memory for keys.
my $PLANTED = qr/^holds dead letters|^its keys do not all fit/;

# new(WORLD, \%TOTALS)
sub new
{
	my ($class, $world, $totals) = @_;
	return bless { %$world, totals => $totals, faults => [], looks => 0, looked_at => 0 }, $class;
}

sub _examine
{
	my ($site, $threshold) = @_;
	return decode_json($site->query("SELECT examine_health($threshold)"));
}

sub _text
{
	my ($site, @rows) = @_;
	return map { $site->name . ": $_->{entity}: $_->{problem}" } @rows;
}

# A queue that could not be checked answers for its services.
sub _look_for_stalls
{
	my ($self, $site) = @_;
	my $reading = _examine($site, $THRESHOLD);

	for my $stall (@{ $reading->{stalls} })
	{
		$self->{totals}{'stalls looked up in health'}++;
		next
		  if any { $_->{entity} eq $stall->{entity} || $_->{entity} eq $stall->{queue} && $_->{problem} =~ /checked/ }
		  @{ $reading->{rows} };
		push @{ $self->{faults} }, $site->name . ": no row for $stall->{entity}", _text($site, @{ $reading->{rows} });
	}
	return $reading;
}

sub _look_for_false_alarms
{
	my ($self, $site) = @_;
	my $threshold = ceil(time - $self->{calm_since}) + 3 * $THRESHOLD;
	my @rows      = grep { $_->{problem} !~ $PLANTED } @{ _examine($site, $threshold)->{rows} };

	return if time - $self->{calm_since} + $THRESHOLD >= $threshold;
	$self->{totals}{'readings of health without faults'}++;
	push @{ $self->{faults} }, _text($site, @rows);
	return;
}

# Call it often under load. Now and then it looks at the next site.
sub sample
{
	my ($self) = @_;
	return if time < $self->{looked_at} + $BETWEEN_LOOKS;

	my $site = $self->{sites}[ $self->{looks}++ % @{ $self->{sites} } ];
	$self->{calm_since} ? $self->_look_for_false_alarms($site) : $self->_look_for_stalls($site);
	$self->{looked_at} = time;
	return;
}

# What has been wrong since the last call.
sub take_faults
{
	my ($self) = @_;
	return splice @{ $self->{faults} };
}

# Once all has arrived, every row must go. A service that was in trouble finds that out at its next try.
sub await_silence
{
	my ($self, $name) = @_;
	return wait_for(sub { join "\n", map { _text($_, @{ _examine($_, $THRESHOLD)->{rows} }) } @{ $self->{sites} } }, '', $name);
}

sub _set_everywhere
{
	my ($self, $command) = @_;
	$_->query("ALTER SYSTEM $command; SELECT pg_reload_conf()") for @{ $self->{sites} };
	return;
}

# without_faults(LOAD), when nothing is under way. A slow machine must not pass for a frozen link.
sub without_faults
{
	my ($self, $load) = @_;

	$self->_set_everywhere(q{SET dbqueue.remote_timeout = '1 h'});
	local $self->{calm_since} = time;
	$self->await_silence('health is empty before a round without faults');
	my $before = $self->{totals}{'readings of health without faults'} // 0;
	$load->(sub { ($self->{totals}{'readings of health without faults'} // 0) - $before >= 2 * @{ $self->{sites} } });
	$self->_set_everywhere('RESET dbqueue.remote_timeout');
	return;
}

# These start a fault that lasts, and return {site, entity, says, end => CODE}. With `after`, it has outlasted the
# threshold at that time of its server's clock. Otherwise it has once its entity has a stall.

sub _spoil_chore
{
	my ($site, $sql, $says) = @_;
	my $session = DBQueue::Session->new($site->node);

	$session->query("SELECT dbqueue.enqueue('chores', '0'); $sql");
	return {
		site   => $site,
		entity => 'chores',
		says   => $says =~ s/PID/$session->pid/er,
		after  => $site->query("SELECT clock_timestamp() + '$THRESHOLD s'"),
		end    => sub { $session->quit }
	};
}

sub _pause_transfer
{
	my ($site, $name) = @_;
	$site->query("SELECT dbqueue.pause('$name')");
	return {
		site   => $site,
		entity => "transfer $name",
		says   => 'it is paused',
		end    => sub { $site->query("SELECT dbqueue.resume('$name')") }
	};
}

sub _break_link
{
	my ($site, $proxy) = @_;
	$proxy->order(pick(qw(refuse freeze)));
	return {
		site   => $site,
		entity => 'transfer hub-north.copies',
		says   => 'it is retrying|waited for up to',
		end    => sub { $proxy->order('pass') }
	};
}

sub _stop_qtm
{
	my ($site) = @_;
	$site->query(q{SELECT dbqueue.stop_qtm('adapters')});
	return {
		site   => $site,
		entity => pick('poller poller', 'handler handler', 'cron south_cron'),
		says   => 'is stopped',
		after  => '-infinity',
		end    => sub { $site->query(q{SELECT dbqueue.start_qtm('adapters')}) }
	};
}

# Judges the fault once it has outlasted the threshold, and says whether it has.
sub _judge
{
	my ($self, $fault) = @_;
	my $site = $fault->{site};

	return 0 if $fault->{after} && $site->query("SELECT clock_timestamp() < '$fault->{after}'") eq 't';
	my $reading = $self->_look_for_stalls($site);
	return 0 if !$fault->{after} && !any { $_->{entity} eq $fault->{entity} } @{ $reading->{stalls} };

	$self->{totals}{'lasting faults'}++;
	push @{ $self->{faults} }, "no row for $fault->{entity} says \"$fault->{says}\"", _text($site, @{ $reading->{rows} })
	  if !any { $_->{entity} eq $fault->{entity} && $_->{problem} =~ /$fault->{says}/ } @{ $reading->{rows} };
	return 1;
}

# outlast(LOAD, MAY END PROCESSES?) keeps several faults up under load, until each has outlasted the threshold.
sub outlast
{
	my ($self, $load, $may_end_processes) = @_;
	my (undef, $south, $office) = my @sites = @{ $self->{sites} };
	my @faults = (
		_spoil_chore(pick(@sites), q{SELECT dbqueue.nack('chores', receipt, '1 day') FROM dbqueue.receive('chores')}, 'failing'),
		_spoil_chore(pick(@sites), q{SELECT dbqueue.receive('chores', lease => '1 day')}, 'leased for .*pid PID\b'),
		_spoil_chore(pick(@sites), 'BEGIN; SELECT dbqueue.' . pick(qw(dequeue receive)) . q{('chores')}, 'pid PID\b.* has held'),
		_pause_transfer($office, pick(qw(hub-books hub-south.tasks))),
		_break_link($office, $self->{links}{north}),
		$may_end_processes ? _stop_qtm($south) : ());
	my @unjudged = @faults;

	$load->(sub { !(@unjudged = grep { !$self->_judge($_) } @unjudged) });
	$_->{end}->() for @faults;
	$_->query('DELETE FROM dbq.chores') for @sites;
	return;
}

1;
