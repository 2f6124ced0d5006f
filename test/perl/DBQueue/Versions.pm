# Installations beside the one under test, as values for new_node's install_path. scripts/run-tests
# builds them for the tests that name these functions. Without one, the test is skipped.
# Needs: git
package DBQueue::Versions;

use strict;
use warnings FATAL => 'all';

use Carp       qw(croak);
use Exporter   qw(import);
use File::Copy qw(cp);
use File::Path qw(make_path);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils qw(run_command);
use Test::More;

our @EXPORT_OK = qw(earlier_commit install_over move_data oldest_first other_server replaceable successor_of);

# The working tree, built for another major version of PostgreSQL.
sub other_server
{
	my $other = $ENV{DBQUEUE_OTHER_SERVER};
	plan skip_all => 'needs make test and a second version of PostgreSQL (OTHER_PG_CONFIG)'
	  if !$other || _major($other) == _major(undef);
	return $other;
}

# The last release, built for the server under test.
sub earlier_commit
{
	return $ENV{DBQUEUE_EARLIER_COMMIT} // plan skip_all => 'needs make test in a git checkout with its history';
}

sub _major
{
	my ($install) = @_;
	my ($version) = run_command([ $install ? "$install/bin/pg_config" : 'pg_config', '--version' ]);
	return ($version =~ /(\d+)/)[0];
}

# The given installation and the one under test, in the order of their servers' versions.
sub oldest_first
{
	my ($other) = @_;
	my ($bindir) = run_command([qw(pg_config --bindir)]);
	my @sorted = sort { _major($a) <=> _major($b) } $other, $bindir =~ s{/bin\z}{}r;
	return @sorted;
}

# successor_of(NODE, INSTALL_PATH): a node at the same address, with no data directory yet.
sub successor_of
{
	my ($node, $install) = @_;
	return PostgreSQL::Test::Cluster->new(
		$node->name . '_upgraded',
		port         => $node->port,
		install_path => $install);
}

# Stops NODE, and starts the installation under test on its data, as a package upgrade would.
sub move_data
{
	my ($node) = @_;
	my $successor = successor_of($node);
	$node->stop;
	rename $node->data_dir, $successor->data_dir or croak "could not move the data directory: $!";
	$successor->start;
	return $successor;
}

sub _directory
{
	my ($pg_config, $option) = @_;
	return (run_command([ $pg_config, "--$option" ]))[0];
}

sub _copy_dbqueue
{
	my ($from, $to) = @_;
	my $pg_config = $from ? "$from/bin/pg_config" : 'pg_config';

	for my $place ([ pkglibdir => '' ], [ sharedir => '/extension' ])
	{
		my ($option, $below) = @$place;
		my $target = $to->($option) . $below;
		make_path($target);
		# A package manager writes new files, so a running process keeps the old ones.
		unlink glob "$target/dbqueue*";
		cp($_, $target) or croak "could not copy $_: $!" for glob _directory($pg_config, $option) . "$below/dbqueue*";
	}
	return;
}

# A private copy of an installation (undef for the one under test), for install_over.
sub replaceable
{
	my ($install) = @_;
	my $copy = PostgreSQL::Test::Utils::tempdir_short();

	_copy_dbqueue($install, sub { $copy . _directory($ENV{PG_CONFIG}, @_) });
	PostgreSQL::Test::Utils::system_or_bail('scripts/copy-server', $copy);
	return $copy . _directory($ENV{PG_CONFIG}, 'bindir') =~ s{/bin\z}{}r;
}

# install_over(COPY, INSTALL): replaces dbqueue's files in the copy, even under a running server.
sub install_over
{
	my ($copy, $install) = @_;
	return _copy_dbqueue($install, sub { _directory("$copy/bin/pg_config", @_) });
}

1;
