# Only those who administer a site's entity can change whether the catalog counts it as its own.
use strict;
use warnings FATAL => 'all';

use DBQueue::Database;
use DBQueue::Test qw(new_node);
use Test::More;

my $node = new_node('main', preload => 1);
my ($hq, $site) = map { DBQueue::Database->new($node, $_) } qw(hq site);

# Asks, as a role that can only create queues, for a plan's mark to be set or removed.
sub request_mark
{
	my ($plan, $name, $exists) = @_;
	my $key = $hq->query("SELECT id FROM _plan WHERE name = '$plan'");
	$site->query(<<~"SQL");
		SET ROLE clerk;
		SELECT _elevate('mark_implemented', '{"key": "$key", "kind": "queue", "name": "$name", "exists": $exists}')
		SQL
	return;
}

$hq->add_server(site => $site);
$site->query(<<~'SQL');
	CREATE ROLE clerk;
	GRANT CREATE ON SCHEMA dbq TO clerk;
	SELECT create_queue('payroll');
	SET ROLE clerk;
	SELECT create_queue('own');
	SQL
$hq->implement(q{SELECT create_domain('retail', 'hq'), create_data_source('site'), create_queue('site:stock')});

request_mark(stock => $_, 'false') for qw(stock own absent);
is($hq->implement(q{SELECT drop_queue('site:stock')}), 'site drop queue stock', "another role cannot remove a mark");

$hq->query(q{SELECT create_queue('site:payroll')});
request_mark(payroll => $_, 'true') for qw(payroll own absent);
is($hq->implement(q{SELECT drop_queue('site:payroll', force => true)}), '', 'nor set one');
is($site->query(q{SELECT string_agg(name, ' ') FROM queues}), 'own payroll', "so the site's own queue stays");

done_testing();
