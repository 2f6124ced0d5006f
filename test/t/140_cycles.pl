# A cycle of transfers that no one catalog shows blocks, wherever the message entered it.
use strict;
use warnings FATAL => 'all';

use DBQueue::Test qw(new_node wait_for_query);
use Test::More;

my $node = new_node('main');
my ($host, $port) = ($node->host, $node->port);

$node->safe_psql('postgres', 'CREATE DATABASE far');
$node->safe_psql('far', 'CREATE EXTENSION dbqueue');
for my $ends ([qw(postgres here far there)], [qw(far there postgres here)])
{
	my ($database, $domain, $other_database, $other_domain) = @$ends;
	$node->safe_psql($database, <<~"SQL");
		SELECT dbqueue.create_domain('$domain', 'site');
		CREATE SERVER other FOREIGN DATA WRAPPER dbqueue
			OPTIONS (host '$host', port '$port', dbname '$other_database');
		CREATE USER MAPPING FOR CURRENT_USER SERVER other;
		SELECT dbqueue.create_data_source('$other_domain:site', 'other');
		SELECT dbqueue.create_queue('dead');
		SELECT dbqueue.create_queue('entry', role => 'source');
		SELECT dbqueue.create_queue('ring', role => 'source', dead_letter => 'dead');
		SELECT dbqueue.create_queue('seen');
		SELECT dbqueue.create_transfer('enter', 'entry', 'ring');
		SELECT dbqueue.create_transfer('watch', 'ring', 'seen');
		SELECT dbqueue.create_transfer('round', 'ring', '$other_domain:site:ring');
		SQL
}

my $status = q{SELECT state, last_error FROM dbqueue.services WHERE name = 'round'};
my $count  = 0;
for my $first (qw(ring entry))
{
	$node->safe_psql('postgres', "SELECT dbqueue.enqueue('$first', '1')");
	$count++;
	wait_for_query($node, $status, qr/^blocked\|.*"here:site:ring".*cycle/,
		"a message from $first blocks the transfer that would close the cycle", dbname => 'far');
	wait_for_query($node, 'SELECT count(*) FROM dbq.seen', $count, "and is seen once in $_", dbname => $_)
	  for qw(postgres far);

	$node->safe_psql('far', q{SELECT dbqueue.skip('round')});
	wait_for_query($node, $status, 'running|', 'skipping it frees the transfer', dbname => 'far');
}
is($node->safe_psql('far', 'SELECT msg_origin FROM dbq.dead ORDER BY msg_no'),
	"here:site:ring\nhere:site:entry", 'both are kept as dead letters');

done_testing();
