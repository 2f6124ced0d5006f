# History, windows and the unique keys of untouched messages are in every kind of copy. A key that is replaced
# again and again costs no more behind an old snapshot.
# Group: extra
use strict;
use warnings FATAL => 'all';

use DBQueue::Database;
use DBQueue::Session;
use DBQueue::Test qw(new_copy new_node);
use Test::More;

my $node = new_node('main', preload => 1, init => { allows_streaming => 1 }, conf => 'autovacuum = off');
my $shop = DBQueue::Database->new($node, 'shop');

$shop->query(<<~'SQL');
	CREATE ROLE alice;
	GRANT CREATE ON SCHEMA dbq TO alice;
	SET ROLE alice;
	SELECT create_message_type('item', 'n int');
	SELECT define('queue', 'jobs', '{"history": "1 day", "layout": "visible", "message_types": ["item"]}');
	SELECT define('queue', 'brief', '{"history": "1 day"}'), create_queue('log', role => 'source');
	SELECT enqueue_unique('jobs', 'window', '{"n": 1}', id => 1, within => '1 day');
	SELECT complete('jobs', receipt, '"one"') FROM receive('jobs');
	SELECT enqueue_unique('jobs', 'leased', '{"n": 2}', id => 2);
	SELECT receive('jobs', lease => '1 day');
	SELECT enqueue_unique('jobs', 'ready', '{"n": 3}', id => 3);
	SELECT enqueue_unique('jobs', 'delayed', '{"n": 4}', id => 4, delay => '1 day');
	SELECT enqueue_unique('log', 'window', '5', id => 5, within => '1 day');
	SELECT enqueue('brief', '6', id => 6), cancel('brief', 6);
	SQL

my $reading = q{SET ROLE alice; SELECT * FROM history('jobs'); SELECT * FROM generate_series(1, 4) id, track('jobs', id)};
my $past    = $shop->query($reading);
my $problems = $shop->query('SELECT problem FROM health');
like($past, qr/\|done\|.*"one".*\|leased\|.*\|ready\|.*\|delayed\|/s, 'the original has a history');

sub check_copy
{
	my ($name, $copy) = @_;

	is($copy->query($reading), $past, "$name has the history");
	is($copy->query(<<~'SQL') =~ tr/\n/ /r, '1|skipped 9|enqueued 3|skipped 4|replaced 5|skipped 1 4 1', 'and the keys');
		SET ROLE alice;
		SELECT * FROM enqueue_unique('jobs', 'window', '{}', within => '1 s');
		SELECT * FROM enqueue_unique('jobs', 'leased', '{}', id => 9);
		SELECT * FROM enqueue_unique('jobs', 'ready', '{}');
		SELECT * FROM enqueue_unique('jobs', 'delayed', '{}', 'replace');
		SELECT * FROM enqueue_unique('log', 'window', '0', within => '1 s');
		SELECT cancel('jobs', 4);
		SELECT msg_id FROM history('jobs');
		SQL
	$copy->query(q{SET ROLE alice; SELECT set_option('queue', 'brief', 'history', '1 s')});
	$copy->await('SELECT count(*) FROM dbq."brief$history"', 0, 'and its keeper deletes old history');
	is($copy->query('SELECT problem FROM health'), $problems, 'and health has nothing new');
	return;
}

my $dump = $shop->save;
check_copy('a parallel restore', $shop->restore('parallel', $dump, '--jobs=3'));

my $staged = $shop->restore('staged', $dump, '--schema-only');
$staged->run(qw(pg_restore --exit-on-error --data-only), $dump);
check_copy('a restore of the schema and then the data', $staged);

$node->safe_psql('postgres', 'CREATE DATABASE plain');
$node->safe_psql('plain',    $shop->run('pg_dump'));
check_copy('a plain restore', DBQueue::Database->at($node, 'plain'));

my $standby = new_copy($node, 'standby', has_streaming => 1);
my $replica = DBQueue::Database->at($standby, 'shop');
is($replica->query($reading), $past, 'history and track read on a standby');
like($replica->messages(q{SELECT track('jobs', 3, '1 day')}), qr/ERROR: .*(?:recovery|standby|read-only)/, 'but do not wait');
$standby->promote;
check_copy('a promoted standby', $replica);
$standby->stop;

my ($holder, $caller) = map { DBQueue::Session->new($node) } 1, 2;
$holder->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
$caller->query(<<~'SQL');
	CREATE FUNCTION blocks() RETURNS numeric RETURN (
		SELECT sum(pg_stat_get_xact_blocks_fetched(oid)) FROM pg_class
		WHERE relnamespace = 'dbq'::regnamespace OR starts_with(relname, '_unique_key'));

	-- The counts are not reported, and so not reset, until the CALL has ended.
	CREATE PROCEDURE replace_often(queue text, calls int, delay interval, INOUT blocks_per_call numeric = NULL)
	LANGUAGE plpgsql AS $$
	DECLARE
		before numeric := blocks();
	BEGIN
		FOR i IN 1 .. calls LOOP
			PERFORM dbqueue.enqueue_unique(queue, 'k', '0', 'replace', delay => delay);
			COMMIT;
		END LOOP;
		blocks_per_call := round((blocks() - before) / calls, 1);
	END $$;
	SQL
for my $case ([ at_once => 'NULL' ], [ debounced => q{'1 h'} ])
{
	my ($queue, $delay) = @$case;

	$caller->query("SELECT dbqueue.create_queue('$queue')");
	my (undef, $early, undef, $late) = map { $caller->query("CALL replace_often('$queue', $_, $delay)") } 1000, 500, 18_000, 500;

	# Each index may have gained a level.
	cmp_ok($early, '>', 0, "$queue: an early replacement reads $early blocks");
	cmp_ok($late, '<', 1.5 * $early, "and the 20,000th reads $late");
}
$_->quit for $holder, $caller;

done_testing();
