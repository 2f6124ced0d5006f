-- What is checked when a publisher is defined. The QTM stays stopped, so no socket opens.
\i test/sql/helpers.psql

SELECT create_qtm('idle'), stop_qtm('idle'), create_qtm('other'), stop_qtm('other');
SELECT create_queue('a', role => 'source'), create_queue('b', role => 'source'), create_queue('q');

SELECT create_publisher('P', 'a', 'tcp://127.0.0.1:5555', qtm => 'idle', subject => 'orders.>');
SELECT create_publisher('shared', 'a', 'tcp://127.0.0.1:5555', qtm => 'idle', retention => '1 h');
SELECT create_publisher('web', 'a', 'ws://127.0.0.1:5556/a', qtm => 'idle',
	message_types => '{json}');
SELECT create_publisher('file', 'a', 'ipc:///tmp/regress_dbqueue.sock', qtm => 'idle');
SELECT name, kind, qtm, source, target FROM services ORDER BY 1;

CALL pg_temp.refused('42710',
	$$SELECT create_publisher('p', 'a', 'tcp://127.0.0.1:5557', qtm => 'idle')$$);
CALL pg_temp.refused('42710', $$SELECT create_transfer('p', 'a', 'q', 'idle')$$);
SELECT create_publisher('p', 'a', 'tcp://127.0.0.1:5557', qtm => 'idle', if_not_exists => true);
CALL pg_temp.refused('42704',
	$$SELECT create_publisher('bad', 'missing', 'tcp://127.0.0.1:5557', qtm => 'idle')$$);
CALL pg_temp.refused('42809',
	$$SELECT create_publisher('bad', 'q', 'tcp://127.0.0.1:5557', qtm => 'idle')$$);
CALL pg_temp.refused('22', $$SELECT create_publisher('bad', 'a', NULL, qtm => 'idle')$$);
CALL pg_temp.refused('22',
	$$SELECT create_publisher('bad', 'a', '127.0.0.1:5557', qtm => 'idle')$$);
CALL pg_temp.refused('22', $$SELECT create_publisher('bad', 'a', 'inproc://a', qtm => 'idle')$$);
CALL pg_temp.refused('22',
	$$SELECT create_publisher('bad', 'a', 'tcp://127.0.0.1', qtm => 'idle')$$);
CALL pg_temp.refused('22',
	$$SELECT create_publisher('bad', 'a', 'tcp://127.0.0.1:65536', qtm => 'idle')$$);
CALL pg_temp.refused('22', $$SELECT create_publisher('bad', 'a', 'ipc://', qtm => 'idle')$$);
CALL pg_temp.refused('22',
	$$SELECT create_publisher('bad', 'a', 'tcp://127.0.0.1:5557', qtm => 'idle',
		subject => '>.a')$$);
CALL pg_temp.refused('22',
	$$SELECT create_publisher('bad', 'a', 'tcp://127.0.0.1:5557', qtm => 'other')$$);

-- Only one process can listen on a url.
CALL pg_temp.refused('42710',
	$$SELECT create_publisher('bad', 'b', 'tcp://127.0.0.1:5555', qtm => 'other')$$);

SELECT set_option('publisher', 'p', 'url', 'tcp://127.0.0.1:5558');
SELECT target FROM services WHERE name = 'p';
CALL pg_temp.refused('22', $$SELECT set_option('publisher', 'p', 'url', 'nonsense')$$);
CALL pg_temp.refused('42704', $$SELECT set_option('transfer', 'p', 'subject', 'a')$$);

SELECT count(drop_service(name)) FROM services;
SELECT drop_qtm('idle'), drop_qtm('other'), drop_queue('a'), drop_queue('b'), drop_queue('q');
