-- enqueue_unique, as far as one session can see it.
\i test/sql/helpers.psql

CREATE FUNCTION pg_temp.once(key text, n int, action text = 'skip', delay interval = NULL, queue text = 'q')
RETURNS text LANGUAGE sql AS $$
	SELECT outcome || ' ' || msg_id
	FROM dbqueue.enqueue_unique(queue, key, to_jsonb(n), action, id => n, delay => delay)
$$;

SELECT create_queue('dead'), create_queue('q', dead_letter => 'dead');

-- skip keeps the old message, and replace keeps only its id and its place.
SELECT pg_temp.once('a', 1), pg_temp.once('A', 2);
SELECT pg_temp.once('a', 3);
SELECT outcome, msg_id FROM enqueue_unique('q', 'a', '4', 'replace', subject => 's', priority => 7,
	headers => '{"h": 1}', ttl => '1 h');
SELECT msg_id, body, msg_subject, msg_priority, msg_headers, msg_expires - msg_time FROM browse('q');
SELECT pg_temp.once('a', 5, 'replace');
SELECT msg_id, body, msg_subject, msg_priority, msg_headers, msg_expires FROM browse('q', 1);
SELECT pg_temp.take('q', subject => 's'), pg_temp.take('q');
SELECT enqueued, dequeued FROM queues WHERE name = 'q';

-- A message that has been taken, leased, released, cancelled, purged or has expired absorbs nothing.
SELECT pg_temp.once('a', 6);
SELECT receipt FROM receive('q', lease => '1 h') \gset
SELECT pg_temp.once('a', 7, 'replace');
SELECT ack('q', :'receipt'), (SELECT release('q', receipt) FROM receive('q'));
SELECT pg_temp.once('a', 8);
SELECT cancel('q', 8), pg_temp.once('a', 9);
SELECT purge('q'), pg_temp.once('a', 10), purge('q');
SELECT outcome FROM enqueue_unique('q', 'a', '11', ttl => '1 ms');
SELECT pg_sleep_until(clock_timestamp() + '2 ms');
SELECT pg_temp.once('a', 12);
SELECT pg_temp.take('q');

-- A message that absorbs a call lives at least as long as that call's would have.
BEGIN;
SELECT outcome FROM enqueue_unique('q', 't', '1', ttl => '1 h');
SELECT outcome FROM enqueue_unique('q', 't', '2', ttl => '2 h');
COMMIT;
SELECT outcome FROM enqueue_unique('q', 't', '3', ttl => '1 min');
SELECT body, date_trunc('minute', msg_expires - msg_time) FROM browse('q');
SELECT outcome FROM enqueue_unique('q', 't', '4');
SELECT body, msg_expires FROM dequeue('q');

-- Another message with the same id is not the key's.
SELECT pg_temp.once('a', 13);
SELECT pg_temp.take('q');
CALL pg_temp.put('q', 13);
SELECT pg_temp.once('a', 14, 'replace');
SELECT pg_temp.take('q');

-- Within a transaction, with savepoints, and after a flush.
BEGIN;
SELECT pg_temp.once('a', 20), pg_temp.once('a', 21), pg_temp.once('b', 22);
SAVEPOINT s;
SELECT pg_temp.once('a', 23, 'replace'), pg_temp.once('c', 24);
ROLLBACK TO s;
SELECT pg_temp.once('c', 25), pg_temp.once('b', 26, 'replace'), pg_temp.once('b', 27, 'replace');
SAVEPOINT t;
SELECT flush(), pg_temp.once('c', 28, 'replace'), pg_temp.once('c', 29);
SELECT pg_temp.take('q');
SELECT pg_temp.once('a', 30);
ROLLBACK TO t;
SELECT pg_temp.once('a', 31);
COMMIT;
SELECT msg_id, body FROM dequeue('q', 10);

-- A replacement that is rolled back leaves the message as it was.
SELECT pg_temp.once('a', 40);
BEGIN;
SELECT pg_temp.once('a', 41, 'replace', '1 h'), pg_temp.once('a', 42, 'replace');
ROLLBACK;
SELECT pg_temp.once('a', 43), pg_temp.take('q');

