-- Defining QTMs.
\i test/sql/helpers.psql

SELECT name, instance, pid, state FROM qtms;
BEGIN;
SELECT create_qtm('Night', instances => 3, tokens => 2), stop_qtm('local:night');
COMMIT;
SELECT name, instance, pid, state FROM qtms WHERE name = 'night' ORDER BY instance;
CALL pg_temp.refused('42710', $$SELECT create_qtm('night')$$);
CALL pg_temp.refused('42710', $$SELECT create_qtm('default')$$);
SELECT create_qtm('night', if_not_exists => true);
CALL pg_temp.refused('22', $$SELECT create_qtm('bad', 0)$$);
CALL pg_temp.refused('22', $$SELECT create_qtm('bad', NULL)$$);
CALL pg_temp.refused('22', $$SELECT create_qtm('bad', 1, 0)$$);
CALL pg_temp.refused('22', $$SELECT create_qtm('bad', 1, 2)$$);
CALL pg_temp.refused('54000', $$SELECT create_qtm('bad', 1000000)$$);
CALL pg_temp.refused('42704', $$SELECT stop_qtm('missing')$$);
CALL pg_temp.refused('42704', $$SELECT start_qtm('missing')$$);
CALL pg_temp.refused('42704', $$SELECT drop_qtm('missing')$$);
SELECT drop_qtm('missing', if_exists => true);
CALL pg_temp.refused('2BP01', $$SELECT drop_qtm('default', force => true)$$);

-- Services that keep order need a QTM with one token.
SELECT create_queue('log', role => 'source'), create_queue('q');
CALL pg_temp.refused('42809', $$SELECT create_transfer('t', 'log', 'q', 'night')$$);
CALL pg_temp.refused('22', $$SELECT set_option('qtm', 'night', 'instances', 1)$$);
SELECT set_option('qtm', 'night', 'tokens', 1), set_option('qtm', 'night', 'instances', 2);
SELECT count(*) FROM qtms WHERE name = 'night';
SELECT create_transfer('t', 'log', 'q', 'night');
CALL pg_temp.refused('42809', $$SELECT set_option('qtm', 'night', 'tokens', 2)$$);
CALL pg_temp.refused('22', $$SELECT set_option('qtm', 'night', 'colour', 2)$$);
CALL pg_temp.refused('42704', $$SELECT set_option('qtm', 'missing', 'tokens', 1)$$);

CALL pg_temp.refused('2BP01', $$SELECT drop_qtm('night')$$);
SELECT drop_qtm('night', force => true);
SELECT count(*) FROM services;
SELECT name FROM qtms;
SELECT drop_queue('log'), drop_queue('q');
