-- The limits of docs/limits.md that SQL can reach, each at its edge. Nothing here is committed.
\i test/sql/helpers.psql

-- The statement must succeed with the limit as $1, and fail with one more.
CREATE FUNCTION pg_temp.past(most int, statement text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
	BEGIN
		EXECUTE statement USING most;
		RAISE SQLSTATE 'UNDO0';
	EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
	END;
	BEGIN
		EXECUTE statement USING most + 1;
		RETURN 'accepted';
	EXCEPTION WHEN OTHERS THEN
		RETURN SQLSTATE || ' ' || SQLERRM;
	END;
END $$;

BEGIN;
CREATE TABLE wide ();
SELECT format('ALTER TABLE wide %s, ADD PRIMARY KEY (c1)', string_agg(format('ADD c%s int', n), ', ')) AS command
FROM generate_series(1, 33) n \gset
:command;
SELECT create_queue('q'), create_queue('log', role => 'source');

SELECT pg_temp.past(48, $$SELECT create_queue(repeat('x', $1))$$);
SELECT pg_temp.past(90, $$SELECT create_message_type('t', string_agg('c' || n || ' int', ','))
	FROM generate_series(1, $1) n$$);
SELECT pg_temp.past(32768, $$SELECT create_message_type('t', rpad('n int', $1))$$);
SELECT pg_temp.past(1024, $$SELECT create_transfer('t', 'log', 'q', subject => repeat('x', $1))$$);
SELECT pg_temp.past(107, $$SELECT create_publisher('p', 'log', 'ipc://' || rpad('/', $1, 'x'))$$);
SELECT pg_temp.past(64, $$SELECT create_qtm('many', $1)$$);
SELECT pg_temp.past(32, $$SELECT create_poller('p', 'wide', 'q', 'delete', qtm => NULL,
	order_by => array_agg('c' || n)) FROM generate_series(1, $1) n$$);
SELECT pg_temp.past(100000, $$SELECT create_poller('p', 'wide', 'q', 'delete', qtm => NULL,
	max_transaction_size => $1)$$);

SELECT create_publisher('feed', 'log', 'ipc:///nowhere/feed', true);
SELECT count(add_listener('feed', 'l' || n)) FROM generate_series(1, 999) n;
SELECT pg_temp.past(1000, $$SELECT add_listener('feed', 'l' || n) FROM generate_series(1000, $1) n$$);

-- A JSON string takes 8 bytes more than its text.
SET LOCAL dbqueue.max_message_size = '1kB';
SELECT pg_temp.past(1024, $$SELECT enqueue('q', to_jsonb(repeat('x', $1 - 8)))$$);
CALL pg_temp.refused('22023', $$SET dbqueue.max_message_size = 134217729$$, quietly => true);
SET LOCAL dbqueue.max_message_size = '128MB';

SELECT create_message_type('grid', 'cells int[]'), create_queue('grids', '{grid}');
SELECT left(pg_temp.past(6, $$SELECT enqueue('grids',
	('{"cells": ' || repeat('[', $1) || 1 || repeat(']', $1) || '}')::jsonb)$$), 5);

SELECT enqueue('q', '1', id => 1), flush();
SELECT nack('q', receipt, '0', repeat('x', 1025)) FROM receive('q');
SELECT length(msg_error) FROM dbq.q;
ROLLBACK;