-- Debouncing pushes the message on, but not past max_delay from the first call.
SELECT outcome FROM enqueue_unique('q', 'd', '50', 'replace', delay => '1 h', max_delay => '3 h', id => 50);
SELECT msg_time AS first_call FROM browse('q') \gset
SELECT outcome FROM enqueue_unique('q', 'd', '51', 'replace', delay => '2 h', max_delay => '3 h');
SELECT msg_id, body, msg_due - msg_time FROM browse('q');
SELECT outcome FROM enqueue_unique('q', 'd', '52', 'replace', run_at => now() + '9 h', max_delay => '3 h');
SELECT msg_id, body, msg_due - :'first_call' FROM browse('q');
SELECT outcome FROM enqueue_unique('q', 'd', '53', 'replace', delay => '2 h', max_delay => '0');
SELECT msg_id, body FROM dequeue('q', 10);

-- within holds after the message has gone. Its first call fixes the window.
SELECT outcome, msg_id FROM enqueue_unique('q', 'w', '60', within => '1 h', id => 60);
SELECT pg_temp.take('q');
SELECT outcome, msg_id FROM enqueue_unique('q', 'w', '61', within => '1 us');
SELECT pg_temp.once('w', 62);
SELECT pg_temp.take('q');
SELECT outcome FROM enqueue_unique('q', 'w', '63', within => '1 h');
SELECT outcome FROM enqueue_unique('q', 'x', '64', within => '1 ms');
SELECT pg_sleep_until(clock_timestamp() + '2 ms');
SELECT outcome FROM enqueue_unique('q', 'x', '65', within => '1 h');
SELECT pg_temp.once('y', 66), (enqueue_unique('q', 'y', '67', within => '1 h')).outcome;
SELECT pg_temp.take('q');

-- Only that form works in a source queue, and each queue has its own keys.
SELECT create_queue('log', role => 'source');
SELECT n, (enqueue_unique('log', 'w', to_jsonb(n), within => '1 h')).outcome FROM generate_series(1, 2) n;
CALL pg_temp.refused('42809', $$SELECT enqueue_unique('log', 'w', '1')$$);
SELECT body FROM browse('log');

-- A queue that is made again knows none of the old one's keys.
SELECT 'dbq.log'::regclass::oid AS dropped \gset
DROP TABLE dbq.log;
SELECT create_queue('log', role => 'source'), (enqueue_unique('log', 'w', '1', within => '1 h')).outcome;
SELECT count(*) FROM dbqueue._unique_key WHERE queue::oid = :dropped;

-- Keys and bodies of any size.
SELECT pg_temp.once('', 70), pg_temp.once(repeat('k', 1000000), 71), pg_temp.once(repeat('k', 1000000), 72),
	   pg_temp.once(repeat('k', 1000001), 73);
SELECT purge('q');
CREATE TEMP TABLE large AS SELECT to_jsonb(string_agg(md5(n::text), '')) AS body FROM generate_series(1, 3000) n;
SELECT outcome FROM large, enqueue_unique('q', 'l', body);
SELECT outcome FROM enqueue_unique('q', 'l', '1');
SELECT body = (TABLE large) FROM browse('q');
SELECT outcome FROM large, enqueue_unique('q', 'l', jsonb_build_array(body), 'replace', delay => '1 h');
SELECT outcome FROM large, enqueue_unique('q', 'l', jsonb_build_array(1, body), 'replace');
SELECT body -> 1 = (TABLE large) FROM dequeue('q');

-- A full queue still absorbs calls, and a replacement makes no room.
SELECT create_queue('small', capacity => 1), pg_temp.once('a', 80, queue => 'small');
BEGIN;
SELECT pg_temp.once('a', 81, queue => 'small'), pg_temp.once('a', 82, 'replace', queue => 'small'),
	   pg_temp.once('a', 83, 'replace', '1 h', 'small'), pg_temp.once('a', 84, 'replace', queue => 'small');
CALL pg_temp.refused('53400', $$SELECT pg_temp.once('b', 85, queue => 'small')$$, true);
COMMIT;
SELECT pg_temp.take('small'), pg_temp.once('b', 86, queue => 'small');

-- A replacement may have another type.
SELECT create_message_type('memo', 'line text');
SELECT create_queue('mixed', '{json,memo}');
SELECT outcome FROM enqueue_unique('mixed', 'k', '1', message_type => 'json');
SELECT outcome FROM enqueue_unique('mixed', 'k', '{"line": "a"}', 'replace', message_type => 'memo');
SELECT msg_type, body FROM dequeue('mixed', 10);
SELECT drop_queue('mixed'), drop_message_type('memo');

