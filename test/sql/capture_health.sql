-- Each way in which a capture can miss rows: the row of health appears, its remedy is run, and the row goes.
-- Those that need roles are in capture_rights, and those that need other sessions in 223_capture_copies.
\i test/sql/helpers.psql
SET quote_all_identifiers = off;

CREATE TEMP VIEW problems AS SELECT entity, severity, problem FROM health WHERE entity ~ '^capture';
CREATE TEMP VIEW remedy AS SELECT remedy FROM health WHERE entity ~ '^capture' LIMIT 1;
CREATE TEMP VIEW changes AS SELECT msg_subject, body -> 'new' FROM dequeue('q', 100);
CREATE TABLE sales (id int PRIMARY KEY, note text) PARTITION BY LIST (id);
CREATE TABLE sales_1 PARTITION OF sales FOR VALUES IN (1);
SELECT create_queue('q'), define('capture', 'sales', '{"source_table": "sales", "queue": "q", "condition": "id > 0",
	"operations": ["insert", "update", "delete", "truncate"]}');
TABLE problems;

-- Triggers that do not fire.
ALTER TABLE sales DISABLE TRIGGER _dbq_capture_sales;
TABLE problems;
TABLE remedy \gexec
TABLE problems;
ALTER TABLE sales_1 DISABLE TRIGGER _dbq_capture_sales;
TABLE problems;
TABLE remedy \gexec
TABLE problems;
ALTER TABLE sales_1 ENABLE REPLICA TRIGGER _dbq_capture_sales;
TABLE problems;
TABLE remedy \gexec
TABLE problems;
ALTER TABLE sales ENABLE REPLICA TRIGGER _dbq_capture_sales;
TABLE problems;
TABLE remedy \gexec
TABLE problems;
ALTER TABLE sales_1 DISABLE TRIGGER _dbq_trunc_sales;
TABLE problems;
TABLE remedy \gexec
TABLE problems;
DROP TRIGGER _dbq_trunc_sales ON sales_1;
TABLE problems;
TABLE remedy \gexec
TABLE problems;
CALL pg_temp.unguarded('CREATE TABLE public.sales_2 PARTITION OF public.sales FOR VALUES IN (2)');
TABLE problems;
TABLE remedy \gexec
TABLE problems;
INSERT INTO sales VALUES (1);
TRUNCATE sales_1, sales_2;
TABLE changes;

-- Triggers that are dropped or replaced.
DROP TRIGGER _dbq_capture_sales ON sales;
SELECT count(*) FROM pg_trigger WHERE starts_with(tgname, '_dbq_');
TABLE problems;
TABLE remedy \gexec
TABLE problems;
SELECT operations, condition FROM captures;
CALL pg_temp.unguarded('DROP TRIGGER _dbq_where_sales ON public.sales');
CALL pg_temp.refused('55000', 'INSERT INTO sales VALUES (1)');
CALL pg_temp.refused('22023', $$SELECT set_option('capture', 'sales', 'skip_unchanged', true)$$);
TABLE problems;
TABLE remedy \gexec
TABLE problems;
CREATE OR REPLACE TRIGGER _dbq_capture_sales AFTER INSERT OR UPDATE OF id OR DELETE ON sales
FOR EACH ROW EXECUTE FUNCTION _capture('{"name": "sales", "queue": "q", "truncate": true}');
TABLE problems;
TABLE remedy \gexec
TABLE problems;
CREATE TABLE plain (id int PRIMARY KEY, a int, b int);
SELECT create_capture('plain', 'plain', 'q');
CREATE OR REPLACE TRIGGER _dbq_capture_plain BEFORE UPDATE ON plain
FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
TABLE problems;
TABLE remedy \gexec
TABLE problems;
CREATE TRIGGER by_hand AFTER INSERT ON plain FOR EACH ROW EXECUTE FUNCTION _capture('nonsense');
TABLE problems;
TABLE remedy \gexec
TABLE problems;
CREATE TRIGGER by_hand AFTER INSERT ON plain FOR EACH ROW EXECUTE FUNCTION _capture('{"name": "no_queue"}');
ALTER TABLE plain RENAME TO renamed;
ALTER TABLE renamed RENAME TO plain;
TABLE problems;
TABLE remedy \gexec
TABLE problems;

