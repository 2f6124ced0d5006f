-- dbqueue.queue_activity, the option alert_after, and the health rows that go with them.
\i test/sql/helpers.psql
SET quote_all_identifiers = off;
SET application_name = billing;

CREATE ROLE regress_monitor;
SELECT create_queue('dead'), define('queue', 'q', '{"max_attempts": 3, "dead_letter": "dead"}');
CREATE TEMP VIEW figures AS
SELECT format('%s retrying, %s taken, %s failed, %s dead, %s rolled back, lease %s', retrying, taken, failed, dead_lettered,
	rolled_back, oldest_lease_age IS NOT NULL)
FROM queue_activity WHERE name = 'q';
CREATE TEMP VIEW problems AS
SELECT replace(replace(regexp_replace(problem, '[0-9]+:[0-9:]+', 'AGE'), 'pid ' || pg_backend_pid(), 'pid N'), session_user, 'ME')
FROM health WHERE entity = 'q';
GRANT SELECT ON figures, problems TO regress_monitor;
TABLE figures;

-- A delay and a release are no failures, and neither is a nack that is rolled back.
CALL pg_temp.put('q', 1, 4);
CALL pg_temp.put('q', 5, delay => '1 day');
SELECT release('q', receipt, '1 day') FROM receive('q', id => 4);
BEGIN;
SELECT nack('q', receipt) FROM receive('q', id => 1);
ROLLBACK;
TABLE figures;

-- Each way to fail counts once.
SELECT nack('q', receipt, '1 day', 'no such account') FROM receive('q', id => 1);
SELECT nack('q', receipt, retry => false) FROM receive('q', id => 2);
TABLE figures;
SELECT msg_attempts FROM receive('q', lease => '1 ms', id => 3);
CALL pg_temp.await('msg_due < clock_timestamp() FROM dbq.q WHERE msg_id = 3');
TABLE figures;
SELECT receipt FROM receive('q', lease => '1 day', id => 3) \gset
TABLE figures;

-- A lease's age counts from its grant, not from its message's time or its last extension.
CALL pg_temp.await($$oldest_lease_age >= '1 s' FROM queue_activity WHERE name = 'q'$$);
SELECT extend_lease('q', :'receipt', '2 days');
SELECT oldest_lease_age >= '1 s', oldest_lease_holder ~ '[(]pid [0-9]+[)], billing$' FROM queue_activity WHERE name = 'q';
SELECT release('q', :'receipt');
SELECT clock_timestamp() AS before \gset
SELECT receipt FROM receive('q', lease => '1 day', id => 3) \gset
SELECT oldest_lease_age <= clock_timestamp() - :'before' + '0.125 s' FROM queue_activity WHERE name = 'q';

-- alert_after overrides the setting, either way. Only a reader of the queue sees the error.
TABLE problems;
SELECT set_option('queue', 'q', 'alert_after', '0');
TABLE problems;
SET ROLE regress_monitor;
TABLE figures;
TABLE problems;
RESET ROLE;
SET dbqueue.health_max_age = 0;
SELECT set_option('queue', 'q', 'alert_after', '1 h');
SELECT alert_after FROM queue_options WHERE name = 'q';
TABLE problems;
SELECT set_option('queue', 'q', 'alert_after', NULL);
SELECT count(*) FROM problems;
CALL pg_temp.refused('22023', $$SELECT set_option('queue', 'q', 'alert_after', '-1 s')$$);
CALL pg_temp.refused('22023', $$SELECT set_option('queue', 'q', 'alert_after', '5')$$);
SELECT purge('q');

-- What a transaction has taken counts, also behind its empty ranges, until its savepoint or its end.
CALL pg_temp.put('q', 1, 100);
BEGIN;
SELECT count(*) FROM dequeue('q', 60);
SAVEPOINT s;
SELECT count(*) FROM receive('q', 40);
TABLE figures;
ROLLBACK TO s;
TABLE figures;
TABLE problems;
SELECT count(*) FROM dequeue('q', 40);
TABLE problems;
COMMIT;
TABLE figures;

-- That holds however many queues it takes from.
SELECT count(create_queue('many' || n)) FROM generate_series(1, 10) n;
SELECT count(enqueue('many' || n, '1')) FROM generate_series(1, 10) n, generate_series(1, 100);
BEGIN;
SELECT count(*) FROM generate_series(1, 10) n, dequeue('many' || n, 100);
SELECT sum(taken) FROM queue_activity WHERE name ~ '^many';
SELECT count(*) FROM health WHERE entity ~ '^many' AND problem ~ 'has held 100 messages';
COMMIT;
SELECT count(drop_queue('many' || n)) FROM generate_series(1, 10) n;

-- Failures are found behind more delayed messages than are read along the lane.
CALL pg_temp.put('q', 1, 5000, delay => '1 h');
CALL pg_temp.put('q', 5001, 5002);
SELECT count(nack('q', receipt, '1 day', 'late')) FROM receive('q', 2);
SELECT retrying, estimated FROM queue_activity WHERE name = 'q';
SELECT count(*) FROM health WHERE entity = 'q' AND problem ~ '^2 messages are failing.*: late$';

-- A queue that is not usable has no figures.
BEGIN;
DROP INDEX dbq."q$due";
SELECT retrying, taken, failed FROM queue_activity WHERE name = 'q';
ROLLBACK;

-- The options that are stored in milliseconds are shown as they were given.
CREATE TABLE rows (n int);
CREATE FUNCTION public.ignore(dbqueue.message) RETURNS void LANGUAGE sql AS '';
SELECT create_qtm('idle'), stop_qtm('idle');
SELECT define('poller', 'p', '{"source_table": "rows", "queue": "q", "strategy": "delete", "qtm": "idle", "polling_interval": "2.5 s"}');
SELECT define('handler', 'h', '{"queue": "q", "function": "public.ignore", "qtm": "idle", "timeout": "1 min"}');
SELECT name, options ->> 'polling_interval', options ->> 'timeout' FROM service_options ORDER BY name;
SELECT name, state FROM services ORDER BY name;

SELECT drop_queue('q', force => true), drop_queue('dead', force => true), drop_qtm('idle');
DROP TABLE rows;
DROP FUNCTION public.ignore;
DROP VIEW figures, problems;
DROP ROLE regress_monitor;
