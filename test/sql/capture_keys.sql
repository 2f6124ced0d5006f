-- A capture's key_columns: the header, updates that change the key, and columns that go.
\i test/sql/helpers.psql

CREATE TEMP VIEW changes AS SELECT msg_subject, msg_headers, body - 'table' FROM dequeue('q', 100);
CREATE TABLE stock (shop text, item numeric, amount int);
SELECT create_queue('q'), create_capture('stock', 'stock', 'q');
INSERT INTO stock VALUES ('a', 7, 1);
UPDATE stock SET shop = 'b';
TABLE changes;

CALL pg_temp.refused('42703', $$SELECT set_option('capture', 'stock', 'key_columns', '{shop,Item}'::text)$$);
CALL pg_temp.refused('42703', $$SELECT define('capture', 'stock', '{"key_columns": ["ctid"]}')$$);
CALL pg_temp.refused('42703', $$SELECT define('capture', 'stock', '{"key_columns": [null]}')$$);
CALL pg_temp.refused('22023', $$SELECT define('capture', 'stock', '{"key_columns": []}')$$);
CALL pg_temp.refused('22023', $$SELECT define('capture', 'stock', '{"key_columns": "shop"}')$$);
SELECT define('capture', 'stock', '{"key_columns": ["item", "shop"]}') FROM generate_series(1, 2);
SELECT name, key_columns FROM captures;

-- A new scale is no new key, but a new value is, and so is NULL.
UPDATE stock SET item = 7.00, amount = 2;
UPDATE stock SET item = 70;
UPDATE stock SET shop = NULL;
UPDATE stock SET amount = 3;
DELETE FROM stock;
TABLE changes;

-- With the queue's key, each row's changes go one at a time.
SELECT set_option('queue', 'q', 'key', 'headers.key');
INSERT INTO stock VALUES ('a', 7.0, 1), ('a', 8, 1);
UPDATE stock SET item = 7, amount = 2 WHERE item = 7;
CREATE TEMP TABLE leased AS SELECT * FROM receive('q', 10, lease => '1 h');
SELECT msg_headers, body -> 'op' FROM leased ORDER BY msg_no;
SELECT count(*) FROM changes;
SELECT ack('q', receipt) FROM leased;
TABLE changes;
SELECT set_option('queue', 'q', 'key', NULL);

-- An update is sent whole, whatever the other options leave out. Changing those keeps the key.
SELECT define('capture', 'stock', '{"operations": ["update"], "columns": ["amount"]}');
UPDATE stock SET item = 9 WHERE item = 8;
DELETE FROM stock WHERE item = 9;
TABLE changes;

-- Both halves must fit, or the update fails.
SELECT set_option('queue', 'q', 'capacity', 1);
CALL pg_temp.refused('53400', $$UPDATE stock SET item = 10$$, quietly => true);
SELECT count(*) FROM changes;
SELECT set_option('queue', 'q', 'capacity', NULL);

ALTER TABLE stock RENAME shop TO store;
UPDATE stock SET store = 'c';
TABLE changes;
SELECT * FROM health WHERE entity LIKE 'capture %';
SELECT set_option('capture', 'stock', 'key_columns', NULL);
UPDATE stock SET item = 11;
TABLE changes;
SELECT count(*) FROM health WHERE entity LIKE 'capture %';

-- The key does not depend on the writer's time zone, on nesting, or on a partition's order of columns.
CREATE TABLE readings (at timestamptz, span tstzrange, place jsonb, sizes numeric[], level float8) PARTITION BY LIST (level);
CREATE TABLE other_readings (level float8, sizes numeric[], place jsonb, span tstzrange, at timestamptz);
ALTER TABLE readings ATTACH PARTITION other_readings DEFAULT;
SELECT define('capture', 'readings',
	'{"source_table": "readings", "queue": "q", "key_columns": ["at", "span", "place", "sizes", "level"]}');
SET timezone = 'Asia/Tokyo';
INSERT INTO readings VALUES ('2030-01-01 09:00', '[2030-01-01 09:00,)', '{"x": [1.50, {}]}', ARRAY[2.0, NULL], 'NaN');
SET timezone = 'America/Lima';
UPDATE readings SET place = '{"x": [1.5, {}]}', sizes = ARRAY[2, NULL];
SELECT msg_headers, body -> 'op', body -> 'new' -> 'at' FROM dequeue('q', 100);

SELECT drop_queue('q', force => true);
DROP TABLE stock, readings;
