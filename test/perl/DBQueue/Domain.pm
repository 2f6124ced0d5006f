# Servers that know one another, for tests of domains.
package DBQueue::Domain;

use strict;
use warnings FATAL => 'all';

use DBQueue::Test qw(new_node);
use Exporter qw(import);

our @EXPORT_OK = qw(new_site add_server implement);

# A server on which dbqueue's functions need no schema.
sub new_site
{
	my ($name, $conf) = @_;
	return new_node($name, preload => 1, conf => "search_path = 'public, dbqueue'\n" . ($conf // ''));
}

# add_server(NODE, NAME, TARGET NODE): a foreign server, with a mapping for the superuser.
sub add_server
{
	my ($node, $name, $target) = @_;
	my ($host, $port) = ($target->host, $target->port);
	$node->safe_psql(
		'postgres', qq{
		CREATE SERVER $name FOREIGN DATA WRAPPER dbqueue
			OPTIONS (host '$host', port '$port', dbname 'postgres');
		CREATE USER MAPPING FOR CURRENT_USER SERVER $name});
	return;
}

# implement(NODE, ARGUMENTS, options of safe_psql): one line for each row, as
# "data_source action kind entity", with ": error" if there is one.
sub implement
{
	my ($node, $arguments, %options) = @_;
	$arguments //= '';
	return $node->safe_psql(
		'postgres', qq{
		SELECT concat_ws(' ', data_source, action, kind, entity) || coalesce(': ' || error, '')
		FROM dbqueue.implement($arguments)}, %options);
}

1;
