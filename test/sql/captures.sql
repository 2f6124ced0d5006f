-- Captures: bodies, schema changes, partitions, rights and dependencies.
\i test/sql/helpers.psql

CREATE TEMP VIEW changes AS SELECT msg_subject, body FROM dequeue('q', 100);
CREATE TABLE orders (id int PRIMARY KEY, item text);
SELECT create_queue('q'), create_capture('Orders', 'orders', 'q');
SELECT name, source_table, queue, operations, columns, enabled FROM captures;

INSERT INTO orders VALUES (1, 'radio'), (2, NULL);
UPDATE orders SET item = 'lamp' WHERE id = 1;
DELETE FROM orders WHERE id = 2;
BEGIN;
INSERT INTO orders VALUES (3, 'undone');
ROLLBACK;
TABLE changes;

-- It follows the table, and a default that older rows do not store.
ALTER TABLE orders ADD price numeric DEFAULT 9.50, DROP item, ALTER id TYPE text;
ALTER TABLE orders RENAME id TO code;
ALTER TABLE orders RENAME TO sales;
ALTER TABLE sales ADD note text DEFAULT 'none';
UPDATE sales SET price = 10;
TABLE changes;

ALTER TABLE sales ENABLE ALWAYS TRIGGER _dbq_capture_orders;
SELECT set_option('capture', 'orders', 'operations', '{INSERT}'::text),
	set_option('capture', 'orders', 'columns', ARRAY['code', 'note']);
SET session_replication_role = replica;
INSERT INTO sales VALUES ('b');
RESET session_replication_role;
DELETE FROM sales;
TABLE changes;
ALTER TABLE sales DROP note;
INSERT INTO sales VALUES ('c');
TABLE changes;
SELECT * FROM health WHERE entity LIKE 'capture %';

-- A row's changes keep their order when another trigger changes it again.
CREATE FUNCTION amend() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
	DELETE FROM sales WHERE sales = NEW;
	RETURN NULL;
END
$$;
CREATE TRIGGER amend AFTER INSERT ON sales FOR EACH ROW EXECUTE FUNCTION amend();
BEGIN;
SELECT drop_capture('orders'), create_capture('orders', 'sales', 'q', columns => '{code}');
INSERT INTO sales VALUES ('amended');
SELECT flush();
TABLE changes;
ROLLBACK;
DROP FUNCTION amend CASCADE;

-- A data-only restore is quiet.
SET check_function_bodies = off;
SELECT set_config('search_path', '', false);
INSERT INTO public.sales VALUES ('restored');
RESET check_function_bodies;
SET search_path = public, dbqueue;
TABLE changes;

CALL pg_temp.refused('42710', $$SELECT create_capture('orders', 'sales', 'q')$$);
SELECT create_capture('orders', 'sales', 'q', if_not_exists => true);
CALL pg_temp.refused('42704', $$SELECT create_capture('c', 'sales', 'nowhere')$$);
CALL pg_temp.refused('42809', $$SELECT create_capture('c', 'dbq.q', 'q')$$);
CALL pg_temp.refused('22', $$SELECT create_capture('c', NULL, 'q')$$);
CALL pg_temp.refused('22', $$SELECT create_capture('c', 'sales', 'q', '{select}')$$);
CALL pg_temp.refused('22', $$SELECT create_capture('c', 'sales', 'q', ARRAY['insert', NULL])$$, true);
CALL pg_temp.refused('22', $$SELECT create_capture('c', 'sales', 'q', columns => '{}')$$);
CALL pg_temp.refused('42703', $$SELECT create_capture('c', 'sales', 'q', columns => '{ctid}')$$);
CALL pg_temp.refused('22', $$SELECT set_option('capture', 'orders', 'name', 'x'::text)$$);
SELECT create_message_type('note', 'line text');
CALL pg_temp.refused('42809', $$SELECT set_option('queue', 'q', 'message_types', ARRAY['note'])$$);
SELECT drop_message_type('note');

-- A change that cannot be enqueued does not happen.
SELECT set_option('queue', 'q', 'capacity', 1);
CALL pg_temp.refused('53400', $$INSERT INTO sales VALUES ('d'), ('e')$$);
SELECT set_option('queue', 'q', 'capacity', NULL::int), drop_capture('orders');
INSERT INTO sales VALUES ('d');
TABLE changes;
CALL pg_temp.refused('42704', $$SELECT drop_capture('orders')$$);
SELECT drop_capture('orders', if_exists => true);

-- Partitions, with other column orders or made later, speak in the captured table's name.
CREATE TABLE parted (region int, item text, secret text) PARTITION BY LIST (region);
CREATE TABLE parted_1 (secret text, item text, region int);
ALTER TABLE parted ATTACH PARTITION parted_1 FOR VALUES IN (1);
SELECT create_capture('parted', 'parted', 'q', columns => '{region,item}');
CREATE TABLE parted_2 PARTITION OF parted FOR VALUES IN (2) PARTITION BY HASH (item);
CREATE TABLE parted_2_0 PARTITION OF parted_2 FOR VALUES WITH (MODULUS 1, REMAINDER 0);
INSERT INTO parted_1 VALUES ('hidden', 'radio', 1);
SELECT set_option('capture', 'parted', 'columns', ARRAY['region']);
ALTER TABLE parted RENAME TO regions;
UPDATE regions SET region = 2;
TABLE changes;
SELECT name, source_table FROM captures;

