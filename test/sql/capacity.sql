-- A queue's capacity.
\i test/sql/helpers.psql

SELECT create_queue('q', capacity => 3);
CALL pg_temp.refused('22', $$SELECT create_queue('bad', capacity => 0)$$);
CALL pg_temp.refused('22', $$SELECT create_queue('bad', capacity => -1)$$);

-- Leased, delayed and uncommitted messages all take a place.
CALL pg_temp.put('q', 1);
CALL pg_temp.put('q', 2, delay => '1 h');
SELECT receipt FROM receive('q', lease => '1 h') \gset
CALL pg_temp.refused('53400', $$SELECT enqueue_batch('q', '{3,4}')$$);
BEGIN;
CALL pg_temp.put('q', 3);
CALL pg_temp.refused('53400', $$SELECT enqueue('q', '4')$$);
SELECT flush();
CALL pg_temp.refused('53400', $$SELECT enqueue('q', '4')$$);
ROLLBACK;
BEGIN;
SAVEPOINT s;
CALL pg_temp.put('q', 3);
ROLLBACK TO s;
CALL pg_temp.put('q', 4);
COMMIT;
CALL pg_temp.refused('53400', $$SELECT enqueue('q', '5')$$);

-- Every way out of the queue makes room, unless it is rolled back.
BEGIN;
SELECT pg_temp.take('q');
ROLLBACK;
CALL pg_temp.refused('53400', $$SELECT enqueue('q', '5')$$);
SELECT pg_temp.take('q');
CALL pg_temp.put('q', 5);
SELECT ack('q', :'receipt');
CALL pg_temp.put('q', 6);
SELECT discard('q', msg_no) FROM browse('q', id => 2);
CALL pg_temp.put('q', 7);
DELETE FROM dbq.q WHERE msg_id = 5;
CALL pg_temp.put('q', 8);
CALL pg_temp.refused('53400', $$SELECT enqueue('q', '9')$$);
BEGIN;
TRUNCATE dbq.q;
CALL pg_temp.put('q', 9);
ROLLBACK;
CALL pg_temp.refused('53400', $$SELECT enqueue('q', '9')$$);
TRUNCATE dbq.q;
CALL pg_temp.put('q', 1, 3);
SELECT purge('q');
CALL pg_temp.put('q', 1, 3);

-- A consumer can put back what it took from a full queue.
BEGIN;
SELECT pg_temp.take('q', 1);
CALL pg_temp.put('q', 4);
COMMIT;

SELECT set_option('queue', 'q', 'capacity', 1);
SELECT pg_temp.take('q', 2);
CALL pg_temp.refused('53400', $$SELECT enqueue('q', '5')$$);
SELECT set_option('queue', 'q', 'capacity', NULL::bigint);
CALL pg_temp.put('q', 5, 9);
SELECT set_option('queue', 'q', 'capacity', 7);
CALL pg_temp.put('q', 10);
CALL pg_temp.refused('53400', $$SELECT enqueue('q', '11')$$);
SELECT pg_temp.take('q');

SELECT drop_queue('q');
