-- The engine's index entries are the ones that PostgreSQL would make, in users' indexes too.
\i test/sql/helpers.psql

CREATE EXTENSION amcheck;
SELECT create_message_type('item', 'n int, label text');
SELECT create_queue('dead');
SELECT create_queue('fifo', '{item}', 'visible', max_attempts => 2, dead_letter => 'dead');
SELECT create_queue('ranked', '{item}', ordering => 'priority', max_attempts => 2,
	dead_letter => 'dead');
SELECT create_queue('log', '{item}', role => 'source');
CREATE INDEX by_label ON dbq.fifo (lower(label)) WHERE n > 10;
CREATE INDEX by_attempts ON dbq.ranked (msg_attempts);
CREATE INDEX by_body ON dbq.ranked USING gin (body);

CREATE TEMP VIEW checked AS
SELECT count(*) FILTER (WHERE bt_index_parent_check(c.oid, heapallindexed => true) IS NOT NULL)
FROM pg_class c JOIN pg_am am ON am.oid = relam
WHERE relnamespace = 'dbq'::regnamespace AND amname = 'btree';

SELECT count(enqueue(queue, jsonb_build_object('n', n, 'label', 'L' || n), id => n,
	subject => (ARRAY['a', 'é', '', NULL, repeat('long', 1000)])[n % 5 + 1],
	priority => (ARRAY[0, -2147483648, 2147483647])[n % 3 + 1],
	delay => CASE WHEN n % 7 = 0 THEN interval '1 h' END,
	ttl => CASE WHEN n % 2 = 0 THEN interval '2 h' END))
FROM generate_series(1, 210) n, unnest('{fifo,ranked,log}'::text[]) queue;
SELECT count(nack(queue, receipt, '0'))
FROM unnest('{fifo,ranked}'::text[]) queue, receive(queue, 40);
SELECT count(extend_lease(queue, receipt, '3 h'))
FROM unnest('{fifo,ranked}'::text[]) queue, receive(queue, 60);
SELECT count(nack(queue, receipt, retry => false))
FROM unnest('{fifo,ranked}'::text[]) queue, receive(queue, 10);
SELECT redrive('dead', 15);
TABLE checked;

SET enable_seqscan = off;
SELECT n FROM dbq.fifo WHERE lower(label) = 'l200' AND n > 10;
SELECT msg_id FROM dbq.ranked WHERE body @> '{"n": 200}';
RESET enable_seqscan;

-- Rebuilt indexes give the same messages in the same order.
CREATE TEMP VIEW handed_out AS
SELECT queue, jsonb_array_length(bodies), md5(bodies::text)
FROM unnest('{fifo,ranked}'::text[]) queue, unnest(ARRAY['é', repeat('long', 1000), NULL]) subject,
	pg_temp.take(queue, subject => subject) bodies;
BEGIN;
SELECT jsonb_agg(h) AS before FROM handed_out h \gset
ROLLBACK;
REINDEX TABLE dbq.fifo;
REINDEX TABLE CONCURRENTLY dbq.ranked;
SELECT jsonb_agg(h) = :'before', sum(jsonb_array_length) FROM handed_out h;

SELECT set_option('queue', 'fifo', 'ordering', 'priority'),
	set_option('queue', 'ranked', 'ordering', 'fifo');
SELECT set_option('queue', 'fifo', 'max_attempts', 1);
SELECT redrive('dead');
TABLE checked;

-- A user's unique index is enforced when the messages are written.
SELECT create_queue('once');
CREATE UNIQUE INDEX one_each ON dbq.once (msg_id);
CALL pg_temp.put('once', 1);
CALL pg_temp.put('once', 0, 1);
SELECT pg_temp.take('once');

DROP VIEW checked, handed_out;
SELECT count(drop_queue(name, force => true)) FROM queues;
SELECT drop_message_type('item');
DROP EXTENSION amcheck;
