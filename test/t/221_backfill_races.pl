# A backfill that waits at one row, while a writer does the worst that it can; and its interruptions.
use strict;
use warnings FATAL => 'all';

use DBQueue::Database;
use DBQueue::TableCopy qw(copy_is_exact);
use DBQueue::Session;
use DBQueue::Test qw(crash new_node wait_for);
use Test::More;

my $node = new_node('main', conf => q{default_transaction_isolation = 'repeatable read'});
my $db   = DBQueue::Database->at($node, 'postgres');
my ($filler, $writer) = map { DBQueue::Session->new($node) } 1, 2;
my $pid = $filler->pid;

# Leaves the backfill waiting for row 5, in the first of two partitions.
sub stall
{
	my ($options) = @_;
	$db->query(<<~"SQL");
		SELECT drop_queue('q', if_exists => true, force => true), create_queue('q');
		DROP TABLE IF EXISTS items;
		CREATE TABLE items (id int PRIMARY KEY, n int, note text) PARTITION BY RANGE (id);
		CREATE TABLE low PARTITION OF items FOR VALUES FROM (-100) TO (100);
		CREATE TABLE high PARTITION OF items FOR VALUES FROM (100) TO (200);
		INSERT INTO items SELECT id, 0 FROM generate_series(1, 10) n, unnest(ARRAY[n, n + 100]) id;
		SELECT define('capture', 'items', '{"source_table": "items", "queue": "q", "columns": ["id", "n"]}'::jsonb
										  || '@{[ $options // '{}' ]}');
		SQL
	$writer->query(q{BEGIN ISOLATION LEVEL READ COMMITTED; UPDATE items SET note = 'held' WHERE id = 5});
	$filler->send_query(q{CALL dbqueue.backfill('items', 8)});
	$db->await('SELECT rows_read FROM backfills', 4, 'the backfill has come to the locked row');
	return;
}

