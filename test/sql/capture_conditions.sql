-- A capture's condition, skip_unchanged and transaction_header.
\i test/sql/helpers.psql

CREATE TEMP VIEW changes AS SELECT body - 'table' FROM dequeue('q', 100);
CREATE TABLE orders (id int PRIMARY KEY, amount numeric, note varchar(20), placed timestamptz);
SELECT create_queue('q');
SELECT define('capture', 'big', '{"source_table": "orders", "queue": "q", "columns": ["id", "amount"],
	"condition": "amount > 100 -- only these"}') FROM generate_series(1, 2);
SELECT name, condition, skip_unchanged, transaction_header FROM captures;

-- An update that enters the condition is an insert, and one that leaves it a delete. Null is outside.
INSERT INTO orders VALUES (1, 50), (2, 150), (3, NULL);
UPDATE orders SET amount = 60 WHERE id = 1;
UPDATE orders SET amount = 160 WHERE id = 2;
UPDATE orders SET amount = 200 WHERE id = 3;
UPDATE orders SET amount = NULL WHERE id = 2;
DELETE FROM orders;
TABLE changes;

-- It follows renames, and keeps what it uses from being dropped or retyped.
CREATE FUNCTION is_big(numeric) RETURNS boolean LANGUAGE sql IMMUTABLE RETURN $1 > 100;
SELECT define('capture', 'big', '{"condition": "is_big(orders.amount)", "columns": ["id"]}');
ALTER TABLE orders RENAME amount TO total;
ALTER FUNCTION is_big RENAME TO is_large;
SELECT condition FROM captures;
SELECT define('capture', 'big', '{"condition": "is_large(total)"}');
CALL pg_temp.refused('2BP01', 'ALTER TABLE orders DROP total', quietly => true);
CALL pg_temp.refused('0A000', 'ALTER TABLE orders ALTER total TYPE int', quietly => true);
CALL pg_temp.refused('2BP01', 'DROP FUNCTION is_large', quietly => true);
SET client_min_messages = warning;
CALL pg_temp.refused('2BP01', 'ALTER TABLE orders DROP total CASCADE', quietly => true);
CALL pg_temp.refused('2BP01', 'DROP FUNCTION is_large CASCADE', quietly => true);
RESET client_min_messages;
CALL pg_temp.refused('2BP01', 'DROP TRIGGER _dbq_where_big ON orders');
ALTER TRIGGER _dbq_where_big ON orders RENAME TO renamed;
SELECT set_option('capture', 'big', 'operations', '{insert}'::text);
INSERT INTO orders VALUES (1, 50), (2, 150);
TABLE changes;
SELECT set_option('capture', 'big', 'condition', NULL);
SELECT tgname FROM pg_trigger WHERE tgrelid = 'orders'::regclass;
DROP FUNCTION is_large;

