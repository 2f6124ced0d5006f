-- One large transaction needs bounded memory, and work in proportion to its size.
\i test/sql/helpers.psql

SELECT create_queue('q'), create_queue('ranked', ordering => 'priority');
CREATE FUNCTION pg_temp.memory() RETURNS numeric
	RETURN (SELECT sum(total_bytes) FROM pg_backend_memory_contexts);
CREATE FUNCTION pg_temp.entries_read() RETURNS numeric
	RETURN (SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
		WHERE relnamespace = 'dbq'::regnamespace);

-- These messages come to 30 MB.
SET work_mem = '1MB';
BEGIN;
SELECT pg_temp.memory() AS before \gset
SELECT count(enqueue('q', to_jsonb(repeat('x', 1000)), subject => 's'))
FROM generate_series(1, 30000);
SELECT pg_temp.memory() - :before < 4e6;
SELECT flush();
SELECT pg_temp.memory() - :before < 4e6;
COMMIT;
SELECT count(enqueue('ranked', '1', priority => n % 3)) FROM generate_series(1, 5000) n;

-- A call does not walk over what earlier calls of the transaction took.
CREATE FUNCTION pg_temp.one_by_one(call text, OUT taken int, OUT is_linear boolean)
LANGUAGE plpgsql AS $$
DECLARE
	before numeric = pg_temp.entries_read();
BEGIN
	EXECUTE format('SELECT count(*) FROM generate_series(1, 5000) n, dbqueue.%s', call) INTO taken;
	is_linear = pg_temp.entries_read() - before BETWEEN taken AND 20 * taken;
END $$;
SELECT * FROM pg_temp.one_by_one($$dequeue('q', n / n)$$);
SELECT * FROM pg_temp.one_by_one($$dequeue('q', n / n, subject => 's')$$);
SELECT * FROM pg_temp.one_by_one($$receive('q', n / n, '1 h')$$);
SELECT * FROM pg_temp.one_by_one($$dequeue('ranked', n / n)$$);

SELECT drop_queue('q', force => true), drop_queue('ranked');
