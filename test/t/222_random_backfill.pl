# A backfill beside writers that insert, update, delete and move rows at random, mostly just where it is reading.
# Each writer has rows of its own, so any deadlock or other error of theirs is the backfill's doing.
use strict;
use warnings FATAL => 'all';

use DBQueue::Database;
use DBQueue::Session;
use DBQueue::TableCopy qw(copy_is_exact);
use DBQueue::Test      qw(new_node);
use Test::More;

my $seed = $ENV{DBQUEUE_SEED} // 1;
my $rows = 1500 * ($ENV{DBQUEUE_SCALE} // 1);
note "seed $seed";

my $node    = new_node('main');
my $db      = DBQueue::Database->at($node, 'postgres');
my @writers = map { DBQueue::Session->new($node) } 1 .. 3;

# The condition is slow at some rows, which gives the writers time to act in the middle of a batch.
$db->query(<<~'SQL');
	CREATE FUNCTION slowly(id int) RETURNS boolean LANGUAGE plpgsql IMMUTABLE AS $$
	BEGIN
		PERFORM pg_sleep(0.002) WHERE id % 11 = 0 AND current_setting('application_name') = 'filler';
		RETURN true;
	END $$;

	CREATE PROCEDURE write(writer int, seed float8, ids int) LANGUAGE plpgsql AS $$
	DECLARE
		scanned int;
		victim int;
		target int;
		shelf int;
	BEGIN
		PERFORM setseed(seed);
		WHILE NOT EXISTS (SELECT FROM stop) LOOP
			scanned := (SELECT body #> '{new,id}' FROM dbq.q WHERE body ->> 'op' = 'snapshot' ORDER BY msg_no DESC LIMIT 1);
			FOR step IN 0 .. random() * 3 LOOP
				victim := CASE WHEN random() < 0.7 THEN coalesce(scanned, 0) - 10 + random() * 70 ELSE random() * ids END;
				target := CASE WHEN random() < 0.5 THEN victim - 60 + random() * 120 ELSE random() * ids END;
				victim := victim / 3 * 3 + writer;
				target := target / 3 * 3 + writer;
				shelf := random() * 2;
				BEGIN
					CASE (random() * 7)::int
						WHEN 0 THEN DELETE FROM items WHERE id = victim;
						WHEN 1 THEN INSERT INTO items VALUES (shelf, target, 1);
						WHEN 2 THEN UPDATE items SET n = n + 1 WHERE id = victim;
						WHEN 3 THEN UPDATE items SET unsent = random() WHERE id = victim;
						WHEN 4 THEN UPDATE items SET part = shelf WHERE id = victim;
						WHEN 5 THEN PERFORM FROM items WHERE id = victim FOR UPDATE;
						ELSE UPDATE items SET id = target WHERE id = victim;
					END CASE;
				EXCEPTION WHEN unique_violation THEN
					NULL;
				END;
				PERFORM dbqueue.flush() WHERE random() < 0.1;
				PERFORM pg_sleep(random() * 0.004);
			END LOOP;
			IF random() < 0.15 THEN
				ROLLBACK;
			ELSE
				COMMIT;
			END IF;
		END LOOP;
	END $$;
	CREATE TABLE stop ();
	SQL

my $partitions = <<~'SQL';
	PARTITION BY LIST (part);
	CREATE TABLE items_0 PARTITION OF items FOR VALUES IN (0);
	CREATE TABLE items_rest PARTITION OF items DEFAULT PARTITION BY HASH (id);
	CREATE TABLE items_even PARTITION OF items_rest FOR VALUES WITH (MODULUS 2, REMAINDER 0);
	CREATE TABLE items_odd PARTITION OF items_rest FOR VALUES WITH (MODULUS 2, REMAINDER 1)
	SQL

sub start_backfill
{
	my $filler = DBQueue::Session->new($node);
	$filler->query(q{SET application_name = filler});
	$filler->send_query(q{CALL dbqueue.backfill('items', 40)});
	return $filler;
}

# The last row, which no writer touches, is held until the backfill has been ended.
sub interrupt_a_backfill
{
	my $holder = DBQueue::Session->new($node);
	$holder->query('BEGIN; SELECT FROM items WHERE id = 1000000000 FOR UPDATE');
	my $filler = start_backfill();
	$db->await('SELECT rows_read > 100 FROM backfills', 't', 'a backfill is under way');
	$db->query('SELECT pg_terminate_backend(' . $filler->pid . ')');
	$db->await('SELECT state FROM backfills', 'interrupted', 'and is interrupted');
	$_->quit for $filler, $holder;
	return;
}

for my $case (
	{ name => 'a plain table', key => ['id'] },
	{ name => 'a plain table, interrupted', key => ['id'], is_interrupted => 1, options => '"key_columns": ["id"],' },
	{ name => 'partitions, with a condition', key => [qw(part id)], partitions => $partitions, where => 'n % 4 <> 0' },
	{ name => 'partitions, interrupted', key => [qw(part id)], partitions => $partitions, is_interrupted => 1, role => 'source' })
{
	my $where = $case->{where} // 'true';
	$db->query(<<~"SQL");
		SELECT drop_queue('q', if_exists => true, force => true), create_queue('q', role => '@{[ $case->{role} // 'target' ]}');
		TRUNCATE stop;
		DROP TABLE IF EXISTS items;
		CREATE TABLE items (part int, id int, n int, unsent float8, PRIMARY KEY (@{[ join ', ', @{ $case->{key} } ]}))
		@{[ $case->{partitions} // '' ]};
		CREATE INDEX ON items (id);
		INSERT INTO items SELECT n / 3 % 3, 2 * n, n FROM generate_series(1, $rows) n UNION ALL SELECT 2, 1000000000, 1;
		SELECT define('capture', 'items', '{"source_table": "items", "queue": "q", "columns": ["part", "id", "n"],
			@{[ $case->{options} // '' ]} "skip_unchanged": true, "condition": "slowly(id) AND $where"}');
		SQL
	$writers[$_]->send_query("CALL write($_, sin($seed * 3 + $_), 2 * $rows)") for keys @writers;
	$db->await('SELECT count(*) > 0 FROM dbq.q', 't', "$case->{name}: the writers have begun");

	interrupt_a_backfill() if $case->{is_interrupted};
	my $filler = start_backfill();
	$filler->wait_result;
	$filler->quit;
	$db->query('INSERT INTO stop DEFAULT VALUES');
	is(join('', map { $_->wait_error } @writers), '', 'no writer has failed');

	note $db->query(q{SELECT body ->> 'op', count(*) FROM dbq.q GROUP BY 1 ORDER BY 1});
	copy_is_exact($db, 'q', "SELECT part, id, n FROM items WHERE $where", $case->{key}, 'the copy is exact');
}
$_->quit for @writers;

done_testing();
