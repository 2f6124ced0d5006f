-- What is checked when listeners, worker groups and schedulers are defined. No socket opens.
\i test/sql/helpers.psql

SELECT create_qtm('idle'), stop_qtm('idle'), create_qtm('spare'), stop_qtm('spare');
SELECT create_queue('a', role => 'source'), create_queue('q');
SELECT create_publisher('plain', 'a', 'tcp://127.0.0.1:5555', qtm => 'idle');
SELECT create_publisher('sure', 'a', 'tcp://127.0.0.1:5556', true, 'idle', subject => 'a+.*.>');
SELECT create_worker_group('pool', 'q', 'tcp://127.0.0.1:5557', qtm => 'idle') ~ '^[0-9a-f]{64}$';
SELECT create_worker_group('pool', 'q', 'tcp://127.0.0.1:5557', if_not_exists => true);

-- A REP socket is not shared.
CALL pg_temp.refused('42710', $$SELECT create_publisher('bad', 'a', 'tcp://127.0.0.1:5555', true, 'idle')$$);
CALL pg_temp.refused('42710', $$SELECT create_publisher('bad', 'a', 'tcp://127.0.0.1:5556', false, 'idle')$$);
CALL pg_temp.refused('42710', $$SELECT set_option('worker_group', 'pool', 'url', text 'tcp://127.0.0.1:5555')$$);

CALL pg_temp.refused('22', $$SELECT set_option('publisher', 'plain', 'time_limit', interval '1 h')$$);
CALL pg_temp.refused('22', $$SELECT set_option('publisher', 'sure', 'time_limit', interval '0')$$);
CALL pg_temp.refused('22', $$SELECT set_option('publisher', 'sure', 'certified', text 'maybe')$$);
CALL pg_temp.refused('22', $$SELECT set_option('worker_group', 'pool', 'complete_time', interval '-1 s')$$);
CALL pg_temp.refused('22', $$SELECT create_worker_group('bad', 'q', 'tcp://127.0.0.1:5558', NULL, 'idle')$$);
CALL pg_temp.refused('22', $$SELECT create_worker_group('bad', 'q', 'nowhere', qtm => 'idle')$$);
CALL pg_temp.refused('42809', $$SELECT create_worker_group('bad', 'a', 'tcp://127.0.0.1:5558', qtm => 'idle')$$);

SELECT add_listener('sure', 'Billing') AS secret \gset
SELECT add_listener('sure', 'billing', if_not_exists => true);
SELECT rotate_secret('sure', 'billing') <> :'secret', length(rotate_secret('pool'));
CALL pg_temp.refused('42710', $$SELECT add_listener('sure', 'billing')$$);
CALL pg_temp.refused('42809', $$SELECT add_listener('plain', 'billing')$$);
CALL pg_temp.refused('42704', $$SELECT add_listener('missing', 'billing')$$);
CALL pg_temp.refused('22', $$SELECT add_listener('sure', NULL)$$);
CALL pg_temp.refused('22', $$SELECT rotate_secret('sure')$$);
CALL pg_temp.refused('42704', $$SELECT rotate_secret('sure', 'missing')$$);
CALL pg_temp.refused('42809', $$SELECT rotate_secret('pool', 'billing')$$);
CALL pg_temp.refused('42704', $$SELECT drop_listener('sure', 'missing')$$);
SELECT drop_listener('sure', 'missing', if_exists => true), drop_listener('missing', 'a', if_exists => true);
CALL pg_temp.refused('2BP01', $$SELECT set_option('publisher', 'sure', 'certified', false)$$);

SELECT count(enqueue('a', '0', subject => s)) FROM unnest('{a+.b.c,aa.b.c,a+..c,a+.b.,a+.b.c.d}'::text[] || NULL::text) s;
SELECT msg_no, status, waiting_for FROM delivery_status('sure');
SELECT count(*), min(status), max(status) FROM delivery_status('plain');
SELECT publisher, listener, confirmed, sent, backlog, failed FROM listeners;
CALL pg_temp.refused('42704', $$SELECT delivery_status('missing')$$);
CALL pg_temp.refused('42809', $$SELECT delivery_status('pool')$$);
CALL pg_temp.refused('2BP01', $$SELECT drop_listener('sure', 'billing')$$);

CALL pg_temp.refused('22', $$SELECT add_scheduler('pool', 'spare', -1)$$);
CALL pg_temp.refused('42704', $$SELECT add_scheduler('pool', 'missing', 1)$$);
CALL pg_temp.refused('42710', $$SELECT add_scheduler('pool', 'idle', 2)$$);
SELECT add_scheduler('pool', 'spare', 2);
SELECT add_scheduler('pool', 'spare', 3, if_not_exists => true);
SELECT set_option('worker_group', 'pool', 'complete_time', interval '1 min');
SELECT * FROM schedulers ORDER BY qtm;
SELECT name, kind, qtm, source, target, backlog FROM services WHERE name = 'pool';
CALL pg_temp.refused('2BP01', $$SELECT drop_scheduler('pool', 'idle')$$);
CALL pg_temp.refused('42704', $$SELECT drop_scheduler('pool', 'default')$$);
CALL pg_temp.refused('2BP01', $$SELECT drop_qtm('spare')$$);

-- Others see the views, and can do nothing.
CREATE ROLE regress_stranger;
SET ROLE regress_stranger;
SELECT (SELECT count(*) FROM listeners), (SELECT count(*) FROM workers), (SELECT count(*) FROM schedulers);
CALL pg_temp.refused('42501', $$SELECT add_listener('sure', 'spy')$$, true);
CALL pg_temp.refused('42501', $$SELECT drop_listener('sure', 'billing', force => true)$$, true);
CALL pg_temp.refused('42501', $$SELECT rotate_secret('sure', 'billing')$$, true);
CALL pg_temp.refused('42501', $$SELECT rotate_secret('pool')$$, true);
CALL pg_temp.refused('42501', $$SELECT delivery_status('sure')$$, true);
CALL pg_temp.refused('42501', $$SELECT drop_scheduler('pool', 'spare')$$, true);
CALL pg_temp.refused('42501', $$SELECT _elevate('add_scheduler', '{"name": "pool", "qtm": "default", "weight": 9}')$$, true);
CALL pg_temp.refused('42501', $$SELECT create_worker_group('bad', 'q', 'tcp://127.0.0.1:5558', qtm => 'idle')$$, true);
CALL pg_temp.refused('42501', $$TABLE _listener_places$$, true);
CALL pg_temp.refused('42501', $$TABLE _group_secret$$, true);
RESET ROLE;
DROP ROLE regress_stranger;

SELECT drop_qtm('spare', force => true);
SELECT qtm FROM schedulers;
SELECT drop_queue('a', force => true), drop_queue('q', force => true), drop_qtm('idle');
SELECT (SELECT count(*) FROM _listener), (SELECT count(*) FROM _group_secret);
