# Installations beside the one under test, as values for new_node's install_path. scripts/run-tests
# builds them for the tests that name these functions. Without one, the test is skipped.
# Needs: git
package DBQueue::Versions;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils qw(run_command);
use Test::More;

our @EXPORT_OK = qw(earlier_commit oldest_first other_server successor_of);

# The working tree, built for another major version of PostgreSQL.
sub other_server
{
	my $other = $ENV{DBQUEUE_OTHER_SERVER};
	plan skip_all => 'needs make test and a second version of PostgreSQL (OTHER_PG_CONFIG)'
	  if !$other || _major($other) == _major(undef);
	return $other;
}

# The commit UPGRADE_FROM, built for the server under test.
sub earlier_commit
{
	return $ENV{DBQUEUE_EARLIER_COMMIT} // plan skip_all => 'needs make test in a git checkout';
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

1;
