# The dbqueue command and programs built on libdbqueue, for the TAP tests.
#
#   connect_to($node);                                   # sets the PG* variables
#   my ($status, $out, $err) = dbqueue([ 'enqueue', 'q' ], "1\n");
#   my $process = DBQueue::Command->start([ 'subscribe', $url ], secret => $secret);
#   $process->out; $process->err;                        # all so far
#   $process->signal('INT'); $process->finish;           # the exit status
package DBQueue::Command;

use strict;
use warnings FATAL => 'all';

use Carp                    qw(croak);
use Exporter                qw(import);
use IPC::Run                ();
use PostgreSQL::Test::Utils ();
use Test::More;
use Time::HiRes qw(sleep);

our @EXPORT_OK = qw(bodies compile connect_to dbqueue need_clients run_program);

# make test always has the clients. make installcheck may run where they were left out.
sub need_clients
{
	plan skip_all => 'the dbqueue command is not installed'
	  if !$ENV{DBQUEUE_SANDBOX} && !grep { -x "$_/dbqueue" } split /:/, $ENV{PATH};
	return;
}

sub connect_to
{
	my ($node) = @_;
	@ENV{qw(PGHOST PGPORT PGDATABASE)} = ($node->host, $node->port, 'postgres');
	return;
}

sub exit_status
{
	my ($harness) = @_;
	my $status = ($harness->full_results)[0];
	return $status & 127 ? 'signal ' . ($status & 127) : $status >> 8;
}

sub time_limit
{
	return IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default);
}

sub run_program
{
	my ($command, $input) = @_;
	my ($out, $err) = ('', '');
	my $harness = IPC::Run::start($command, '<', \($input //= ''), '>', \$out, '2>', \$err, time_limit());

	local $SIG{PIPE} = 'IGNORE';
	$harness->finish;
	return (exit_status($harness), $out, $err);
}

sub dbqueue
{
	my ($arguments, $input) = @_;
	return run_program([ 'dbqueue', @$arguments ], $input);
}

# The bodies of printed messages, as text and joined by "|". A JSON parser would round numbers.
sub bodies
{
	my ($output) = @_;
	return join '|', $output =~ /,"body":(.*?)(?:,"receipt":"[^"]*")?\}$/mg;
}

# compile(COMPILER, SOURCE, FLAG...) returns the program. By default it links the installed library.
sub compile
{
	my ($compiler, $source, @flags) = @_;
	my $program = PostgreSQL::Test::Utils::tempdir() . '/program';

	if (!@flags)
	{
		my ($libdir) = split ' ', (run_program([qw(pkg-config --variable=libdir dbqueue)]))[1];
		@flags = split ' ', (run_program([qw(pkg-config --cflags --libs dbqueue)]))[1];
		push @flags, "-Wl,-rpath,$libdir";
	}
	my ($status, undef, $err) =
	  run_program([ $compiler, qw(-Wall -Wextra -pedantic -Werror -o), $program, $source, @flags ]);
	croak "could not compile $source: $err" if $status ne '0';
	return $program;
}

# start(ARGUMENTS, secret => TEXT, input => TEXT, program => PATH). Standard input stays open.
sub start
{
	my ($class, $arguments, %options) = @_;
	my $self = bless { in => $options{input} // '', out => '', err => '' }, $class;

	local $ENV{DBQUEUE_SECRET} = $options{secret} // '';
	$self->{harness} = IPC::Run::start([ $options{program} // 'dbqueue', @$arguments ],
		'<', \$self->{in}, '>', \$self->{out}, '2>', \$self->{err}, time_limit());
	return $self;
}

sub pump
{
	my ($self) = @_;
	return $self if $self->{is_finished} || !$self->{harness}->pumpable;

	# pump_nb asks pumpable again, and dies if the process has ended in between.
	eval { $self->{harness}->pump_nb; 1 } or $@ =~ /^process ended prematurely/ or croak $@;
	return $self;
}

sub out { my ($self) = @_; return $self->pump->{out}; }
sub err { my ($self) = @_; return $self->pump->{err}; }

sub send_input
{
	my ($self, $text) = @_;
	$self->{in} .= $text;
	return $self->pump;
}

sub signal
{
	my ($self, $name) = @_;
	$self->{harness}->signal($name);
	return $self;
}

sub finish
{
	my ($self) = @_;
	$self->{harness}->finish;
	$self->{is_finished} = 1;
	return exit_status($self->{harness});
}

# The exit status, which is "signal 9" for a process that had to be killed after that long.
sub finish_within
{
	my ($self, $seconds) = @_;
	my $deadline = time + $seconds;

	sleep 0.01 while $self->pump->{harness}->pumpable && time < $deadline;
	$self->signal('KILL') if $self->{harness}->pumpable;
	return $self->finish;
}

1;