sub ends_exact
{
	my ($statements, $name, $where) = @_;
	$writer->query("$statements; COMMIT");
	$filler->wait_result;
	return copy_is_exact($db, 'q', 'SELECT id, n FROM items WHERE ' . ($where // 'true'), ['id'], $name);
}

sub problems { return $db->query(q{SELECT problem FROM health WHERE entity ~ '^capture'}); }

stall();
$db->await(
	'SELECT state, waiting_for, rows_read, rows_sent, pid FROM backfills',
	"waiting|a lock|4|4|$pid",
	'another connection sees how far it is');
$db->await("SELECT pg_blocking_pids($pid)", '{' . $writer->pid . '}', 'and whom it waits for');
is(problems(), '', 'a short wait is no problem');
$db->await(q{SET dbqueue.health_max_age = '1 s'; SELECT problem FROM health WHERE entity ~ '^capture'},
	qr/^its backfill has waited for a lock/, 'a long one is');
like($db->messages(q{CALL backfill('items')}), qr/already being backfilled/, 'a second one is refused');
ends_exact('UPDATE items SET n = 1 WHERE id < 5; UPDATE items SET id = 90 WHERE id = 5',
	'the writer can change the rows before it, and the row that it waits for can move ahead');
like($filler->notices, qr/is waiting for a lock.*is done/s, 'its caller gets notices');

stall();
ends_exact(<<~'SQL', 'keys and partitions change, both ways');
	UPDATE items SET id = 150 WHERE id = 5;
	UPDATE items SET id = -1 WHERE id = 6;
	UPDATE items SET id = -2 WHERE id = 101;
	UPDATE items SET id = 151 WHERE id = 1;
	UPDATE items SET id = 6 WHERE id = 2;
	DELETE FROM items WHERE id = 7
	SQL

stall('{"skip_unchanged": true, "condition": "n = 0"}');
ends_exact(q{UPDATE items SET note = 'unseen'; UPDATE items SET n = 1 WHERE id IN (5, 6)},
	'rows that change with no message are still sent, unless they have left the condition', 'n = 0');

stall('{"operations": ["insert", "update", "delete", "truncate"]}');
$db->await("SELECT wait_event FROM pg_stat_activity WHERE pid = $pid", 'transactionid', 'it has blocked');
ends_exact('TRUNCATE items; INSERT INTO items VALUES (3, 3), (7, 7)', 'it gives way to a writer that wants the whole table');

stall();
ends_exact(<<~'SQL', 'it passes over a partition that goes', 'id < 100');
	DROP TABLE high;
	CREATE TABLE late AS SELECT 200 AS id, 0 AS n, '' AS note;
	ALTER TABLE late ALTER id SET NOT NULL;
	ALTER TABLE items ATTACH PARTITION late DEFAULT
	SQL
like(problems(), qr/late was attached.*not been sent/, 'and does not claim one that came after its start');

stall();
my $reindexer = DBQueue::Session->new($node);
$reindexer->query('BEGIN; REINDEX INDEX high_pkey');
$writer->query('COMMIT');
$db->await('SELECT pg_blocking_pids(pid) FROM backfills', '{' . $reindexer->pid . '}', 'a lock on an index stops it within a batch');
$db->await(q{SET dbqueue.health_max_age = '1 s'; SELECT problem FROM health WHERE entity ~ '^capture'},
	qr/^its backfill has waited for a lock/, 'and health says that too');
$reindexer->query('COMMIT');
$reindexer->quit;
$filler->wait_result;

# Writers that hand row 5 straight on to one another.
stall();
my @rivals = map { DBQueue::Session->new($node) } 1 .. 3;
$_->send_query(<<~"SQL") for @rivals;
	SET default_transaction_isolation = 'read committed';
	DO \$\$ BEGIN
		WHILE (SELECT state FROM dbqueue.backfills) <> 'done' LOOP
			UPDATE items SET n = n + 1 WHERE id = 5;
			PERFORM pg_sleep(0.02);
			COMMIT;
		END LOOP;
	END \$\$
	SQL
$db->await(q{SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query ~ '^DO'}, 3, 'writers queue for a row');
$writer->query('COMMIT');
$_->wait_result for $filler, @rivals;
copy_is_exact($db, 'q', 'SELECT id, n FROM items', ['id'], 'they do not starve the backfill');
$_->quit for @rivals;

for my $case (
	[ q{SELECT dbqueue.set_option('capture', 'items', 'condition', 'n = 0')}, qr/has been changed during/ ],
	[ 'ALTER TABLE items DROP CONSTRAINT items_pkey, ADD PRIMARY KEY (n, id)', qr/primary key of table "low" has changed/ ],
	[ 'ALTER TABLE high DISABLE TRIGGER _dbq_capture_items',                   qr/trigger on "high" is disabled/ ],
	[ q{SELECT dbqueue.drop_capture('items')},                                 qr/has been dropped during/ ])
{
	stall();
	$writer->query("$case->[0]; COMMIT");
	like($filler->wait_error, $case->[1], "it stops after $case->[0]");
}
is(problems(), '', 'a dropped capture leaves no problem');

stall();
$db->query("SELECT pg_cancel_backend($pid)");
like($filler->wait_error, qr/57014/, 'it can be cancelled');
is($db->query('SELECT state, rows_sent, pid FROM backfills'), 'interrupted|4|', 'and is then interrupted, though its connection lives');
$writer->query('COMMIT');

# The queue has room for a fraction of the table.
$db->query(q{SELECT purge('q'), set_option('queue', 'q', 'capacity', 5)});
$filler->send_query(q{CALL dbqueue.backfill('items')});
$db->await('SELECT state, waiting_for, rows_sent FROM backfills', 'waiting|room in the queue|4', 'it waits for room');
is($db->messages('INSERT INTO items VALUES (50, 0)'), '', 'and has left some for a live write');
my %seen;
wait_for(
	sub {
		$seen{$_} = 1 for split /\n/, $db->query(q{SELECT body #> '{new,id}' FROM dequeue('q', 9)});
		return $db->query('SELECT state FROM backfills') . ' ' . keys %seen;
	},
	'done 21',
	'it goes on as messages are taken');
$filler->wait_result;
is(problems(), '', 'which mends the interruption');

stall();
crash($node);
$_->quit for $filler, $writer;
like(problems(), qr/^its backfill was interrupted/, 'a crash interrupts it');
$db->query($db->query(q{SELECT remedy FROM health WHERE entity ~ '^capture'}));
copy_is_exact($db, 'q', 'SELECT id, n FROM items', ['id'], 'the remedy completes the copy');
is(problems(), '', 'and the row goes');

done_testing();