-- In a visible queue with a key, a replacement may move the message to another key.
SELECT create_message_type('job', 'customer integer, n integer');
SELECT define('queue', 'keyed', '{"layout": "visible", "message_types": ["job"], "key": "body.customer"}');
SELECT outcome FROM enqueue_unique('keyed', 'a', '{"customer": 1, "n": 1}');
SELECT enqueue('keyed', '{"customer": 1, "n": 2}') > 0, enqueue('keyed', '{"customer": 2, "n": 3}') > 0;
SELECT outcome FROM enqueue_unique('keyed', 'a', '{"customer": 1, "n": 0}');
SELECT outcome FROM enqueue_unique('keyed', 'a', '{"customer": 2, "n": 4}', 'replace');
SELECT body FROM receive('keyed', 10, '1 h') ORDER BY msg_no;

-- In a priority queue, it takes its new priority.
SELECT create_queue('urgent', ordering => 'priority'), pg_temp.once('a', 90, queue => 'urgent');
CALL pg_temp.put('urgent', 91, priority => 5);
SELECT outcome FROM enqueue_unique('urgent', 'a', '92', 'replace', priority => 1);
SELECT outcome FROM enqueue_unique('urgent', 'a', '93', 'replace', priority => 9);
SELECT pg_temp.take('urgent');

-- A user's index finds the replacement.
CREATE INDEX ON dbq.q USING brin (msg_time) WITH (pages_per_range = 1);
SELECT pg_temp.once('a', 95);
VACUUM dbq.q;
SELECT clock_timestamp() AS between \gset
SELECT pg_temp.once('a', 96, 'replace');
BEGIN;
SET LOCAL enable_seqscan = off;
SELECT body FROM dbq.q WHERE msg_time > :'between';
COMMIT;

-- Bad arguments.
CALL pg_temp.refused('22004', $$SELECT enqueue_unique('q', NULL, '1')$$);
CALL pg_temp.refused('22023', $$SELECT enqueue_unique('q', 'k', '1', 'update')$$);
CALL pg_temp.refused('22023', $$SELECT enqueue_unique('q', 'k', '1', 'replace', within => '1 h')$$);
CALL pg_temp.refused('22023', $$SELECT enqueue_unique('q', 'k', '1', max_delay => '1 h')$$);
CALL pg_temp.refused('22023', $$SELECT enqueue_unique('q', 'k', '1', within => '0')$$);
CALL pg_temp.refused('22023', $$SELECT enqueue_unique('q', 'k', '1', 'replace', max_delay => '-1 s')$$);
CALL pg_temp.refused('22023', $$SELECT enqueue_unique('q', 'k', '1', delay => '1 s', run_at => now())$$);

-- A message must not expire before it is due. max_delay may bring it forward, and enqueue has always taken it.
CALL pg_temp.refused('22023', $$SELECT enqueue_unique('q', 'k', '1', delay => '1 h', ttl => '1 min')$$);
BEGIN;
SELECT outcome FROM enqueue_unique('q', 'soon', '1', 'replace', delay => '1 h', ttl => '1 min', max_delay => '1 s');
SELECT outcome FROM enqueue_unique('q', 'lasting', '1', delay => '1 h', ttl => '61 min');
SELECT enqueue('q', '1', id => 1, delay => '1 h', ttl => '1 min');
ROLLBACK;

-- skip needs INSERT, and replace also SELECT and DELETE.
CREATE ROLE regress_producer;
GRANT INSERT ON dbq.q TO regress_producer;
SET ROLE regress_producer;
SELECT pg_temp.once('a', 97), pg_temp.once('r', 98);
CALL pg_temp.refused('42501', $$SELECT pg_temp.once('a', 99, 'replace')$$);
CALL pg_temp.refused('42501', $$TABLE dbqueue._unique_key$$, true);
RESET ROLE;
GRANT SELECT, DELETE ON dbq.q TO regress_producer;
SET ROLE regress_producer;
SELECT pg_temp.once('a', 99, 'replace');
RESET ROLE;

SELECT count(drop_queue(name, force => true)) FROM unnest('{q,dead,log,small,keyed,urgent}'::text[]) name;
SELECT drop_message_type('job');
DROP ROLE regress_producer;
