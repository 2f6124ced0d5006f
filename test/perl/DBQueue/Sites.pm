# Transfers between databases, for the TAP tests.
package DBQueue::Sites;

use strict;
use warnings FATAL => 'all';

use DBQueue::Test qw(new_node wait_for_query);
use Exporter      qw(import);
use Test::More;

our @EXPORT_OK = qw(add_server new_pair new_route qtm_pid reach wait_for_status);

# add_server(NODE, NAME, TO, dbname => 'postgres', at => 'postgres')
#
# A foreign server in NODE's database `at`, and the superuser's mapping. TO is a node or a proxy.
sub add_server
{
	my ($node, $name, $to, %options) = @_;
	my ($host, $port, $dbname) = ($to->host, $to->port, $options{dbname} // 'postgres');

	$node->safe_psql($options{at} // 'postgres', <<~"SQL");
		CREATE SERVER $name FOREIGN DATA WRAPPER dbqueue
		OPTIONS (host '$host', port '$port', dbname '$dbname');
		CREATE USER MAPPING FOR CURRENT_USER SERVER $name OPTIONS (user :'USER');
		SQL
	return;
}

# Like add_server, and makes TO's database known as the foreign data source far:NAME.
sub reach
{
	my ($node, $name, $to, %options) = @_;
	add_server($node, $name, $to, %options);
	$node->safe_psql($options{at} // 'postgres',
		"SELECT dbqueue.create_data_source('far:$name', '$name')");
	return;
}

# Returns a source and a target, which is far:site. The options are those of new_node.
sub new_pair
{
	my (%options) = @_;
	my @nodes = map { new_node($_, preload => 1, %options) } qw(source target);
	$nodes[1]->safe_psql('postgres', q{SELECT dbqueue.create_domain('far', 'site')});
	return @nodes;
}

# new_route(SOURCE, TARGET, NAME, FURTHER ARGUMENTS OF create_transfer)
#
# A source queue, a target queue at far:site and a transfer, all of that name.
sub new_route
{
	my ($source, $target, $name, @arguments) = @_;
	my $further = join '', map { ", $_" } @arguments;

	$target->safe_psql('postgres', "SELECT dbqueue.create_queue('$name')");
	$source->safe_psql('postgres', <<~"SQL");
		SELECT dbqueue.create_queue('$name', role => 'source');
		SELECT dbqueue.create_transfer('$name', '$name', 'far:site:$name'$further);
		SQL
	return;
}

# wait_for_status(NODE, SERVICE, EXPECTED, NAME, dbname => 'postgres') on "state|backlog|last_error".
sub wait_for_status
{
	my ($node, $service, @rest) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return wait_for_query($node,
		"SELECT state, backlog, last_error FROM dbqueue.services WHERE name = '$service'", @rest);
}

sub qtm_pid
{
	my ($node) = @_;
	return $node->safe_psql('postgres', q{SELECT pid FROM dbqueue.qtms WHERE state = 'primary'});
}

1;
