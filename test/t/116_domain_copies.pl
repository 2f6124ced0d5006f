# A restored or cloned catalog or site acts on nothing outside itself until it takes over.
# Group: extra
use strict;
use warnings FATAL => 'all';

use DBQueue::Database;
use DBQueue::Test qw(new_copy new_node);
use Test::More;

my $node = new_node('main', preload => 1, init => { allows_streaming => 1 });
my ($hq, $site) = map { DBQueue::Database->new($node, $_) } qw(hq site);
$_->add_server(hq => $hq) for $hq, $site;
$hq->add_server(site => $site);
$hq->implement(<<~'SQL');
	CREATE ROLE admin;
	CREATE ROLE clerk;
	GRANT CREATE ON SCHEMA dbq TO admin, clerk;
	SET ROLE admin;
	SELECT create_domain('retail', 'hq');
	RESET ROLE;
	SELECT create_data_source('site');
	SELECT create_queue(q, role => 'source') FROM unnest('{news,site:till}'::text[]) q;
	SELECT create_queue(q) FROM unnest('{sales,archive,site:news}'::text[]) q;
	SELECT create_transfer('up', 'site:till', 'sales', retention => '1 day'),
		   create_transfer('down', 'news', 'site:news', retention => '1 day'),
		   create_transfer('keep', 'news', 'archive');
	SQL
$hq->enqueue('news', 1, 2);
$site->enqueue('till', 1, 2);
$site->await_ids('news', [ 1, 2 ], 'messages go down');
$hq->await_ids('sales', [ 1, 2 ], 'and up');

my $remedy = q{SELECT remedy FROM health WHERE entity = 'domain retail'};
my $staging;
for my $how (qw(restore clone))
{
	$staging->drop if $staging;
	$staging = $hq->$how('staging');
	like(
		$staging->implement(q{SELECT drop_service('up', force => true)}),
		qr/\Asite connect data_source site: database "staging" is a copy of "retail:hq".*take_over_domain\(\)\z/,
		"$how: a copy of the catalog implements nothing at a site");
	is($site->query('SELECT name FROM services'), 'up', "$how: whose transfer stays");
	like($staging->implement(undef, 'dry_run => true'), qr/\Asite connect .* is a copy[^\n]*\z/, "$how: nor tries to");
	is( $staging->query(q{SELECT entity, state FROM domain_status() WHERE data_source = 'site'}),
		"site|held\nnews|unknown\ntill|unknown\nup|dropping", "$how: nor asks how it is");
	like($staging->query("SET ROLE clerk; $remedy"), qr/run SELECT dbqueue.take_over_domain\(\)/, "$how: health has the statement");

	like($staging->messages(<<~'SQL'), qr/transfer "extra" is held/, "$how: a new transfer to a site is held");
		SELECT create_transfer('extra', 'news', 'site:news');
		SELECT drop_service('down'), create_transfer('down', 'news', 'site:news');
		SELECT create_transfer('turned', 'news', 'archive'), set_option('transfer', 'turned', 'target', 'site:news');
		SQL
	is( $staging->implement(<<~'SQL', q{'{hq}'}), "hq create queue later\nhq create transfer planned", "$how: own plans work");
		SELECT create_queue('later', role => 'source', implement => false);
		SELECT create_transfer('planned', 'later', 'site:news');
		SQL
	is($staging->query(q{SELECT string_agg(name, ' ' ORDER BY name) FROM services WHERE state = 'held'}),
		'down extra planned turned', "$how: and so is one that is made again, planned or turned there");

	like($staging->messages(q{BEGIN; SELECT resume('down'); ROLLBACK}),
		qr/WARNING.*now sends to the real "retail:site:news"/, "$how: resuming one says what that means");

	my $spare = $site->$how('spare');
	$hq->query(q{ALTER SERVER site OPTIONS (SET dbname 'spare'); SELECT pause('down')});
	like(
		$hq->implement(q{SELECT create_transfer('again', 'site:till', 'sales')}),
		qr/\Asite connect .*database "spare" is a copy of "retail:site".*take_over_domain\(\)\z/,
		"$how: a copy of a site takes no orders");
	like($hq->query(q{SELECT problem FROM domain_status() WHERE entity = 'site'}),
		qr/counts as a copy of a site/, "$how: and its status says so");
	$hq->query(q{SELECT drop_service('again')});
	$spare->query('SELECT take_over_domain()');
	is($hq->implement, '', "$how: until it takes over");
	is($spare->query('SELECT state FROM services'), 'held', "$how: which resumes no service");
	$hq->query(q{ALTER SERVER site OPTIONS (SET dbname 'site'); SELECT resume('down')});
	$spare->drop;
}
$hq->enqueue('news', 3, 3);
$site->await_ids('news', [ 1 .. 3 ], 'the site has heard from no copy');
$hq->await_ids('sales', [ 1, 2 ], 'nor has the catalog');

my $standby = new_copy($node, 'standby', has_streaming => 1);
$standby->promote;
is(DBQueue::Database->at($standby, 'hq')->query($remedy), '', 'a promoted standby is no copy');
$standby->stop;

like($staging->messages('SET ROLE clerk; SELECT take_over_domain()'), qr/must be owner of domain/, 'not anyone takes over');
$staging->query('SET ROLE admin; SELECT take_over_domain(), take_over_domain()');
is($staging->query($remedy), '', "the domain's owner does");
is($staging->implement, 'site drop transfer up', 'and the copy then administers the site');
like(DBQueue::Database->at($node, 'postgres')->messages('SELECT take_over_domain()'),
	qr/belongs to no domain/, 'outside a domain there is nothing to take over');

done_testing();
