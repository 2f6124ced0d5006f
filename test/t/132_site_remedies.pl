# A site's stoppage shows at the catalog while another site is frozen, and its remedy mends it from there.
# Group: extra
use strict;
use warnings FATAL => 'all';

use DBQueue::Database;
use DBQueue::Proxy;
use DBQueue::Test qw(new_node wait_for);
use Test::More;

my $node = new_node('main', preload => 1);
my ($hq, $site, $other) = map { DBQueue::Database->new($node, $_) } qw(hq site other);
my $proxy = DBQueue::Proxy->new($node);
my $rows  = q{SET dbqueue.health_max_age = '1 ms'; SELECT %s FROM domain_health('%s')};

# Waits for the row, and runs at the catalog the statements that its remedy has after "run".
sub mend
{
	my ($entity, $problem) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $remedy;
	wait_for(
		sub {
			$remedy = $hq->query(sprintf($rows, 'remedy', '3 min') . " WHERE entity = '$entity' AND problem ~ '$problem'");
		},
		qr/\A(?!At data source).*\b[Rr]un SELECT /,
		"$entity: $problem, with a remedy for the catalog");
	return $hq->query($remedy =~ /\b[Rr]un (SELECT .*?\))\.(?: |\z)/);
}

$_->add_server(hq => $hq) for $hq, $site;
$hq->add_server($_->name => $_) for $site, $other;
$site->query(<<~'SQL');
	CREATE TABLE stock (id int PRIMARY KEY);
	CREATE FUNCTION handle(m dbqueue.message) RETURNS void LANGUAGE plpgsql AS 'BEGIN END';
	SQL
unlike($hq->implement(<<~'SQL'), qr/:/, 'a site is set up');
	SELECT create_domain('retail', 'hq'), create_data_source('site'), create_data_source('other');
	SELECT create_queue('site:till', role => 'source'), create_queue('site:jobs'), create_queue('sales'), create_qtm('site:night');
	SELECT create_transfer('up', 'site:till', 'sales', 'night');
	SELECT define('capture', 'site:stock', '{"source_table": "stock", "queue": "jobs"}'),
		   define('handler', 'site:handle', '{"function": "handle", "queue": "jobs"}'),
		   define('cron', 'site:yearly', '{"cron": "0 0 1 1 *", "queue": "jobs", "body": {"a": 1}}');
	CREATE UNIQUE INDEX ON dbq.sales (msg_id);
	SQL
$hq->await(sprintf($rows, '*', '3 min'), '', 'and all is well');

$site->enqueue('till', 1, 1);
$site->enqueue('till', 1, 2);
$hq->query(sprintf q{ALTER SERVER other OPTIONS (SET host '%s', SET port '%s')}, $proxy->host, $proxy->port);
$proxy->order('freeze');
my $seconds = 0;
wait_for(
	sub { $hq->query(sprintf($rows, 'data_source, entity', ++$seconds . ' s') . q{ WHERE severity = 'error'}) },
	"other|data source other\nsite|transfer up",
	"a frozen site does not hide another's blocked transfer");
$proxy->order('cut');
mend('transfer up', 'blocked');
$hq->await_ids('sales', [ 1, 2 ], 'the messages behind the bad one arrive');
$site->query(q{SELECT purge('till_dead')});

$site->query(q{SELECT stop_qtm('night'); SELECT enqueue('till', '3', id => 3)});
mend('transfer up', 'stopped');
$hq->await_ids('sales', [ 1 .. 3 ], 'a QTM that was stopped at the site sends again');

$site->query(q{SELECT drop_capture('stock')});
mend('capture stock', 'no longer has it');
$site->query(q{SELECT set_option('cron', 'yearly', 'cron', '0 0 2 1 *'::text)});
mend('cron yearly', 'differs');
$hq->query(q{SELECT purge('sales')});
$hq->await(sprintf($rows, '*', '3 min'), '', 'after which all is well');

$hq->query(<<~'SQL');
	CREATE ROLE monitor LOGIN;
	GRANT USAGE ON FOREIGN SERVER site, other TO monitor;
	CREATE USER MAPPING FOR monitor SERVER site OPTIONS (user 'monitor', password_required 'false');
	CREATE USER MAPPING FOR monitor SERVER other OPTIONS (user 'monitor', password_required 'false');
	SQL
is($hq->query(q{SET ROLE monitor; SELECT * FROM domain_health('3 min')}), '', 'also to a role with no grants');

done_testing();
