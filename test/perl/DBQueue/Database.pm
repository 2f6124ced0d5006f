# One database of a server, for tests that need many. dbqueue's functions need no schema in it.
#
#   my $hq = DBQueue::Database->new($node, 'hq');
#   $hq->add_server('site', $site);        # with the superuser's mapping
#   my $copy = $hq->restore('staging');    # or clone
package DBQueue::Database;

use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use DBQueue::Sites          ();
use DBQueue::Test           qw(enqueue_ids wait_for wait_for_ids);
use PostgreSQL::Test::Utils qw(run_command);
use Test::More;

# The database must exist.
sub at
{
	my ($class, $node, $name) = @_;
	return bless { node => $node, name => $name }, $class;
}

sub new
{
	my ($class, $node, $name) = @_;
	$node->safe_psql('postgres', "CREATE DATABASE $name");
	$node->safe_psql($name,      'CREATE EXTENSION dbqueue');
	return $class->at($node, $name);
}

sub name { my ($self) = @_; return $self->{name}; }

sub query
{
	my ($self, $sql) = @_;
	my ($status, $output, $errors) = $self->{node}->psql($self->{name}, "SET search_path = public, dbqueue; $sql");
	croak "$self->{name}: $errors" if $status;
	return $output;
}

# The error, warnings and notices.
sub messages
{
	my ($self, $sql) = @_;
	return ($self->{node}->psql($self->{name}, "SET search_path = public, dbqueue; $sql"))[2];
}

# await(SQL, EXPECTED, NAME)
sub await
{
	my ($self, $sql, @rest) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return wait_for(sub { $self->query($sql) }, @rest);
}

# enqueue(QUEUE, FIRST, LAST)
sub enqueue
{
	my ($self, @arguments) = @_;
	return enqueue_ids($self->{node}, @arguments, dbname => $self->{name});
}

# await_ids(QUEUE, [IDS], NAME)
sub await_ids
{
	my ($self, @arguments) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return wait_for_ids($self->{node}, @arguments, dbname => $self->{name});
}

sub add_server
{
	my ($self, $name, $to) = @_;
	return DBQueue::Sites::add_server($self->{node}, $name, $to->{node}, dbname => $to->{name}, at => $self->{name});
}

# Runs the statements, if any, and then implement(). Returns its rows as DBQueue::Domain does.
sub implement
{
	my ($self, $sql, $arguments) = @_;
	$self->query($sql) if $sql;
	return $self->query(<<~"SQL");
		SELECT concat_ws(' ', data_source, action, kind, entity) || coalesce(': ' || error, '')
		FROM implement(@{[ $arguments // '' ]})
		SQL
}

# save(OPTIONS OF pg_dump): returns the name of a file in the custom format.
sub save
{
	my ($self, @options) = @_;
	my $file = PostgreSQL::Test::Utils::tempdir() . '/dump';
	$self->run('pg_dump', '--format=custom', "--file=$file", @options);
	return $file;
}

# Runs a client program of the node's installation on this database, and dies if it complains.
sub run
{
	my ($self, $program, @options) = @_;
	my ($output, $errors) = run_command(
		[ $self->{node}->installed_command($program), '--dbname=' . $self->{node}->connstr($self->{name}), @options ]);
	croak "$program @options: $errors" if $errors;
	return $output;
}

# restore(NAME, FILE, OPTIONS OF pg_restore): a new database; without a file, from a dump taken now.
sub restore
{
	my ($self, $name, $file, @options) = @_;
	my $copy = DBQueue::Database->at($self->{node}, $name);
	$self->{node}->safe_psql('postgres', "CREATE DATABASE $name");
	$copy->run('pg_restore', '--exit-on-error', @options, $file // $self->save);
	return $copy;
}

sub clone
{
	my ($self, $name) = @_;
	$self->{node}->safe_psql('postgres', "CREATE DATABASE $name TEMPLATE $self->{name}");
	return DBQueue::Database->at($self->{node}, $name);
}

sub drop
{
	my ($self) = @_;
	$self->{node}->safe_psql('postgres', "DROP DATABASE $self->{name} (FORCE)");
	return;
}

1;
