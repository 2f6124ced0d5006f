# Keys and limits in a domain whose catalog or site still runs the last release, and through its update.
use strict;
use warnings FATAL => 'all';

use DBQueue::Domain   qw(add_server implement new_site);
use DBQueue::Test     qw(enqueue_ids new_node wait_for_ids);
use DBQueue::Versions qw(earlier_commit move_data);
use Test::More;

my $earlier = earlier_commit();
my $old     = new_node('old', preload => 1, install_path => $earlier, conf => "search_path = 'public, dbqueue'\n");
my $new     = new_site('new');

sub limits_of
{
	my ($node, $queue) = @_;
	return $node->safe_psql('postgres',
		"SELECT key, key_concurrency, concurrency, key_rate, rate, capacity FROM queue_options WHERE name = '$queue'");
}

sub change
{
	my ($catalog, $sql) = @_;
	$catalog->safe_psql('postgres', $sql);
	return implement($catalog);
}

is( $new->safe_psql(
		'postgres', q{SELECT DISTINCT kind FROM _option WHERE since IS NOT NULL AND kind IN ('queue', 'transfer', 'qtm')}),
	'queue',
	'no other kind of plan has an option that the first release would ignore');

# An old catalog with a new site.
add_server($old, 'site', $new);
change($old, q{SELECT create_domain('first', 'hq'), create_data_source('site'), create_queue('site:jobs')});
$new->safe_psql('postgres', q{SELECT define('queue', 'jobs', '{"key": "subject", "key_concurrency": null, "rate": "5/s"}')});
is(implement($old), '', 'an old catalog finds nothing wrong with a key that the site has set');
is(change($old, q{SELECT set_option('queue', 'site:jobs', 'capacity', 10)}), 'site alter queue jobs', 'it changes an option');
is(limits_of($new, 'jobs'), 'subject||||5/s|10', 'and leaves those that it does not know');
$_->safe_psql('postgres', 'DROP EXTENSION dbqueue CASCADE; CREATE EXTENSION dbqueue') for $old, $new;

# A new catalog with an old site.
add_server($new, 'site', $old);
unlike(change($new, <<~'SQL'), qr/:/, 'an old site takes definitions that leave the new options at their defaults');
	SELECT create_domain('second', 'hq'), create_data_source('site');
	SELECT define('queue', 'site:full', '{"key": null, "key_concurrency": 1}');
	SELECT create_queue('site:out', role => 'source'), create_queue('site:other', role => 'source');
	SQL
$old->safe_psql('postgres', <<~'SQL');
	SELECT count(enqueue('full', jsonb_build_object('customer', n % 3), id => n)) FROM generate_series(1, 3000) n;
	SQL
my $receipt = $old->safe_psql('postgres', q{SELECT receipt FROM receive('full', lease => '1 day')});

$new->safe_psql('postgres', <<~'SQL');
	SELECT define('queue', 'site:full', '{"key": "body.customer", "capacity": 5000}');
	SELECT define('queue', 'site:limited', '{"key": "id", "key_concurrency": null, "rate": "1000/s"}');
	SELECT create_queue('site:plain'), create_queue('site:copy');
	SELECT create_transfer('to_limited', 'site:out', 'site:limited'), create_transfer('to_copy', 'site:out', 'site:copy');
	SELECT create_transfer('to_plain', 'site:other', 'site:plain');
	SQL
enqueue_ids($old, 'out', 1, 3);

my $lacks    = 'the site has version 0.1.0 of dbqueue, which lacks the';
my $remedy   = 'Install version 0.2.0 or later there, and run ALTER EXTENSION dbqueue UPDATE.';
my @failures = (
	"site alter queue full: $lacks option key. $remedy",
	"site create queue limited: $lacks options key, key_concurrency and rate. $remedy",
	'site create transfer to_copy: waits for transfer "to_limited", which reads the same queue',
	'site create transfer to_limited: waits for queue "limited"');
my @rest = ('site create queue copy', 'site create queue plain', 'site create transfer to_plain');

is_deeply([ sort split /\n/, implement($new, 'dry_run => true') ], [ sort @failures, @rest ], 'a dry run tells what will fail');
is_deeply([ sort split /\n/, implement($new) ], [ sort @failures, @rest ],
	'the new options fail by name, what depends on them waits, and the rest is done');
is($old->safe_psql('postgres', q{SELECT name, capacity FROM queue_options WHERE name IN ('full', 'limited')}),
	'full|', 'a queue that has failed is neither made nor changed');
like($new->safe_psql('postgres', q{SELECT problem FROM domain_status() WHERE entity = 'limited'}),
	qr/\Q$lacks/, 'the status says why');
change($new, q{SELECT define('queue', 'site:brief', '{"concurrency": 1}')});
unlike(change($new, q{SELECT drop_queue('site:brief')}), qr/brief/, 'such a definition can be dropped');

my $site = move_data($old);
is_deeply([ sort split /\n/, implement($new) ], \@failures, 'the new library alone changes nothing');

$site->safe_psql('postgres', 'ALTER EXTENSION dbqueue UPDATE');
is_deeply([ sort split /\n/, implement($new) ], [ map { s/:.*//r } @failures ], 'after the update, it is all carried out');
is(implement($new),             '',               'once');
is(limits_of($site, 'limited'), 'id||||1000/s|', 'with every option');
wait_for_ids($site, $_, [ 1 .. 3 ], "queue $_ gets the messages that waited") for qw(limited copy);

my $receive = q{SELECT msg_id FROM receive('full', 10, lease => '1 day') ORDER BY 1};
is($site->safe_psql('postgres', $receive), "2\n3", 'the key applies to the messages and the lease of the last release');
is($site->safe_psql('postgres', "SELECT ack('full', '$receipt'); $receive"), "t\n4", 'whose receipt frees its key');

$site->safe_psql('postgres', q{SELECT set_option('queue', 'plain', 'key', 'subject')});
is( change($new, q{SELECT define('queue', 'site:limited', '{"key": null, "key_concurrency": 1, "rate": null}')}),
	"site alter queue limited\nsite alter queue plain",
	'a new catalog clears the options, and undoes what the site has set');
is(limits_of($site, $_), '|1||||', "so queue $_ has the defaults") for qw(limited plain);

is(change($new, q{SELECT define('queue', 'own', '{"key": "subject", "implement": false}')}), 'hq create queue own',
	"a plan for the catalog's own database is carried out");
is(limits_of($new, 'own'), 'subject|1||||', 'with its key');

done_testing();
