# What is dropped at a site or at the catalog, and implemented again, repeats and strands nothing.
use strict;
use warnings FATAL => 'all';

use DBQueue::Database;
use DBQueue::Test qw(new_node);
use Test::More;

my $node = new_node('main', preload => 1);
my ($hq, $depot, $site) = map { DBQueue::Database->new($node, $_) } qw(hq depot site);
my $definitions = <<~'SQL';
	SELECT create_data_source('site'), create_queue('site:till', role => 'source');
	SELECT create_transfer('up', 'site:till', 'depot:sales', retention => '1 day');
	SQL
my $last = 0;

sub sells
{
	my ($name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	$site->enqueue('till', ++$last, $last);
	return $depot->await_ids('sales', [ 1 .. $last ], $name);
}

$_->add_server(depot => $depot) for $hq, $site;
$hq->add_server(site => $site);
$hq->implement(
	q{SELECT create_domain('retail', 'hq'), create_data_source('depot'), create_queue('depot:sales');} . $definitions);
sells('a message is sent and retained');

$site->query(q{SELECT drop_service('up')});
is($hq->implement, 'site create transfer up', 'a transfer that was dropped at the site is put back');
sells('and goes on where it was');

$hq->implement(<<~'SQL');
	SELECT drop_service('up'), create_transfer('up', 'site:till', 'depot:sales', retention => '1 day')
	SQL
sells('so does one that is defined again');

my $warning = $hq->messages(q{SELECT drop_data_source('site', force => true)});
like($warning, qr/WARNING: +data source "site" goes on sending/, 'forgetting a site warns that it goes on');
sells('as it does');
$site->query($warning =~ /run in that database: (.*)/);
is($site->query('SELECT count(*) FROM services'), 0, 'the statement in the warning stops it');
unlike($hq->implement($definitions), qr/:/, 'the site joins again');
sells('and repeats nothing');

$site->query(q{SELECT pause('up')});
$site->enqueue('till', ++$last, $last);
my $refusal = $hq->implement(q{SELECT drop_service('up'), drop_queue('site:till'), drop_queue('depot:sales')});
like($refusal, qr/^site drop transfer up: .*has not sent all its messages/m, 'a transfer with a message unsent stays');
like($refusal, qr/^site drop queue till: /m,                                 'with its source');
like($refusal, qr/^depot drop queue sales: waits for the drop of transfer "up"/m, 'and its target');
$site->query(q{SELECT resume('up')});
$depot->await_ids('sales', [ 1 .. $last ], 'the message is sent');
$site->await('SELECT backlog FROM services', 0, 'and confirmed');
$depot->query(q{SELECT purge('sales')});
is( $hq->implement,
	"site drop transfer up\nsite drop queue till\ndepot drop queue sales",
	'then all go in one call, whatever is retained');

$hq->implement(<<~'SQL');
	SELECT create_queue('site:out', role => 'source'), create_queue('site:in'), create_transfer('move', 'site:out', 'site:in');
	SELECT pause('move');
	SQL
$site->enqueue('out', 1, 1);
my ($statement) = $hq->implement(q{SELECT drop_service('move'), drop_queue('site:out')}) =~ /first run: (.*)/;
is($hq->implement($statement), "site drop transfer move\nsite drop queue out", 'the refusal says how to give a message up');

$site->query(<<~'SQL');
	SELECT create_queue('later', implement => false), create_queue('log', role => 'source');
	SELECT create_transfer('relay', 'log', 'later');
	SQL
$refusal = $hq->implement(<<~'SQL');
	SELECT create_queue('site:later'), create_queue('site:log', role => 'source');
	SELECT create_transfer('relay', 'site:log', 'site:in');
	SQL
like($refusal, qr/^site \w+ queue later: .*own definition/m,    'a queue that the site has only planned is not adopted');
like($refusal, qr/^site \w+ transfer relay: .*own definition/m, 'nor is such a transfer');
is($site->query(q{SELECT target FROM services WHERE name = 'relay'}), 'later', 'and the site keeps its plan');

done_testing();
