# Moves the books of a round to one place, checks them and throws them away, so they stay bounded.
package Torture::Audit;

use strict;
use warnings FATAL => 'all';

use DBQueue::Load;
use File::Basename          qw(dirname);
use List::Util              qw(max);
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use Test::More;

my @BOOKS = qw(sent consumed numberings returns buried);

# new(WORLD, ROUTES)
sub new
{
	my ($class, $world, @routes) = @_;
	my $self = bless {
		%$world,
		node      => $world->{sites}[0]->node,
		directory => PostgreSQL::Test::Utils::tempdir(),
		last_job  => 0,
	}, $class;

	$self->_query('CREATE SCHEMA audit;'
		  . DBQueue::Load::ledger()
		  . slurp_file(dirname(__FILE__) . '/../audit.sql')
		  . 'INSERT INTO routes VALUES '
		  . join ', ', map { "('$_->[0]', '$_->[1]', '$_->[0]' = '$_->[1]')" } @routes);
	return $self;
}

sub _query
{
	my ($self, $sql) = @_;
	return $self->{node}->safe_psql('postgres', "SET search_path = audit; SET jit = off;\n$sql");
}

# Call it when nothing is under way. It is one test, and returns the round's totals.
sub check
{
	my ($self, $name) = @_;
	my @faults = (DBQueue::Load::faults(), qw(leases_shared frames_misplaced));

	$self->_query(
		join "\n", 'TRUNCATE printed, ' . join(', ', @BOOKS) . ';',
		(map { $self->_fetch_books($_) } @{ $self->{sites} }), $self->_fetch_printed,
		'CALL prepare_books(); ANALYZE routes, printed, ' . join ', ', @BOOKS);
	my $found = $self->_query(
		join '', map {
			"SELECT '$_: ' || count(*) || ', such as ' || min(to_jsonb(v)::text) FROM $_ v HAVING count(*) > 0;"
		} @faults);
	is($found, '', "$name: nothing is lost, repeated or out of order");
	return split /[|\n]/, $self->_query('TABLE totals');
}

# These two write files, and return the commands that load them.

sub _fetch_books
{
	my ($self, $site) = @_;
	my $prefix = "$self->{directory}/" . $site->name;

	$site->query(join '', map { "\\copy (DELETE FROM $_ RETURNING *) TO '$prefix.$_'\n" } @BOOKS);
	$site->query('DELETE FROM leases; DELETE FROM captured; DELETE FROM polled');
	return map { "\\copy $_ FROM '$prefix.$_'" } @BOOKS;
}

sub _fetch_printed
{
	my ($self) = @_;
	my $file = "$self->{directory}/printed";

	# A worker that lost its lease may finish that job after the round in which another did.
	my @entries = grep { $_->[0] ne 'workers' || $_->[1] > $self->{last_job} }
	  map { $_->take_entries } @{ $self->{programs} };
	$self->{last_job} = max($self->{last_job}, map { $_->[1] } grep { $_->[0] eq 'workers' } @entries);

	unlink $file;
	append_to_file($file, join '', map { join("\t", @$_) =~ s/\\/\\\\/gr . "\n" } @entries);
	return "\\copy printed FROM '$file'";
}

1;
