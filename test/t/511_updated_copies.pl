# The update tells the last release's catalogs and sites from their copies, and mends their owners.
use strict;
use warnings FATAL => 'all';

use DBQueue::Database;
use DBQueue::Test     qw(new_node);
use DBQueue::Versions qw(earlier_commit move_data);
use Test::More;

my $old = new_node('main', preload => 1, install_path => earlier_commit());
my ($hq, $site) = map { DBQueue::Database->new($old, $_) } qw(hq site);
my $migration = q{SELECT create_domain('retail', 'hq', if_not_exists => true)};

$hq->add_server(site => $site);
$site->add_server(hq => $hq);
$hq->implement(<<~"SQL");
	CREATE ROLE ann;
	CREATE ROLE gone SUPERUSER;
	GRANT CREATE ON SCHEMA dbq TO ann;
	GRANT USAGE ON FOREIGN SERVER site TO ann;
	$migration;
	SELECT create_data_source('site'), create_queue('sales'), create_queue('site:till', role => 'source');
	SELECT create_transfer('up', 'site:till', 'sales', retention => '1 day');
	SELECT set_option('domain', 'retail', 'server', 'hq');
	SET ROLE ann;
	SELECT create_queue('site:stock');
	SET ROLE gone;
	SELECT create_queue('site:lost');
	RESET ROLE;
	DROP ROLE gone;
	SQL
$site->enqueue('till', 1, 2);
$hq->await_ids('sales', [ 1, 2 ], 'the release sends');

my $dump = $hq->save;
$hq->restore('restored', $dump);
$hq->restore('migrated', $dump)->query("BEGIN; $migration; SELECT set_option('domain', 'retail', 'server', 'hq'); COMMIT");
$hq->clone('cloned')->query(q{SELECT set_option('domain', 'retail', 'server', 'hq')});
$site->restore('restored_site');
$site->clone('cloned_site');
DBQueue::Database->new($old, 'blank')->clone('from_template')->query($migration);
$hq->query('CREATE PUBLICATION everything FOR ALL TABLES');

my $new = move_data($old);
($hq, $site) = map { DBQueue::Database->at($new, $_) } qw(hq site);
$site->query('ALTER EXTENSION dbqueue UPDATE');
$site->query(q{SELECT drop_service('up')});
is($hq->implement(undef, q{'{site}'}), 'site create transfer up', 'a catalog that is not updated administers a site that is');

my %is_copy = ((map { $_ => 0 } qw(hq site from_template)), map { $_ => 1 } qw(restored migrated cloned restored_site cloned_site));
for my $name (sort keys %is_copy)
{
	my $database = DBQueue::Database->at($new, $name);
	$database->query('ALTER EXTENSION dbqueue UPDATE');
	is($database->query(q{SELECT count(*) FROM health WHERE problem ~ 'counts as a copy'}),
		$is_copy{$name}, $is_copy{$name} ? "$name is a copy" : "$name is no copy");
}

for my $catalog ($hq, $hq->restore('reloaded', $dump))
{
	my $name = $catalog->name;
	is($catalog->query(q{SELECT entity FROM health WHERE problem ~ 'its owner is gone'}),
		'queue retail:site:lost', "$name: health names the definition of a dropped role");
	is($catalog->query(<<~'SQL'), 't', "$name: another follows REASSIGN OWNED");
		REASSIGN OWNED BY ann TO CURRENT_USER;
		SELECT owner::text = current_user FROM _live_plan WHERE name = 'stock'
		SQL
}
is($hq->implement(q{SELECT drop_queue('site:stock')}), 'site drop queue stock', "the release's marks hold");

$hq->query('DROP TABLE dbq.sales; SELECT create_queue($$sales$$)');
$site->enqueue('till', 3, 3);
$hq->await_ids('sales', [3], 'and so do its cursors, for a target that is made again');

done_testing();
