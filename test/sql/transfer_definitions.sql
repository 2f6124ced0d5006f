-- What is checked when a transfer is defined. The QTM stays stopped.
\i test/sql/helpers.psql

SELECT create_qtm('idle'), stop_qtm('idle');
SELECT create_message_type('note', 'line text');
SELECT create_queue(name, '{json,note}', role => 'source') FROM unnest('{a,b,c}'::text[]) name;
SELECT create_queue('notes', '{note}', 'visible');

SELECT create_transfer('AB', 'local:a', 'default:local:B', 'idle');
SELECT create_transfer('bc', 'b', 'c', 'idle', retention => '1 h', subject => 'orders.*.>');
SELECT create_transfer('a_notes', 'a', 'notes', 'idle', message_types => '{Note}');
SELECT enqueue('a', '1', 'json', id => 1);
SELECT name, kind, data_source, qtm, source, target, backlog, delivered, last_error FROM services
ORDER BY 1;

CALL pg_temp.refused('42710', $$SELECT create_transfer('ab', 'a', 'c', 'idle')$$);
SELECT create_transfer('ab', 'a', 'c', 'idle', if_not_exists => true);
CALL pg_temp.refused('22', $$SELECT create_transfer('a b', 'a', 'c', 'idle')$$);
CALL pg_temp.refused('22', $$SELECT create_transfer('bad', NULL, 'c', 'idle')$$);
CALL pg_temp.refused('22', $$SELECT create_transfer('bad', 'a', NULL, 'idle')$$);
CALL pg_temp.refused('42704', $$SELECT create_transfer('bad', 'missing', 'c', 'idle')$$);
CALL pg_temp.refused('42704', $$SELECT create_transfer('bad', 'a', 'missing', 'idle')$$);
CALL pg_temp.refused('42704', $$SELECT create_transfer('bad', 'a', 'boston:c', 'idle')$$);
CALL pg_temp.refused('42704',
	$$SELECT create_transfer('bad', 'c', 'notes', 'missing', message_types => '{note}')$$);
CALL pg_temp.refused('42809', $$SELECT create_transfer('bad', 'notes', 'c', 'idle')$$);
CALL pg_temp.refused('42809', $$SELECT create_transfer('bad', 'a', 'notes', 'idle')$$);
CALL pg_temp.refused('42704',
	$$SELECT create_transfer('bad', 'a', 'c', 'idle', message_types => '{missing}')$$);
CALL pg_temp.refused('22',
	$$SELECT create_transfer('bad', 'a', 'c', 'idle', message_types => '{}')$$);
CALL pg_temp.refused('22',
	$$SELECT create_transfer('bad', 'a', 'c', 'idle', retention => '-1 s')$$);
CALL pg_temp.refused('22', $$SELECT create_transfer('bad', 'a', 'c', 'idle', subject => 'a.>.b')$$);
CALL pg_temp.refused('22', $$SELECT create_transfer('bad', 'a', 'c', 'idle', subject => '')$$);

-- Cycles, and a second QTM on one source.
CALL pg_temp.refused('22', $$SELECT create_transfer('bad', 'a', 'a', 'idle')$$);
CALL pg_temp.refused('22', $$SELECT create_transfer('bad', 'c', 'a', 'idle')$$);
CALL pg_temp.refused('22', $$SELECT create_transfer('bad', 'a', 'c', 'default')$$);

SELECT pause('AB'), pause('ab');
SELECT state FROM services WHERE name = 'ab';
SELECT resume('ab'), resume('ab');
SELECT state <> 'paused' FROM services WHERE name = 'ab';
CALL pg_temp.refused('42704', $$SELECT pause('missing')$$);
CALL pg_temp.refused('42704', $$SELECT resume('missing')$$);

-- A change is checked like a creation.
SELECT set_option('transfer', 'bc', 'retention', interval '2 h');
SELECT set_option('transfer', 'bc', 'subject', NULL);
CALL pg_temp.refused('22', $$SELECT set_option('transfer', 'bc', 'retention', '-1 h')$$);
CALL pg_temp.refused('22', $$SELECT set_option('transfer', 'bc', 'subject', '>.a')$$);
CALL pg_temp.refused('22', $$SELECT set_option('transfer', 'bc', 'source', 'a')$$);
CALL pg_temp.refused('22', $$SELECT set_option('transfer', 'bc', 'colour', 'a')$$);
CALL pg_temp.refused('42809', $$SELECT set_option('transfer', 'a_notes', 'message_types', NULL)$$);
CALL pg_temp.refused('42704', $$SELECT set_option('transfer', 'missing', 'subject', 'a')$$);
CALL pg_temp.refused('42704', $$SELECT set_option('transfer', 'bc', 'qtm', 'missing')$$);
CALL pg_temp.refused('42809', $$SELECT set_option('queue', 'c', 'message_types', '{note}')$$);

-- What a service uses is dropped only with force, which takes the service too.
CALL pg_temp.refused('2BP01', $$SELECT drop_queue('b')$$);
CALL pg_temp.refused('2BP01', $$SELECT drop_queue('notes')$$);
SELECT drop_queue('b', force => true);
SELECT name FROM services;
SELECT purge('a');
SELECT drop_service('a_notes');
CALL pg_temp.refused('42704', $$SELECT drop_service('a_notes')$$);
SELECT drop_service('a_notes', if_exists => true);

-- A table that is dropped by hand leaves nothing that cannot be cleaned up.
SELECT create_transfer('ac', 'a', 'c', 'idle');
DROP TABLE dbq.a;
SELECT count(*) FROM services;
SELECT create_transfer('ac', 'c', 'notes', 'idle', message_types => '{note}');

-- The services of one source move to another QTM together, and none drops its backlog unasked.
SELECT create_transfer('twin', 'c', 'notes', 'idle', message_types => '{note}');
SELECT create_qtm('spare'), stop_qtm('spare');
SELECT set_option('transfer', 'ac', 'qtm', 'spare');
SELECT name, qtm FROM services ORDER BY 1;
SELECT enqueue('c', '{}', 'note', id => 1);
CALL pg_temp.refused('2BP01', $$SELECT drop_service('ac')$$);
SELECT drop_service('ac', force => true), drop_service('twin'), drop_qtm('spare');
SELECT purge('c');

SELECT drop_qtm('idle'), drop_queue('c'), drop_queue('notes'), drop_message_type('note');