-- A new table takes the place of the captured one.
SELECT define('capture', 'plain', '{"operations": ["insert"], "condition": "a > 0"}');
DROP TABLE plain;
TABLE problems;
CREATE TABLE plain (id int PRIMARY KEY, a int, b int);
TABLE problems;
TABLE remedy \gexec
TABLE problems;
SELECT operations, condition FROM captures WHERE name = 'plain';
ALTER TABLE plain RENAME TO retired;
TABLE problems;
CREATE TABLE plain (LIKE retired INCLUDING ALL);
TABLE problems;
TABLE remedy \gexec
TABLE problems;
INSERT INTO plain VALUES (1, 1, 1);
INSERT INTO retired VALUES (2, 2, 2);
TABLE changes;
DROP TABLE retired;
CREATE SCHEMA live CREATE TABLE stock (id int);
SELECT create_capture('stock', 'live.stock', 'q');
ALTER SCHEMA live RENAME TO archive;
CREATE SCHEMA live CREATE TABLE stock (id int);
TABLE problems;
SELECT resume_capture('stock');
TABLE problems;
ALTER INDEX archive.stock RENAME TO old_stock;
CREATE TABLE archive.stock (id int);
TABLE problems;
SELECT resume_capture('stock');
DROP TABLE live.stock, archive.stock, archive.old_stock;
DROP SCHEMA live, archive;

-- What was dropped on purpose is not missed.
DROP TRIGGER _dbq_capture_plain ON plain;
SELECT drop_capture('plain');
TABLE problems;
SELECT create_queue('other'), create_capture('plain', 'plain', 'other'), drop_queue('other', force => true),
	create_queue('other'), drop_queue('other');
TABLE problems;

-- Rows that come or go with a partition. An empty one is no news.
CREATE TABLE sales_3 (LIKE sales);
ALTER TABLE sales ATTACH PARTITION sales_3 FOR VALUES IN (3);
ALTER TABLE sales DETACH PARTITION sales_3;
DROP TABLE sales_2;
TABLE problems;
INSERT INTO sales_3 VALUES (3, 'old');
ALTER TABLE sales ATTACH PARTITION sales_3 FOR VALUES IN (3);
TABLE problems;
TABLE remedy \gexec
TABLE problems;
ALTER TABLE sales ALTER note TYPE varchar(9);
TABLE problems;
ALTER TABLE sales ALTER note TYPE text USING upper(note);
TABLE problems;
TABLE remedy \gexec
TABLE problems;
INSERT INTO sales VALUES (1);
TABLE changes;
ALTER TABLE sales DETACH PARTITION sales_3;
CALL backfill('sales');
TABLE problems;
TABLE remedy \gexec
TABLE problems;
DROP TABLE sales_1;
TABLE problems;
TABLE remedy \gexec
TABLE problems;

-- A capture of inserts has no interest in rows that go.
SELECT set_option('capture', 'sales', 'operations', '{insert}'::text);
CREATE UNLOGGED TABLE sales_1 PARTITION OF sales FOR VALUES IN (1);
INSERT INTO sales VALUES (1);
TABLE problems;
DROP TABLE sales_1;
TABLE problems;

-- Other tables whose rows can change unseen.
SELECT define('capture', 'plain', '{"source_table": "plain", "queue": "q", "columns": ["id", "a"], "key_columns": ["b"]}');
ALTER TABLE plain SET UNLOGGED;
TABLE problems;
TABLE remedy \gexec
TABLE problems;
CREATE TABLE heir () INHERITS (plain);
TABLE problems;
TABLE remedy \gexec
TABLE problems;
SELECT purge('q');
INSERT INTO heir VALUES (5, 5, 5);
TABLE changes;
DROP TABLE heir;
ALTER TABLE plain DROP a, DROP b;
TABLE problems;
TABLE remedy \gexec
TABLE problems;

-- Writes that fail.
SELECT set_option('queue', 'q', 'capacity', 1);
INSERT INTO plain VALUES (2);
CALL pg_temp.refused('53400', 'INSERT INTO plain VALUES (3)', quietly => true);
TABLE problems;
TABLE remedy \gexec
TABLE problems;
INSERT INTO plain VALUES (3);
SELECT drop_capture('sales');
DROP TABLE dbq.q;
CALL pg_temp.refused('42704', 'INSERT INTO plain VALUES (4)', quietly => true);
TABLE problems;
TABLE remedy \gexec
TABLE problems;
DROP TABLE dbq.q;
SELECT create_message_type('note', 'line text'), create_queue('q', '{note}');
TABLE problems;
TABLE remedy \gexec
TABLE problems;
INSERT INTO plain VALUES (4);
TABLE changes;
DROP INDEX dbq."q$subject";
TABLE problems;

SELECT drop_queue('q', force => true), drop_message_type('note');
DROP TABLE sales, sales_3, plain;