-- Values are those of to_jsonb under the default settings, whatever the writer has set.
CREATE DOMAIN positive AS float8 CHECK (VALUE > 0);
CREATE TABLE kinds (a bool, b int2, c int8, d numeric, e numeric, f float8, g positive, h char(3),
	i date, j timestamp, k timestamptz, l interval, m bytea, n jsonb, o jsonb, p json, q float4[],
	r daterange, s sales, t text);
SELECT create_capture('kinds', 'kinds', 'q');
SET extra_float_digits = -10;
SET datestyle = 'SQL, DMY';
SET intervalstyle = sql_standard;
SET bytea_output = escape;
INSERT INTO kinds VALUES (true, -2, -9223372036854775808, 1.500, 'NaN', 0.1::float8 + 0.2, pi(), 'a',
	'infinity', '2020-02-01 03:04:05.678', '2020-02-01 03:04+00', '-1 day +2 h', E'\\x00ff', '"text"',
	'{"a": [1, {}]}', '[1, null]', '{1.2345678}', '[2020-02-01,)', ('x', 1), repeat('long', 100000));
SET extra_float_digits = 1;
SET bytea_output = hex;
SET datestyle = ISO;
SET intervalstyle = postgres;
SELECT (body -> 'new')::text = to_jsonb(kinds)::text, (body -> 'new') - 't' FROM changes, kinds;

SET bytea_output = escape;
INSERT INTO kinds (m) VALUES (E'\\x00ff');
RESET bytea_output;
SET intervalstyle = iso_8601;
INSERT INTO kinds (l) VALUES ('1 day');
SET intervalstyle = postgres;
SELECT jsonb_strip_nulls(body -> 'new') FROM changes;

-- A trigger made by hand cannot break the view, and with it drop_queue.
SELECT format('CREATE TRIGGER deep AFTER DELETE ON kinds FOR EACH ROW EXECUTE FUNCTION _capture(%L)',
	repeat('[', 1000000)) AS statement \gset
:statement;
SELECT name FROM captures;

-- Writers need no right on the queue; the table's owner does.
CREATE ROLE regress_owner;
CREATE ROLE regress_writer;
ALTER TABLE sales OWNER TO regress_owner;
GRANT INSERT, TRIGGER ON sales TO regress_writer;
SET ROLE regress_owner;
CALL pg_temp.refused('42501', $$SELECT create_capture('sales', 'sales', 'q')$$);
RESET ROLE;
GRANT INSERT ON dbq.q TO regress_owner;
SET ROLE regress_owner;
SELECT create_capture('sales', 'sales', 'q');
SET SESSION AUTHORIZATION regress_writer;
CALL pg_temp.refused('42501', $$SELECT create_capture('c', 'sales', 'q')$$);
CALL pg_temp.refused('42501', $$SELECT drop_capture('sales')$$);
INSERT INTO sales VALUES ('f');

-- A trigger made by hand gains no right.
CREATE TEMP TABLE mine (n int);
CREATE TRIGGER forged AFTER INSERT ON mine FOR EACH ROW
EXECUTE FUNCTION _capture('{"name": "sales", "queue": "q"}');
CALL pg_temp.refused('42501', 'INSERT INTO mine VALUES (1)');
DROP TABLE mine;
CALL pg_temp.refused('42501', $$CREATE TRIGGER forged AFTER INSERT ON sales FOR EACH ROW
	EXECUTE FUNCTION _capture('{"name": "forged", "queue": "q"}')$$);
CALL pg_temp.refused('42501', $$CREATE OR REPLACE TRIGGER _dbq_capture_sales AFTER INSERT ON sales FOR EACH ROW
	EXECUTE FUNCTION _capture('{"name": "sales", "queue": "other"}')$$);
RESET SESSION AUTHORIZATION;
SELECT msg_sender, body FROM dequeue('q', 100);

-- A writer cannot pass for a restore by going through the owner's function.
CREATE FUNCTION sell() RETURNS void LANGUAGE sql SECURITY DEFINER AS $$INSERT INTO public.sales VALUES ('h')$$;
BEGIN;
SET LOCAL ROLE regress_writer;
SET LOCAL check_function_bodies = off;
SELECT set_config('search_path', '', true);
SELECT public.sell();
COMMIT;
DROP FUNCTION sell;
TABLE changes;

REVOKE INSERT ON dbq.q FROM regress_owner;
CALL pg_temp.refused('42501', $$INSERT INTO sales VALUES ('g')$$);
SELECT * FROM health WHERE entity LIKE 'capture %';

CALL pg_temp.refused('2BP01', $$SELECT drop_queue('q')$$);
SELECT drop_queue('q', force => true);
SELECT count(*) FROM captures;
INSERT INTO sales VALUES ('g');

DROP TABLE kinds, sales, regions;
DROP DOMAIN positive;
DROP ROLE regress_owner, regress_writer;
