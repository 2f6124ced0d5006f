# dbqueue.keys() and health beside open transactions, on a standby, without memory, and after a restore.
use strict;
use warnings FATAL => 'all';

use DBQueue::Database;
use DBQueue::Session;
use DBQueue::Test qw(new_copy new_node wait_for_query);
use Test::More;

my $node = new_node('main', preload => 1, init => { allows_streaming => 1 });
my $db   = DBQueue::Database->new($node, 'shop');

$db->query(<<~'SQL');
	SELECT define('queue', 'q', '{"key": "body.shop", "concurrency": 9}');
	SELECT enqueue('q', jsonb_build_object('shop', (n + 2) / 3), subject => ((n + 2) / 3)::text)
	FROM generate_series(1, 9) n;
	SELECT nack('q', receipt, '1 day', 'closed') FROM receive('q', subject => '1');
	SELECT receive('q', lease => '1 day', subject => '2');
	SQL

my $keys     = q{SELECT key, waiting, in_flight, blocked_by FROM dbqueue.keys('q') ORDER BY key};
my $at_rest  = "1|3|0|1\n2|2|1|4\n3|3|0|";
my $taken    = "1|3|0|1\n2|2|1|4\n3|1|2|7";
my $problems = q{SET dbqueue.health_max_age = '0';
	SELECT regexp_replace(problem, '[,:].*', '') FROM dbqueue.health WHERE entity = 'q' AND problem ~ '^(key|is held)'};
my $blocked = join "\n", 'is held back by its keys',
  map { qq{key "$_->[0]" is blocked by message $_->[1]} } [ 1, 1 ], [ 2, 4 ], [ 3, 7 ];

is($db->query($keys), $at_rest, 'one key retries, one is leased, and one is free');

my $consumer = DBQueue::Session->new($node, dbname => 'shop');
$consumer->query(q{BEGIN; SELECT dbqueue.dequeue('q', 2)});
is($db->query($keys),     $taken,   'what an open transaction has dequeued is in flight');
is($db->query($problems), $blocked, 'and health names its key');
$consumer->query(q{PREPARE TRANSACTION 'held'});
$consumer->quit;
is($db->query($keys), $taken, 'also once it is prepared');

my $standby = new_copy($node, 'standby', has_streaming => 1);
$node->wait_for_catchup($standby);
is($standby->safe_psql('shop', $keys),     $taken,   'a standby lists the same');
is($standby->safe_psql('shop', $problems), $blocked, 'and has the same problems');
$db->query(q{ROLLBACK PREPARED 'held'});
wait_for_query($standby, $keys, $at_rest, 'and follows the rollback', dbname => 'shop');
$standby->stop;

my $dump = $db->save;
my $copy = $db->restore('copy', $dump, '--schema-only');
$copy->run('pg_restore', '--data-only', '--disable-triggers', $dump);
is($copy->query($keys), $at_rest, 'a restore with disabled triggers keeps the keys');
is($copy->query(q{SELECT msg_no FROM receive('q', 9, '1 day')}), 7, 'and what blocks them');
$copy->query('DELETE FROM dbq.q WHERE msg_no = 4');
is($copy->query(q{SELECT msg_no FROM receive('q', 9)}), 5, 'a DELETE frees its key');

my $remedies = q{SELECT substr(remedy, 5, length(remedy) - 5) FROM health WHERE remedy ~ '^Run ALTER TABLE'};
my @remedies = split /\n/, $copy->query($remedies);
is(scalar @remedies, 2, 'health asks for both triggers to be enabled as before');
$copy->query($_) for @remedies;
is($copy->query($remedies), '', 'which mends it');

my $memory = q{SELECT count(*) FROM health WHERE problem ~ 'key_memory'};
is($db->query($memory), 0, 'there is memory for the keys');
$node->append_conf('postgresql.conf', 'dbqueue.key_memory = 0');
$node->restart;
is($db->query(q{SELECT count(*) FROM receive('q', subject => '1')}), 0, 'a consumer finds nothing');
is($db->query($memory), 1,        'health says that there is no memory');
is($db->query($keys),   $at_rest, 'and the keys are listed all the same');
$node->append_conf('postgresql.conf', 'dbqueue.key_memory = 1MB');
$node->reload;
$db->await($memory, 0, 'until the setting is raised');

done_testing();
