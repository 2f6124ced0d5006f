# A dbqueue command on a socket, and the messages that it has printed.
package Torture::Program;

use strict;
use warnings FATAL => 'all';

use Carp                    qw(croak);
use IPC::Run                ();
use List::Util              qw(max);
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);

# One job in ten fails its first attempt.
my $JOB = <<'SH';
read -r job || exit
case $job in *'7,"msg_type"'*'"msg_attempts":1,'*) exit 1 ;; esac
printf '%s\n' "$job"
SH

my @programs;

END
{
	local $? = $?;
	$_->{process}->kill_kill(grace => 1) for @programs;
}

# Its place for a message counts arrivals. Only after its own death may it print some again.
sub listener
{
	my ($class, $url, $name, $secret) = @_;
	my $place = sub {
		my ($self, $line) = @_;
		my $number = _member($line, 'msg_no');
		return if $number <= $self->{printed_before_death};
		$self->{highest} = max($self->{highest}, $number);
		return ++$self->{arrivals};
	};
	return $class->_new($name, $place, $secret, 'subscribe', $url, '--listener', $name);
}

# Its place is the frame's seq.
sub subscriber
{
	my ($class, $url) = @_;
	return $class->_new('subscriber', sub { _member($_[1], 'seq') }, '', 'subscribe', $url);
}

# Its place is the msg_no.
sub worker
{
	my ($class, $url, $name, $secret) = @_;
	return $class->_new('workers', sub { _member($_[1], 'msg_no') },
		$secret, 'work', $url, '--worker', $name, qw(--tasks 3 -- sh -c), $JOB);
}

sub _member
{
	my ($line, $key) = @_;
	return $line =~ /"$key":(\d+)/ ? $1 : croak "no $key in $line";
}

sub _new
{
	my ($class, $name, $place, $secret, @arguments) = @_;
	my $directory = PostgreSQL::Test::Utils::tempdir();
	my $self      = bless {
		name      => $name,
		place     => $place,
		secret    => $secret,
		arguments => \@arguments,
		output    => "$directory/output",
		errors    => "$directory/errors",
		offset    => 0,
		highest   => 0,
		entries   => [],
	}, $class;

	append_to_file($self->{output}, '');
	$self->_start;
	push @programs, $self;
	return $self;
}

sub _start
{
	my ($self) = @_;
	local $ENV{DBQUEUE_SECRET} = $self->{secret};
	$self->{printed_before_death} = $self->{highest};
	$self->{process}              = IPC::Run::start([ 'dbqueue', @{ $self->{arguments} } ],
		'<', '/dev/null', '>>', $self->{output}, '2>', $self->{errors});
	return;
}

sub _read
{
	my ($self) = @_;
	for my $line (slurp_file($self->{output}, $self->{offset}) =~ /(.*)\n/g)
	{
		$self->{offset} += 1 + length $line;
		my $place = $self->{place}->($self, $line) // next;
		push @{ $self->{entries} }, [ $self->{name}, $place, $line ];
	}
	return;
}

sub check_alive
{
	my ($self) = @_;
	$self->{process}->reap_nb;
	return if $self->{process}->pumpable;
	croak "dbqueue $self->{arguments}[0] has ended by itself: " . substr slurp_file($self->{errors}), -1000;
}

sub kill_and_restart
{
	my ($self) = @_;
	$self->check_alive;
	$self->{process}->signal('KILL');
	$self->{process}->finish;
	$self->_read;
	$self->_start;
	return;
}

# [PROGRAM, PLACE, MESSAGE] for what it has printed since the last call.
sub take_entries
{
	my ($self) = @_;
	$self->_read;
	return splice @{ $self->{entries} };
}

1;
