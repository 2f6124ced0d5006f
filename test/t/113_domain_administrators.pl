# Two administrators work on one catalog at once.
use strict;
use warnings FATAL => 'all';

use DBQueue::Domain qw(new_site add_server implement);
use DBQueue::Session;
use DBQueue::Test qw(wait_for_query);
use Test::More;

my $hq = new_site('hq');
my $site = new_site('site');
add_server($hq, 'site', $site);
$hq->safe_psql('postgres', q{SELECT create_domain('retail', 'hq'), create_data_source('site')});
my ($ann, $bob) = map { DBQueue::Session->new($hq) } 1 .. 2;

# Ann's statement is left uncommitted until Bob's waits for it. Returns Bob's error.
sub race
{
	my ($first, $second) = @_;
	$ann->query("BEGIN; $first");
	$bob->send_query($second);
	wait_for_query($hq, 'SELECT cardinality(pg_blocking_pids(' . $bob->pid . '))', 1, "waits: $second");
	$ann->query('COMMIT');
	return $bob->wait_error;
}

$ann->query(q{BEGIN; SELECT create_queue('site:a', role => 'source')});
$bob->query(q{SELECT create_queue('site:b', role => 'source')});
is( implement($hq),
	"site join domain retail\nsite create queue b",
	'an open transaction holds up neither a definition nor implement()');
$ann->query('COMMIT');
is(implement($hq), 'site create queue a', 'and its own definition follows');

like(race((q{SELECT create_queue('site:c')}) x 2), qr/42710/, 'one name is defined once');
is( race(q{SELECT set_option('queue', 'site:c', 'capacity', 7)},
		q{SELECT set_option('queue', 'site:c', 'ordering', 'priority')}),
	'',
	'two options are set at once');
is(race(('SELECT implement()') x 2), '', 'two calls of implement() take turns');
my $options = q{SELECT capacity, ordering FROM queue_options WHERE name = 'c'};
is($site->safe_psql('postgres', $options), '7|priority', 'the site has both options');

like(race(q{SELECT create_transfer('ac', 'site:a', 'site:c')}, q{SELECT drop_queue('site:c')}),
	qr/2BP01/, 'a queue is not dropped from under a new transfer');
$ann->query(q{SELECT create_queue(name, role => 'source') FROM unnest('{x,y}'::text[]) name;
	SELECT create_transfer('ax', 'site:a', 'x'), create_transfer('by', 'site:b', 'y')});
like(race(q{SELECT create_transfer('xb', 'x', 'site:b')}, q{SELECT create_transfer('ya', 'y', 'site:a')}),
	qr/would make a cycle/, 'two halves of a cycle do not meet');
$ann->query(q{SELECT create_data_source('spare', 'site')});
like(race(q{SELECT drop_data_source('spare')}, q{SELECT create_queue('spare:q')}),
	qr/42704/, 'nothing is defined at a data source that is being dropped');

# The site keeps Ann's implement() waiting while Bob changes what she has sent.
my $obstacle = DBQueue::Session->new($site);
$obstacle->query('BEGIN; SELECT implement()');
$ann->query(q{SELECT set_option('queue', 'site:c', 'capacity', 8)});
$ann->send_query('SELECT implement()');
wait_for_query($site, 'SELECT count(*) FROM pg_locks WHERE NOT granted', 1, 'the request is at the site');
$bob->query(q{SELECT set_option('queue', 'site:c', 'capacity', 9)});
$obstacle->query('COMMIT');
$ann->wait_result;
is($site->safe_psql('postgres', $options), '8|priority', 'the site has what was sent');
is($bob->query(q{SELECT implemented FROM queues WHERE name = 'c'}), 'f', 'the later change is still due');
like(implement($hq), qr/^site alter queue c$/m, 'and is carried out next');

$_->quit for $ann, $bob, $obstacle;
done_testing();
