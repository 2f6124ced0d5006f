-- The setting dbqueue.headers.
\i test/sql/helpers.psql

SELECT create_message_type('note', 'n int');
SELECT create_queue('dead'), create_queue('q', dead_letter => 'dead');
SELECT define('queue', 'typed', '{"message_types": ["note"], "layout": "visible", "key": "headers.tenant"}');
CREATE TABLE noted (n int PRIMARY KEY);
SELECT define('capture', 'noted', '{"source_table": "noted", "queue": "q", "key_columns": ["n"]}');

BEGIN;
SET LOCAL dbqueue.headers = '{"tenant": "a", "trace": {"id": 1}}';
SELECT enqueue('q', '1', id => 1), enqueue('q', '2', id => 2, headers => '{"trace": {"span": 2}, "tenant": null, "x": 3}');
SELECT count(*) FROM enqueue_batch('q', '{3,4}', headers => '{"x": 1}');
SELECT enqueue_at('q', now(), '5', id => 5), dbq.enq_typed(1, msg_id => 1);
INSERT INTO noted VALUES (6);

-- What counts is the value at the call, and not that at the commit.
SAVEPOINT before;
SET LOCAL dbqueue.headers = '{"undone": true}';
ROLLBACK TO before;
SELECT enqueue('q', '7', id => 7);
SET LOCAL dbqueue.headers = '{}';
SELECT enqueue('q', '8', id => 8);
SET LOCAL dbqueue.headers = '{"late": true}';
PREPARE TRANSACTION 'regress_headers';
COMMIT PREPARED 'regress_headers';
SELECT enqueue('q', '9', id => 9);
SELECT coalesce(body -> 'new' -> 'n', body), msg_headers FROM dequeue('q', 100);
SELECT key, waiting FROM keys('typed');

-- Dead letters and redrives ignore it.
CALL pg_temp.put('q', 10);
SET dbqueue.headers = '{"tenant": "b"}';
SELECT nack('q', receipt, retry => false) FROM receive('q');
SELECT msg_headers - 'dead_letter' FROM browse('dead');
SELECT redrive('dead');
SELECT msg_id, msg_headers FROM dequeue('q');

-- A bad value is refused when it is set, and the old one stays.
CALL pg_temp.refused('22023', $$SET dbqueue.headers = '{"a": }'$$);
CALL pg_temp.refused('22023', $$SET dbqueue.headers = '[]'$$);
CALL pg_temp.refused('22023', $$SET dbqueue.headers = '{"key": null}'$$);
DO $$
DECLARE
	bad text;
BEGIN
	FOREACH bad IN ARRAY ARRAY['null', '"a"', ' ', '{} {}', '{"dead_letter": {}}', '{"cron": 1}', '{"transaction": 1}',
		'{"a": 1e999999}', format('{"a": "%su0000"}', chr(92)), format('{"%su006bey": 1}', chr(92)), repeat('[', 1000000)]
	LOOP
		CALL pg_temp.refused('22023', format('SET dbqueue.headers = %L', bad), true);
	END LOOP;
END $$;
SHOW dbqueue.headers;

-- It counts towards a message's size.
BEGIN;
SET LOCAL dbqueue.max_message_size = 1024;
SELECT set_config('dbqueue.headers', jsonb_build_object('a', repeat('x', 1024))::text, true) IS NOT NULL;
CALL pg_temp.refused('54000', $$SELECT enqueue('q', '1')$$, true);
CALL pg_temp.refused('54000', $$SELECT dbq.enq_typed(1)$$, true);
CALL pg_temp.refused('54000', $$INSERT INTO noted VALUES (1)$$, true);
SELECT enqueue('q', '1', id => 1, headers => '{"a": "short"}');
ROLLBACK;

RESET dbqueue.headers;
DROP TABLE noted;
SELECT drop_queue(name, force => true) FROM unnest('{q,typed,dead}'::text[]) name;
SELECT drop_message_type('note');
