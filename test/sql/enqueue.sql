-- Enqueueing: the header, batches, and when a message starts to exist.
\i test/sql/helpers.psql

SELECT create_queue('q');

SELECT clock_timestamp() AS before \gset
SELECT enqueue('q', '{"a": 1}') AS generated \gset
SELECT enqueue('q', '2', 'json', 'a.b', -7, 3, '{"trace": "x"}', '1 h', '2 h');
SELECT msg_no, msg_id = :generated, msg_type, msg_subject, msg_priority, msg_origin, msg_headers,
	msg_due - msg_time, msg_expires - msg_time, msg_attempts, body
FROM browse('q');
SELECT msg_time BETWEEN :'before' AND clock_timestamp(), msg_sender = session_user FROM dbq.q;
SELECT purge('q');

-- A batch returns its ids in order, and gives every message the same header.
SELECT array_agg(id) AS ids
FROM enqueue_batch('q', '{1,2,3}', 'json', 's', 4, '{"k": 1}', '1 h', '2 h') id
\gset
SELECT array_agg(msg_id) = :'ids', count(DISTINCT msg_id) FROM browse('q');
SELECT msg_subject, msg_priority, msg_headers, msg_due - msg_time, msg_expires - msg_time, body
FROM browse('q');
SELECT count(*) FROM enqueue_batch('q', '{}');
SELECT purge('q');

-- A message exists from the commit, or from flush().
BEGIN;
CALL pg_temp.put('q', 1, 2);
SELECT count(*) FROM dbq.q;
SELECT pg_temp.take('q');
SELECT flush();
CALL pg_temp.put('q', 3);
SELECT pg_temp.take('q', 1);
COMMIT;
SELECT pg_temp.take('q');
BEGIN;
CALL pg_temp.put('q', 4);
SELECT flush(), flush();
CALL pg_temp.put('q', 5);
ROLLBACK;
SELECT pg_temp.take('q');

-- One transaction's messages have consecutive numbers in each queue.
SELECT create_queue('other');
BEGIN;
CALL pg_temp.put('q', 1, 2);
CALL pg_temp.put('other', 3);
CALL pg_temp.put('q', 4);
CALL pg_temp.put('other', 5);
COMMIT;
SELECT msg_no - min(msg_no) OVER (), body FROM dequeue('q', 10);
SELECT msg_no, body FROM dequeue('other', 10);

CALL pg_temp.refused('22', $$SELECT enqueue(NULL, '1')$$);
CALL pg_temp.refused('22', $$SELECT enqueue('q', '1', headers => '[1]')$$);
CALL pg_temp.refused('22', $$SELECT enqueue('q', '1', delay => '-1 s')$$);
CALL pg_temp.refused('22', $$SELECT enqueue('q', '1', ttl => '-1 s')$$);
CALL pg_temp.refused('22', $$SELECT enqueue('q', '1', ttl => '0')$$);
CALL pg_temp.refused('22', $$SELECT enqueue('q', '1', delay => '1000000 years')$$, quietly => true);
CALL pg_temp.refused('22', $$SELECT enqueue_batch('q', NULL)$$);
CALL pg_temp.refused('22', $$SELECT enqueue_batch('q', '{1}', delay => '-1 s')$$);

CALL pg_temp.put('q', 1);
BEGIN READ ONLY;
SELECT body FROM browse('q');
SELECT ready FROM queues WHERE name = 'q';
CALL pg_temp.refused('25006', $$SELECT enqueue('q', '1')$$);
CALL pg_temp.refused('25006', $$SELECT dequeue('q')$$);
CALL pg_temp.refused('25006', $$SELECT receive('q')$$);
CALL pg_temp.refused('25006', $$SELECT discard('q', 1)$$);
CALL pg_temp.refused('25006', $$SELECT purge('q')$$, quietly => true);
COMMIT;
SELECT pg_temp.take('q');

SELECT drop_queue('q'), drop_queue('other');
