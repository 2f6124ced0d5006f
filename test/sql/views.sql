-- The views of queues and their health.
\i test/sql/helpers.psql

SELECT count(*) FROM health;
SELECT create_queue('dead');
SELECT create_queue('q', dead_letter => 'dead');
CREATE TEMP VIEW counts AS
SELECT ready, delayed, leased, oldest_age IS NOT NULL AS has_age, enqueued, dequeued,
	size > 0 AS has_size
FROM queues WHERE name = 'q';
TABLE counts;

CALL pg_temp.put('q', 1, 6);
CALL pg_temp.put('q', 7, 8, delay => '1 h');
SELECT pg_temp.take('q', 1);
SELECT receipt FROM receive('q', lease => '1 h') \gset
TABLE counts;

-- What is rolled back is not counted.
BEGIN;
CALL pg_temp.put('q', 9);
SELECT flush();
SELECT pg_temp.take('q');
ROLLBACK;
TABLE counts;

-- A lease that has run out is ready again, and one that was given back is delayed.
SELECT body FROM receive('q', lease => '1 ms');
CALL pg_temp.await('msg_due < clock_timestamp() FROM dbq.q WHERE msg_id = 3');
SELECT nack('q', :'receipt', '1 h');
SELECT ack('q', receipt) FROM receive('q', id => 4);
TABLE counts;
SELECT count(*) FROM health;

SELECT nack('q', receipt, retry => false) FROM receive('q');
SELECT create_queue('log', role => 'source');
CALL pg_temp.put('log', 1);
SELECT * FROM health WHERE entity <> 'server';
SELECT purge('dead'), purge('log');
SELECT count(*) FROM health;

SET dbqueue.health_max_age = 0;
SELECT entity, severity, regexp_replace(problem, '[0-9]+:[:0-9]+', 'AGE'), remedy FROM health;
RESET dbqueue.health_max_age;
SELECT set_option('queue', 'q', 'capacity', 5);
SELECT * FROM health;
SELECT name, ordering, capacity, max_attempts, dead_letter, expired, estimated FROM queue_options;
SELECT set_option('queue', 'q', 'capacity', NULL);

-- Preloading is recommended once something has to happen with no caller.
CALL pg_temp.put('q', 10, ttl => '1 h');
SELECT EXISTS (SELECT FROM health WHERE remedy ~ 'shared_preload_libraries')
	= (current_setting('shared_preload_libraries') !~ 'dbqueue');
SELECT purge('q');

-- A queue that was broken by hand does not take the views with it.
BEGIN;
DROP INDEX dbq."q$due";
SELECT name FROM queues ORDER BY name;
SELECT * FROM health;
ROLLBACK;

SELECT count(drop_queue(name, force => true)) FROM queues;
