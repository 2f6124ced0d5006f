-- Dequeueing and browsing, with their filters.
\i test/sql/helpers.psql
-- Only then can a call wait.
SET default_transaction_isolation = 'read committed';

SELECT create_message_type('note', 'line text');
SELECT create_queue('q', '{json,note}');
SELECT count(enqueue('q', body::jsonb, type, subject, id)) FROM (VALUES
	('1', 'json', 'a', 10), ('2', 'json', 'b', 20), ('{"line": "3"}', 'note', 'a', 10),
	('4', 'json', NULL, 20), ('5', 'json', 'A', 10), ('6', 'json', '', 30), ('7', 'json', 'a', 20),
	('8', 'json', 'a.b', 40)) message (body, type, subject, id);

SELECT jsonb_agg(body) FROM browse('q');
SELECT jsonb_agg(body) FROM browse('q', 2, after => 3);
SELECT jsonb_agg(body) FROM browse('q', after => 9223372036854775807);
SELECT jsonb_agg(body) FROM browse('q', subject => 'a');
SELECT jsonb_agg(body) FROM browse('q', after => 1, id => 10);
SELECT jsonb_agg(body) FROM browse('q', message_type => 'NOTE');

-- A rollback puts messages back in their places, and is no attempt.
BEGIN;
SELECT pg_temp.take('q', subject => 'a', id => 20);
SELECT pg_temp.take('q', subject => '');
SELECT pg_temp.take('q', subject => 'a.*');
SELECT body FROM dequeue('q', 10, message_type => 'note');
SELECT pg_temp.take('q', id => 10);
SELECT pg_temp.take('q', 0);
SELECT pg_temp.take('q', 2147483647);
ROLLBACK;
SELECT msg_no, msg_attempts, body FROM dequeue('q');

-- A filter passes over messages without hiding them from the next call.
SELECT pg_temp.take('q', subject => 'a');
SELECT pg_temp.take('q', id => 40);
SELECT pg_temp.take('q', id => 99);
SELECT pg_temp.take('q');

-- A wait ends at once if there is a message, and otherwise when its time is up.
SELECT enqueue('q', '9', 'json', id => 9);
SELECT body FROM dequeue('q', 10, wait => '1 h');
SELECT clock_timestamp() AS before \gset
SELECT count(*) FROM dequeue('q', wait => '20 ms');
SELECT clock_timestamp() >= :'before'::timestamptz + '20 ms';
SET statement_timeout = '50 ms';
SELECT * FROM dequeue('q', wait => '1 h');
RESET statement_timeout;

-- Nothing new can enter a transaction's snapshot, so waiting for it is refused.
BEGIN ISOLATION LEVEL REPEATABLE READ;
CALL pg_temp.refused('0A000', $$SELECT dequeue('q', wait => '1 s')$$);
CALL pg_temp.refused('0A000', $$SELECT receive('q', wait => '1 s')$$);
ROLLBACK;
BEGIN ISOLATION LEVEL SERIALIZABLE;
CALL pg_temp.refused('0A000', $$SELECT dequeue('q', wait => '1 s')$$);
ROLLBACK;

SELECT count(*) FROM enqueue_batch('q', array_fill('0'::jsonb, '{150}'), 'json');
SELECT count(*) FROM browse('q');

CALL pg_temp.refused('22', $$SELECT dequeue(NULL)$$);
CALL pg_temp.refused('22', $$SELECT dequeue('q', -1)$$);
CALL pg_temp.refused('22', $$SELECT dequeue('q', NULL)$$);
CALL pg_temp.refused('22', $$SELECT dequeue('q', wait => '-1 s')$$);
CALL pg_temp.refused('42704', $$SELECT dequeue('q', message_type => 'missing')$$);
CALL pg_temp.refused('22', $$SELECT browse('q', -1)$$);

SELECT drop_queue('q', force => true), drop_message_type('note');
