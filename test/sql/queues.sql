-- Creating, purging and dropping queues; direct access to their tables.
\i test/sql/helpers.psql

SELECT create_message_type('note', 'line text');
SELECT create_queue('plain'), create_queue('shown', '{note}', 'visible');
SELECT create_queue('log', '{note,json}', role => 'source');
SELECT name, address, layout, role, message_types, implemented FROM queues ORDER BY name;
SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
WHERE attrelid = 'dbqueue.message'::regclass ORDER BY attnum;
SELECT relname, string_agg(attname, ' ' ORDER BY attnum)
FROM pg_class JOIN pg_attribute ON attrelid = oid AND attnum > 11
WHERE relnamespace = 'dbq'::regnamespace AND relkind = 'r' GROUP BY 1 ORDER BY 1;

CALL pg_temp.refused('42710', $$SELECT create_queue('plain')$$);
SELECT create_queue('plain', role => 'source', if_not_exists => true);
SELECT role FROM queues WHERE name = 'plain';
CALL pg_temp.refused('42704', $$SELECT create_queue('bad', '{missing}')$$);
CALL pg_temp.refused('22', $$SELECT create_queue('bad', '{}')$$);
CALL pg_temp.refused('22', $$SELECT create_queue('bad', NULL)$$);
CALL pg_temp.refused('22', $$SELECT create_queue('bad', ARRAY['json', NULL])$$);
CALL pg_temp.refused('22', $$SELECT create_queue('bad', layout => 'flat')$$);
CALL pg_temp.refused('22', $$SELECT create_queue('bad', layout => NULL)$$);
CALL pg_temp.refused('22', $$SELECT create_queue('bad', role => 'sink')$$);
CALL pg_temp.refused('22', $$SELECT create_queue('bad', ordering => 'lifo')$$);
CALL pg_temp.refused('22', $$SELECT create_queue('bad', '{note,json}', 'visible')$$);
CALL pg_temp.refused('22', $$SELECT create_queue('bad', layout => 'visible')$$);
CALL pg_temp.refused('42809',
	$$SELECT create_queue('bad', role => 'source', ordering => 'priority')$$);

-- A source queue is read by services, and keeps everything while it has none.
SELECT enqueue('log', '1', 'json', id => 1);
SELECT body FROM browse('log');
CALL pg_temp.refused('42809', $$SELECT dequeue('log')$$);
CALL pg_temp.refused('42809', $$SELECT receive('log')$$);

CALL pg_temp.put('plain', 1, 5);
CALL pg_temp.refused('42809', $$INSERT INTO dbq.plain SELECT * FROM dbq.plain$$);
CALL pg_temp.refused('42809', $$UPDATE dbq.plain SET body = '0'$$);
DELETE FROM dbq.plain WHERE msg_id IN (1, 3);
SELECT pg_temp.take('plain', 2);

-- Numbers are not used again.
TRUNCATE dbq.plain;
CALL pg_temp.put('plain', 6, 8);
SELECT min(msg_no) > 5 FROM dbq.plain;
SELECT max(msg_no) AS last FROM dbq.plain \gset
CALL pg_temp.put('plain', 9, delay => '1 h');
SELECT msg_id FROM receive('plain');
SELECT purge('plain');
SELECT purge('plain'), purge('log');
CALL pg_temp.put('plain', 10);
SELECT msg_no > :last FROM dbq.plain;

CALL pg_temp.refused('2BP01', $$SELECT drop_queue('plain')$$);
SELECT drop_queue('plain', force => true);
CALL pg_temp.refused('42704', $$SELECT drop_queue('plain')$$);
CALL pg_temp.refused('42704', $$SELECT purge('plain')$$);
CALL pg_temp.refused('42704', $$SELECT enqueue('plain', '1')$$);
CALL pg_temp.refused('42704', $$SELECT dequeue('plain')$$);
CALL pg_temp.refused('42704', $$SELECT browse('plain')$$);
SELECT drop_queue('plain', if_exists => true);

-- Other tables in the schema are not queues.
CREATE TABLE dbq.stranger (n int);
CALL pg_temp.refused('55000', $$SELECT enqueue('stranger', '1')$$);
CALL pg_temp.refused('42710', $$SELECT create_queue('stranger')$$);
CALL pg_temp.refused('42809', $$SELECT drop_queue('stranger')$$);
SELECT name FROM queues ORDER BY name;
DROP TABLE dbq.stranger;

-- A queue that has been renamed leaves its name free, though its indexes keep theirs.
SELECT create_queue('first');
ALTER TABLE dbq.first RENAME TO second;
SELECT define('queue', 'first', '{"key": "subject"}');
CALL pg_temp.put('first', 1);
SELECT pg_temp.take('first');
SELECT drop_queue('first'), drop_queue('second');

SELECT drop_queue('shown'), drop_queue('log'), drop_message_type('note');
SELECT count(*) FROM pg_proc WHERE pronamespace = 'dbq'::regnamespace;
