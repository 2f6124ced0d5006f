# A psql that runs a script in the background, and stops at its first error.
#
#   my $runner = DBQueue::Runner->start($node, 'client1', $file);    # the application_name
#   $runner->expect_hit;            # its backend or its server is about to be ended
#   $runner->terminate($session);   # ends its backend
#   $runner->vanish;                # kills psql
#   $runner->has_ended;
#   $runner->unexpected_error;
#   $runner->resolve_orphans($session, 'COMMIT');    # those of DBQueue::Script that it left prepared
package DBQueue::Runner;

use strict;
use warnings FATAL => 'all';

use Carp        qw(croak);
use IPC::Run    ();
use Time::HiRes qw(sleep);

# In conflict with a client that holds rows or is prepared; or terminated.
my $EXPECTED_ERROR = qr/57P01|40001|40P01|55P03/;

sub start
{
	my ($class, $node, $name, $file) = @_;
	my $self = bless { name => $name, stderr => '' }, $class;
	my @psql = (
		$node->installed_command('psql'),
		qw(--no-psqlrc --quiet --set=ON_ERROR_STOP=1 --set=VERBOSITY=verbose --output=/dev/null),
		'--dbname=' . $node->connstr('postgres'),
		"--command=SET application_name = $name; SET lock_timeout = '200 ms'",
		"--file=$file");

	$self->{psql} = IPC::Run::start(\@psql, '<', \undef, '2>', \$self->{stderr});
	return $self;
}

sub expect_hit
{
	my ($self) = @_;
	$self->{was_hit} = 1;
	return;
}

sub terminate
{
	my ($self, $admin) = @_;
	$self->expect_hit;
	$admin->query(
		"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = '$self->{name}'");
	return;
}

sub vanish
{
	my ($self) = @_;
	$self->{psql}->signal('KILL') if $self->{psql}->pumpable;
	return;
}

sub has_ended
{
	my ($self) = @_;

	# pump_nb dies if the process has ended, and that can happen right after any check.
	eval { $self->{psql}->pump_nb if $self->{psql}->pumpable; 1 }
	  or $@ =~ /^process ended prematurely/
	  or croak $@;
	return 0 if $self->{psql}->pumpable;
	$self->{psql}->finish;
	return 1;
}

sub unexpected_error
{
	my ($self)  = @_;
	my ($state) = $self->{stderr} =~ /(?:ERROR|WARNING):  (\w{5}):/;

	return if !length $self->{stderr};
	return if $self->{was_hit} && (!defined $state || $state =~ /^57P0/);
	return if defined $state   && $state =~ $EXPECTED_ERROR;
	return $self->{stderr};
}

sub resolve_orphans
{
	my ($self, $admin, $verb) = @_;

	sleep 0.002
	  while $admin->query("SELECT 1 FROM pg_stat_activity WHERE application_name = '$self->{name}'");
	$admin->query("$verb PREPARED '$_'")
	  for split /\n/, $admin->query("SELECT gid FROM pg_prepared_xacts WHERE gid LIKE '$self->{name}:%'");
	return;
}

1;
