-- Delays and times to live.
\i test/sql/helpers.psql
-- Only then can a call wait.
SET default_transaction_isolation = 'read committed';

SELECT create_queue('q');

CALL pg_temp.put('q', 1, subject => 's', delay => '1 h');
CALL pg_temp.put('q', 2, subject => 's', ttl => '1 h');
CALL pg_temp.put('q', 3, subject => 's', delay => '0');
SELECT msg_id, state FROM inspect('q');
SELECT pg_temp.take('q', id => 1);
SELECT pg_temp.take('q', subject => 's');
SELECT pg_temp.take('q');
SELECT purge('q');

-- A waiting consumer wakes when a message falls due, and not before.
CALL pg_temp.put('q', 4, delay => '50 ms');
SELECT body, clock_timestamp() >= msg_time + '50 ms' FROM dequeue('q', wait => '1 min');
CALL pg_temp.put('q', 5, subject => 's', delay => '20 ms');
SELECT body, clock_timestamp() >= msg_due FROM dequeue('q', wait => '1 min', subject => 's');
CALL pg_temp.put('q', 6, delay => '20 ms');
SELECT body, clock_timestamp() >= msg_due FROM dequeue('q', wait => '1 min', id => 6);

-- Messages that have fallen due take their turn among the others.
CALL pg_temp.put('q', 7, delay => '1 ms');
CALL pg_temp.await('msg_due < clock_timestamp() FROM dbq.q');
CALL pg_temp.put('q', 8);
SELECT pg_temp.take('q');

-- An expired message is never handed out. With no dead-letter queue, it is dropped and counted.
BEGIN;
CALL pg_temp.put('q', 9, subject => 's', ttl => '1 ms');
CALL pg_temp.put('q', 10);
SELECT flush();
SELECT pg_sleep_until(max(msg_expires) + '1 ms') FROM dbq.q;
SELECT pg_temp.take('q', id => 9);
SELECT pg_temp.take('q', subject => 's');
SELECT body FROM receive('q', 10, '1 h');
COMMIT;
CALL pg_temp.await('NOT EXISTS (SELECT FROM dbq.q WHERE msg_id = 9)');
CALL pg_temp.await($$expired = 1 FROM queue_options WHERE name = 'q'$$);

-- In a source queue they only travel with the message.
SELECT create_queue('log', role => 'source');
CALL pg_temp.put('log', 1, ttl => '1 ms');
CALL pg_temp.put('q', 11, ttl => '2 ms');
CALL pg_temp.await('NOT EXISTS (SELECT FROM dbq.q WHERE msg_id = 11)');
SELECT body, msg_expires < now() FROM browse('log');

SELECT drop_queue('q', force => true), drop_queue('log', force => true);
