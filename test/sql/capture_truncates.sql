-- The operation truncate, on tables and partitions.
\i test/sql/helpers.psql

CREATE TEMP VIEW changes AS SELECT msg_subject, body - 'table' FROM dequeue('q', 100);
CREATE TEMP VIEW triggers AS
SELECT string_agg(tgrelid::regclass::text, ' ' ORDER BY tgrelid) FROM pg_trigger WHERE tgname = '_dbq_trunc_sales';
CREATE TABLE sales (region int, id int) PARTITION BY LIST (region);
CREATE TABLE sales_1 PARTITION OF sales FOR VALUES IN (1);
SELECT create_queue('q'), create_capture('sales', 'sales', 'q');
TRUNCATE sales;
TABLE changes;

SELECT define('capture', 'sales', '{"operations": ["TRUNCATE", "insert"]}') FROM generate_series(1, 2);
SELECT operations FROM captures;
CALL pg_temp.refused('22023', $$SELECT define('capture', 'sales', '{"key_columns": ["id"]}')$$);

-- Partitions that come later are covered, at any depth.
CREATE TABLE sales_2 PARTITION OF sales FOR VALUES IN (2);
CREATE TABLE sales_3 (id int, region int) PARTITION BY RANGE (id);
CREATE TABLE sales_3_low PARTITION OF sales_3 FOR VALUES FROM (0) TO (10);
ALTER TABLE sales ATTACH PARTITION sales_3 FOR VALUES IN (3);
TABLE triggers;

-- There is one message for each table that is named, and none for its partitions.
TRUNCATE sales;
TRUNCATE sales_1, sales_2;
TRUNCATE sales_3;
TRUNCATE sales_3_low;
TABLE changes;
DO $$
BEGIN
	TRUNCATE sales;
	INSERT INTO sales VALUES (1, 1);
	TRUNCATE sales_1;
	BEGIN
		TRUNCATE sales;
		RAISE division_by_zero;
	EXCEPTION WHEN division_by_zero THEN
		TRUNCATE sales_2;
	END;
END $$;
SELECT msg_subject, body ->> 'partition' FROM dequeue('q', 100);

-- A detached partition keeps nothing of the capture.
ALTER TABLE sales DETACH PARTITION sales_3;
TABLE triggers;
TRUNCATE sales_3;
TABLE changes;

-- It fires when the row trigger would, and a change of options keeps each partition's setting.
ALTER TABLE sales ENABLE ALWAYS TRIGGER _dbq_capture_sales;
ALTER TABLE sales_1 ENABLE TRIGGER _dbq_capture_sales;
SELECT define('capture', 'sales', '{"operations": ["truncate"]}') FROM generate_series(1, 2);
SET session_replication_role = replica;
TRUNCATE sales_1, sales_2;
RESET session_replication_role;
ALTER TABLE sales DISABLE TRIGGER _dbq_capture_sales;
TRUNCATE sales;
ALTER TABLE sales ENABLE TRIGGER _dbq_capture_sales;
INSERT INTO sales VALUES (1, 1);
SELECT msg_subject, body ->> 'partition' FROM dequeue('q', 100);
SELECT operations FROM captures;
SELECT * FROM health WHERE entity ~ '^capture';

-- So does a TRUNCATE that cascades. One that cannot be enqueued does not happen.
CREATE TABLE customers (id int PRIMARY KEY);
CREATE TABLE visits (customer int REFERENCES customers);
SELECT create_capture('visits', 'visits', 'q', '{truncate}'), set_option('queue', 'q', 'capacity', 1);
SET client_min_messages = warning;
TRUNCATE customers CASCADE;
CALL pg_temp.refused('53400', 'TRUNCATE sales', quietly => true);
RESET client_min_messages;
TABLE changes;

SELECT set_option('capture', 'sales', 'operations', '{insert}'::text);
TABLE triggers;
SELECT drop_capture('visits'), drop_capture('sales');
SELECT count(*) FROM pg_trigger WHERE starts_with(tgname, '_dbq_');
SELECT drop_queue('q');
DROP TABLE sales, sales_3, visits, customers;
