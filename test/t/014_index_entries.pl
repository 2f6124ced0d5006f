# Index entries that are inserted a page at a time, by several writers at once, leave sound indexes:
# on the primary, after a crash, and on a standby that compares each page with the primary's.
use strict;
use warnings FATAL => 'all';

use DBQueue::Random qw(scaled seed);
use DBQueue::Test   qw(crash new_node);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils ();
use Test::More;

my $seed = seed();
my $primary = new_node('primary', init => { allows_streaming => 1 }, conf => 'wal_keep_size = 1GB');
$primary->safe_psql('postgres', <<~'SQL');
	CREATE EXTENSION amcheck;
	SELECT dbqueue.create_queue('q0'), dbqueue.create_queue('q1', ordering => 'priority');
	SELECT dbqueue.define('queue', 'q2', '{"key": "id", "key_concurrency": null}');

	-- With deduplication, old and new versions of a row share entries.
	ALTER INDEX dbq."q1$no" SET (deduplicate_items = on);
	ALTER INDEX dbq."q1$id" SET (deduplicate_items = on);
	SQL
$primary->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->start;

my $script = $primary->basedir . '/load.sql';
PostgreSQL::Test::Utils::append_to_file($script, <<~'SQL');
	\set queue random(0, 2)
	\set size random_exponential(2, 600, 3)
	\set spread random(0, 3)
	\set salt random(1, 1000000)
	SELECT count(dbqueue.enqueue('q:queue', '0',
		id => CASE :spread WHEN 1 THEN :salt + n WHEN 2 THEN hashint4(:salt + n) WHEN 3 THEN 7 END,
		subject => CASE WHEN :spread > 1 THEN (n % 5)::text END, priority => n % (:spread + 1),
		ttl => CASE WHEN :spread = 3 THEN interval '1 day' END))
	FROM generate_series(1, :size) n;
	SELECT count(*) FROM dbqueue.receive('q:queue', :size / 2, '1 ms');
	SELECT count(*) FROM dbqueue.dequeue('q:queue', :size / 3);
	\if :salt % 10 = 0
	VACUUM dbq.q:queue;
	\endif
	SQL

sub load
{
	my ($name, $settings, $transactions) = @_;
	local $ENV{PGOPTIONS} = $settings;
	return $primary->command_ok(
		[
			'pgbench', '--no-vacuum', '--client=4', '--random-seed=' . $seed++,
			'--transactions=' . scaled($transactions), "--file=$script", 'postgres'
		],
		$name);
}

sub count_sound_indexes
{
	my ($node, $check) = @_;
	return $node->safe_psql('postgres', <<~"SQL");
		SELECT count($check(oid, heapallindexed => true)::text)
		FROM pg_class WHERE relnamespace = 'dbq'::regnamespace AND relkind = 'i'
		SQL
}

load('batches are written',                        '',                                  40);
$primary->safe_psql('postgres', 'VACUUM');
load('with a record for each entry',               '-c wal_compression=pglz',           15);
load('and with an image to check each record by', '-c wal_consistency_checking=btree', 3);
is(count_sound_indexes($primary, 'bt_index_parent_check'), 17, "the primary's indexes are sound");

$primary->wait_for_catchup($standby);
is(count_sound_indexes($standby, 'bt_index_check'), 17, "so are the standby's");
$standby->stop;

# This commit flushes all that came before it.
$primary->safe_psql('postgres', 'CREATE TABLE flushed ()');
crash($primary);
is(count_sound_indexes($primary, 'bt_index_parent_check'), 17, 'and those that recovery rebuilds');

for my $queue (qw(q0 q1 q2))
{
	my $stored = $primary->safe_psql('postgres', "SELECT count(*) FROM dbq.$queue");
	cmp_ok($stored, '>', 3000, "$queue fills many index pages");
	is($primary->safe_psql('postgres', "SELECT count(*) FROM dbqueue.dequeue('$queue', 10000000)"),
		$stored, 'and all of its messages are found');
}

# A row that took a number behind the engine's back must not come to share it.
my (undef, undef, $error) = $primary->psql('postgres', <<~'SQL');
	SELECT dbqueue.create_queue('fresh');
	SELECT dbqueue.enqueue('fresh', '0');
	CREATE OR REPLACE FUNCTION dbqueue._guard_queue() RETURNS trigger
	LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
	CREATE OR REPLACE FUNCTION dbqueue._watch_queue() RETURNS trigger
	LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
	UPDATE dbq.fresh SET msg_no = 6;
	SELECT count(dbqueue.enqueue('fresh', '0')) FROM generate_series(1, 10);
	SQL
like($error, qr/Key \(msg_no\)=\(6\) already exists/, 'a number is unique amid a batch too');

done_testing();
