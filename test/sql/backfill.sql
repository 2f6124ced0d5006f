-- backfill() by itself. 221_backfill_races and 222_random_backfill have it beside writers.
\i test/sql/helpers.psql

CREATE TEMP VIEW progress AS SELECT capture, state, rows_read, rows_sent, estimated_rows, pid FROM backfills;
CREATE TABLE items (id int, size int, secret text);
INSERT INTO items SELECT n, n % 3, 'hidden' FROM generate_series(7, 1, -1) n;
CREATE TABLE heir () INHERITS (items);
INSERT INTO heir VALUES (99, 1);
SELECT create_queue('q'), define('capture', 'items', '{"source_table": "items", "queue": "q", "operations": ["update"],
	"columns": ["id", "size"], "key_columns": ["id"], "condition": "size > 0", "transaction_header": true}');

CALL backfill('items');
CALL backfill('missing');
CALL backfill(NULL);
CALL backfill('items', 0);
CALL backfill('items', NULL);
ALTER TABLE items ADD PRIMARY KEY (id);
CALL pg_temp.refused('25001', $$CALL backfill('items')$$);
ALTER TABLE items DISABLE TRIGGER _dbq_capture_items;
CALL backfill('items');
ALTER TABLE items ENABLE TRIGGER _dbq_capture_items;
TABLE progress;

-- Each batch is a transaction.
ANALYZE items;
CALL backfill('Items', batch_size => 3);
SELECT msg_subject, msg_headers -> 'key', dense_rank() OVER (ORDER BY (msg_headers ->> 'transaction')::bigint), body
FROM dequeue('q', 100) ORDER BY msg_no;
TABLE progress;
DROP TABLE heir;

-- It leaves room for live writes, and waits for as long as lock_timeout allows.
SELECT set_option('queue', 'q', 'capacity', 3);
SET lock_timeout = '200 ms';
SET client_min_messages = warning;
CALL backfill('items');
RESET lock_timeout;
RESET client_min_messages;
UPDATE items SET size = 5 WHERE id = 7;
SELECT body ->> 'op', body #> '{new,id}' FROM dequeue('q', 100);
SELECT capture, state, rows_sent, pid, finished_at FROM backfills;
SELECT started_at < updated_at AND updated_at < clock_timestamp() FROM backfills;
SELECT * FROM health WHERE entity ~ '^capture';
SELECT set_option('queue', 'q', 'capacity', NULL);
SELECT remedy FROM health WHERE entity ~ '^capture' \gexec
SELECT count(*) FROM health WHERE entity ~ '^capture';
SELECT count(*) FROM dequeue('q', 100);

-- A row that cannot be sent stops it. The batches before that stay sent.
SELECT define('capture', 'items', '{"condition": "1 / (id - 4) < 9"}');
CALL backfill('items', 2);
SELECT count(*) FROM dequeue('q', 100);
SELECT state FROM backfills;
SELECT resume_capture('items');
SELECT count(*) FROM backfills;

SELECT define('capture', 'items', '{"condition": null, "columns": ["size"], "key_columns": null, "skip_unchanged": true}');
CALL backfill('items');
SELECT drop_capture('items'), create_capture('items', 'items', 'q'), purge('q');
SELECT count(*) FROM backfills;

-- Keys of several columns and of any type, in partitions with their own order of columns.
CREATE TYPE colour AS ENUM ('red', 'green', 'blue');
CREATE TABLE stock (colour colour, code varchar(3000), sizes int[], n serial, PRIMARY KEY (colour, code, sizes) DEFERRABLE)
PARTITION BY LIST (colour);
CREATE TABLE stock_red (n int NOT NULL, sizes int[] NOT NULL, code varchar(3000) NOT NULL, colour colour NOT NULL);
ALTER TABLE stock ATTACH PARTITION stock_red FOR VALUES IN ('red');
CREATE TABLE stock_rest PARTITION OF stock DEFAULT PARTITION BY HASH (code);
CREATE TABLE stock_0 PARTITION OF stock_rest FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE stock_1 PARTITION OF stock_rest FOR VALUES WITH (MODULUS 2, REMAINDER 1);
SELECT create_capture('empty', 'stock', 'q');
CALL backfill('empty');
SELECT drop_capture('empty');
INSERT INTO stock SELECT colour, code, ARRAY[size]
FROM unnest(enum_range(NULL::colour)) colour, unnest(ARRAY['', 'a', 'B', repeat('c', 3000)]) code, generate_series(1, 3) size;
ALTER TABLE stock ADD added text DEFAULT 'later';
SELECT create_capture('stock', 'stock', 'q');
CALL backfill('stock', 1);
DO $$ BEGIN CALL backfill('stock', 5); END $$;
SELECT count(*), min(times), max(times) FROM stock s
JOIN (SELECT body, count(*) AS times FROM dequeue('q', 1000) GROUP BY body) m
	ON m.body = jsonb_build_object('op', 'snapshot', 'table', 'public.stock', 'new', s);

SELECT drop_queue('q', force => true);
DROP TABLE items, stock;
DROP TYPE colour;
SELECT count(*) FROM backfills;
