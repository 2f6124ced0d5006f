# One psql connection that stays open between statements, for tests of concurrent transactions.
#
#   my $session = DBQueue::Session->new($node, dbname => 'postgres', user => 'alice');
#   $session->query('SELECT 1, 2');          # "1|2"; dies on an error
#   $session->query_error('SELECT 1/0');     # "ERROR:  22012: division by zero"; '' if none
#   $session->send_query('SELECT ...');      # returns at once
#   $session->is_done;                       # has it finished?
#   $session->wait_result;                   # or wait_error: like query and query_error
#   $session->notices;                       # all that the last call wrote to stderr
#   $session->pid;
#   $session->quit;
#
# A call may hold several statements; as in psql, those after a failed one still run.
package DBQueue::Session;

use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use IPC::Run ();
use PostgreSQL::Test::Utils ();
use Time::HiRes qw(time);

# psql prints this on both of its outputs after each call.
my $END_MARK = '__end_of_call__';

sub new
{
	my ($class, $node, %options) = @_;
	my $self = bless { stdin => '', stdout => '', stderr => '', notices => '' }, $class;
	my @psql = (
		$node->installed_command('psql'),
		qw(--no-psqlrc --no-align --tuples-only --quiet --set=VERBOSITY=verbose),
		'--dbname=' . ($options{connstr} // $node->connstr($options{dbname} // 'postgres')),
		defined $options{user} ? "--username=$options{user}" : ());

	# The timer only makes pump return now and then, so that _finish_call can watch the clock.
	$self->{timer} = IPC::Run::timer(1);
	$self->{psql} =
	  IPC::Run::start(\@psql, \$self->{stdin}, \$self->{stdout}, \$self->{stderr}, $self->{timer});
	$self->{pid} = $self->query('SELECT pg_catalog.pg_backend_pid()');
	return $self;
}

sub pid
{
	my ($self) = @_;
	return $self->{pid};
}

sub notices
{
	my ($self) = @_;
	return $self->{notices};
}

sub query
{
	my ($self, $sql) = @_;
	$self->send_query($sql);
	return $self->wait_result;
}

sub query_error
{
	my ($self, $sql) = @_;
	$self->send_query($sql);
	return $self->wait_error;
}

sub send_query
{
	my ($self, $sql) = @_;
	croak "the session is still running: $self->{running}" if defined $self->{running};
	croak 'the session has ended' if $self->{ended};

	$self->{running} = $sql;
	utf8::encode($sql) if utf8::is_utf8($sql);
	$self->{stdin} .= "$sql\n;\n\\echo $END_MARK\n\\warn $END_MARK\n";
	$self->_pump('pump_nb') while length $self->{stdin} && !$self->{ended};
	return;
}

sub is_done
{
	my ($self) = @_;
	$self->_pump('pump_nb');
	return $self->_has_answer;
}

sub wait_result
{
	my ($self) = @_;
	my $sql = $self->{running};
	my ($rows, $error) = $self->_finish_call;
	croak "$error\nwhile running: $sql" if length $error;
	return $rows;
}

sub wait_error
{
	my ($self) = @_;
	my (undef, $error) = $self->_finish_call;
	return $error;
}

# Closes the connection. In mid-statement, that is a client that vanishes without cancelling.
sub quit
{
	my ($self) = @_;
	my $psql = delete $self->{psql} or return;
	if (defined $self->{running} || $self->{ended})
	{
		$psql->kill_kill;
	}
	else
	{
		$self->{stdin} .= "\\quit\n";
		$psql->finish;
	}
	$self->{ended} = 1;
	return;
}

sub _pump
{
	my ($self, $method) = @_;
	return if $self->{ended};
	$self->{timer}->start(1);

	# Writing to a psql that has just exited raises an exception.
	my $alive = eval { $self->{psql}->$method; $self->{psql}->pumpable };
	$self->{ended} = 1 if !$alive;
	return;
}

sub _has_answer
{
	my ($self) = @_;
	return $self->{ended} || 2 == grep { /$END_MARK\n\z/ } @{$self}{qw(stdout stderr)};
}

# Returns the rows, and the text from the first error on.
sub _finish_call
{
	my ($self) = @_;
	croak 'no query was sent' if !defined $self->{running};
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;
	while (!$self->_has_answer)
	{
		croak "timed out running: $self->{running}" if time > $deadline;
		$self->_pump('pump');
	}

	my ($rows, $notices) = map { s/\n?(?:$END_MARK\n)?\z//r } @{$self}{qw(stdout stderr)};
	$notices =~ s/^LOCATION:  .*\n?//mg;
	chomp $notices;
	@{$self}{qw(stdout stderr running notices)} = ('', '', undef, $notices);

	my ($error) = $notices =~ /^((?:ERROR|FATAL|PANIC):  .*)/ms;
	$error //= $self->{ended} ? "psql ended: $notices" : '';
	return ($rows, $error);
}

1;
