# Stops a process of a test's own server at a chosen point, with gdb.
#
#   my $debugger = DBQueue::Debugger->new($session->pid);    # the process is now stopped
#   $debugger->run_to('wait_unregister', 'LWLockRelease');   # the first, and then the second
#   $debugger->wait_until_stopped;
#   $debugger->raise_error;                                  # or detach
#
# Needs: gdb
package DBQueue::Debugger;

use strict;
use warnings FATAL => 'all';

use Carp                    qw(croak);
use IPC::Run                ();
use PostgreSQL::Test::Utils ();
use Test::More;

# Skips the whole test where a process may not be traced, so call it before the first check.
sub new
{
	my ($class, $pid) = @_;
	my $self = bless { input => '', output => '' }, $class;

	local $ENV{DEBUGINFOD_URLS} = '';
	$self->{gdb} = IPC::Run::start([ qw(gdb --nx --quiet --readnever --pid), $pid ],
		'<', \$self->{input}, '>&', \$self->{output},
		IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default));
	$self->_send('set confirm off', 'handle all nostop noprint pass');
	if ($self->wait_until_stopped =~ /(ptrace: .*)/)
	{
		$self->detach;
		plan skip_all => $1;
	}
	return $self;
}

sub run_to
{
	my ($self, @functions) = @_;
	return $self->_send(map { ("tbreak $_", 'continue') } @functions);
}

# Returns what gdb has printed.
sub wait_until_stopped
{
	my ($self) = @_;
	$self->_send('echo [stopped]\n');
	$self->{gdb}->pump until $self->{output} =~ /\[stopped\]/;
	croak $self->{output} if $self->{output} =~ /not defined/;
	return substr $self->{output}, 0, length $self->{output}, '';
}

# Makes the process fail where it stands, by an allocation that is too large.
sub raise_error
{
	my ($self) = @_;
	$self->_send('tbreak AbortCurrentTransaction', 'call ((void *(*)(long)) palloc)(-1)');
	$self->wait_until_stopped;
	return $self->detach;
}

sub detach
{
	my ($self) = @_;
	$self->_send('detach', 'quit');
	$self->{gdb}->finish;
	return;
}

sub _send
{
	my ($self, @commands) = @_;
	$self->{input} .= "$_\n" for @commands;
	$self->{gdb}->pump while length $self->{input};
	return;
}

1;