-- Only one immutable boolean expression over the row will do.
CREATE FUNCTION pg_temp.try(condition text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
	RETURN dbqueue.define('capture', 'big', jsonb_build_object('condition', condition));
EXCEPTION WHEN OTHERS THEN
	RETURN SQLSTATE;
END $$;
CREATE FUNCTION pg_temp.passing(int) RETURNS boolean LANGUAGE sql IMMUTABLE RETURN $1 > 0;
CREATE FUNCTION is_recent(at timestamptz, today timestamptz = now()) RETURNS boolean LANGUAGE plpgsql IMMUTABLE
	AS 'BEGIN RETURN at > today; END';
SELECT pg_temp.try(condition), condition FROM unnest(ARRAY[
	' ', '-- nothing', 'total', 'missing > 0', 'total >', 'true; DROP TABLE orders', 'true) OR (true',
	'true END) EXECUTE FUNCTION f(); --', 'true, true', 'true AS x', 'true FROM pg_class', 'true WHERE false',
	'true UNION SELECT true', 'DISTINCT true', 'true LIMIT 1', '*', 'id IN (SELECT 1)', 'sum(id) > 0', 'id = $1',
	'generate_series(1, 2) > 0', 'random() < 0.5', 'placed > now()', 'is_recent(placed)', 'note = current_user',
	'new.id > 0', 'orders IS NULL', 'tableoid > 0', 'pg_temp.passing(id)']) condition;
CALL pg_temp.refused('42P17', $$SELECT set_option('capture', 'big', 'condition', 'placed > now()')$$);
SELECT condition FROM captures;
DROP FUNCTION is_recent;

-- What is read back is taken as it is, and does not depend on the session.
SELECT pg_temp.try(given), pg_temp.try(given) FROM unnest(ARRAY[
	$$id BETWEEN 1 AND 9 AND note IN ('a''; --', 'b$') AND placed > '2030-01-02 03:00' AND id = NULL IS NULL$$]) given;
SELECT condition AS read_back FROM captures \gset
SET timezone = 'Asia/Tokyo';
SET datestyle = 'SQL, DMY';
SET quote_all_identifiers = on;
SELECT condition = :'read_back', pg_temp.try(:'read_back') FROM captures;
RESET quote_all_identifiers;
SET datestyle = ISO;
SET timezone = 'UTC';
SELECT condition ~ '2030-01-02 03:00:00[+]00' FROM captures;
SELECT pg_temp.try('note = ''a' || chr(92) || 'n''');
INSERT INTO orders (id, note) VALUES (3, 'a' || chr(92) || 'n'), (4, 'a' || chr(10));
TABLE changes;

-- skip_unchanged looks at the captured columns, as they are written.
DELETE FROM orders;
SELECT define('capture', 'big', '{"condition": null, "operations": ["update"], "columns": ["id", "total"],
	"skip_unchanged": true}') FROM generate_series(1, 2);
INSERT INTO orders VALUES (1, 1.0, 'a');
UPDATE orders SET note = 'b';
UPDATE orders SET total = total;
UPDATE orders SET total = 1.00;
UPDATE orders SET total = NULL;
UPDATE orders SET total = NULL;
TABLE changes;

-- It skips neither a new key, nor the way into or out of the condition.
SELECT define('capture', 'big', '{"key_columns": ["note"], "condition": "placed IS NULL"}');
UPDATE orders SET note = 'c';
UPDATE orders SET placed = now();
UPDATE orders SET placed = NULL;
SELECT msg_headers, body -> 'op' FROM dequeue('q', 100);

-- A long value is the same whether it is stored in the row or outside it.
CREATE TABLE lines (id int, body text);
ALTER TABLE lines ALTER body SET STORAGE EXTERNAL;
INSERT INTO lines VALUES (1, repeat('x', 10000));
SELECT define('capture', 'lines', '{"source_table": "lines", "queue": "q", "skip_unchanged": true}');
UPDATE lines SET body = repeat('x', 10000);
SELECT count(*) FROM changes;

-- One transaction's changes share a header, across tables and savepoints.
SELECT set_option('capture', name, 'transaction_header', true) FROM captures;
BEGIN;
SET LOCAL dbqueue.headers = '{"trace": 1}';
UPDATE orders SET total = 2;
SAVEPOINT s;
INSERT INTO lines VALUES (2);
SELECT pg_current_xact_id() AS first \gset
COMMIT;
INSERT INTO lines VALUES (3);
SELECT msg_headers ->> 'transaction' = :'first', msg_headers - 'transaction' FROM dequeue('q', 100);

-- A partition has its own column numbers, and a row may enter the condition as it moves.
CREATE TABLE parted (region int, size int) PARTITION BY LIST (region);
CREATE TABLE parted_1 PARTITION OF parted FOR VALUES IN (1);
SELECT define('capture', 'parted', '{"source_table": "parted", "queue": "q", "condition": "size > 5"}');
CREATE TABLE parted_2 (gone int, size int, region int);
ALTER TABLE parted_2 DROP gone;
ALTER TABLE parted ATTACH PARTITION parted_2 FOR VALUES IN (2);
INSERT INTO parted VALUES (1, 1), (2, 2), (2, 9);
UPDATE parted SET region = 2, size = 7 WHERE size = 1;
SELECT set_option('capture', 'parted', 'condition', 'size < 5');
DELETE FROM parted_2;
TABLE changes;

-- The rows that the earlier condition left out are missed until someone sees to them.
SELECT set_option('capture', 'parted', 'condition', NULL::text);
SELECT problem ~ '^its condition has changed', remedy ~ 'resume_capture' FROM health WHERE entity = 'capture parted';
SELECT resume_capture('parted');
SELECT count(*) FROM health WHERE entity = 'capture parted';

SELECT drop_queue('q', force => true);
SELECT count(*) FROM pg_trigger WHERE starts_with(tgname, '_dbq_');
DROP TABLE orders, lines, parted;
