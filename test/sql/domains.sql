-- What a catalog checks and records. No site is reached: the servers have no user mappings.
\i test/sql/helpers.psql

CREATE SERVER boston FOREIGN DATA WRAPPER dbqueue OPTIONS (host '/nonexistent', dbname 'boston');
CREATE SERVER partner FOREIGN DATA WRAPPER dbqueue OPTIONS (host '/nonexistent', dbname 'partner');
SELECT stop_qtm('default');

-- Outside a domain, a queue can be planned, and only foreign data sources can be named.
SELECT create_queue('later', role => 'source', implement => false);
CALL pg_temp.refused('55000', $$SELECT create_data_source('boston')$$);
CALL pg_temp.refused('42704', $$SELECT create_queue('boston:orders')$$);
SELECT create_data_source('Supply:depot', 'partner');

SELECT create_domain('Retail', 'hq');
CALL pg_temp.refused('42710', $$SELECT create_domain('retail', 'hq')$$);
SELECT create_domain('retail', 'hq', if_not_exists => true);
CALL pg_temp.refused('42710', $$SELECT create_domain('other', 'hq', if_not_exists => true)$$);
SELECT create_data_source('boston');
SELECT create_data_source('retail:boston', if_not_exists => true);
CALL pg_temp.refused('42710', $$SELECT create_data_source('boston')$$);
CALL pg_temp.refused('42710', $$SELECT create_data_source('hq', 'boston')$$);
CALL pg_temp.refused('42704', $$SELECT create_data_source('chicago')$$);
CALL pg_temp.refused('22', $$SELECT create_data_source('a:b:c', 'boston')$$);
CALL pg_temp.refused('22', $$SELECT create_data_source(NULL, 'boston')$$);
SELECT name, domain, server, is_local, is_foreign FROM data_sources;

-- Queues
SELECT create_message_type('note', 'line text');
SELECT create_queue('boston:dead');
SELECT create_queue('retail:boston:out', '{json,note}', role => 'source', dead_letter => 'dead');
SELECT create_queue('boston:notes', '{note}', 'visible');
SELECT create_queue('relay', '{json,note}', role => 'source');
CALL pg_temp.refused('42710', $$SELECT create_queue('boston:out')$$);
CALL pg_temp.refused('42710', $$SELECT create_queue('later')$$);
CALL pg_temp.refused('42710', $$SELECT create_queue('relay', implement => false)$$);
SELECT create_queue('boston:out', if_not_exists => true);
CALL pg_temp.refused('42704', $$SELECT create_queue('chicago:q')$$);
CALL pg_temp.refused('42809', $$SELECT create_queue('supply:depot:q')$$);
CALL pg_temp.refused('42704', $$SELECT create_queue('boston:q', '{missing}')$$);
CALL pg_temp.refused('22', $$SELECT create_queue('boston:q', capacity => 0)$$);
CALL pg_temp.refused('22', $$SELECT create_queue('boston:q', dead_letter => 'hq:relay')$$);
CALL pg_temp.refused('42809', $$SELECT create_queue('boston:q', dead_letter => 'notes')$$);
CALL pg_temp.refused('22', $$SELECT set_option('queue', 'boston:dead', 'dead_letter', 'dead')$$);
CALL pg_temp.refused('42809', $$SELECT set_option('queue', 'boston:dead', 'role', 'source')$$);
CALL pg_temp.refused('42704', $$SELECT set_option('queue', 'boston:q', 'capacity', 1)$$);
CALL pg_temp.refused('42704', $$SELECT enqueue('boston:dead', '1')$$);
SELECT address, layout, role, message_types, implemented, ready FROM queues;

-- QTMs and transfers
SELECT create_qtm('boston:night', 2), create_qtm('boston:wide', 2, 2);
CALL pg_temp.refused('42710', $$SELECT create_qtm('boston:default')$$);
CALL pg_temp.refused('22', $$SELECT create_qtm('boston:bad', 1, 2)$$);
CALL pg_temp.refused('42809', $$SELECT create_transfer('up', 'boston:out', 'relay', 'wide')$$);
CALL pg_temp.refused('42704', $$SELECT create_transfer('up', 'boston:out', 'relay', 'missing')$$);
CALL pg_temp.refused('22', $$SELECT create_transfer('up', 'boston:out', 'relay', 'hq:default')$$);
CALL pg_temp.refused('42704', $$SELECT create_transfer('up', 'boston:out', 'boston:missing')$$);
CALL pg_temp.refused('42809', $$SELECT create_transfer('up', 'boston:notes', 'relay')$$);
CALL pg_temp.refused('42809', $$SELECT create_transfer('up', 'supply:depot:q', 'relay')$$);
CALL pg_temp.refused('22', $$SELECT create_transfer('up', 'boston:out', 'relay', every => '1 ms')$$);
SELECT create_transfer('up', 'boston:out', 'relay', 'boston:night');
SELECT create_transfer('away', 'relay', 'supply:depot:inbox');
SELECT create_transfer('soon', 'later', 'boston:dead');
CALL pg_temp.refused('42809', $$SELECT create_transfer('down', 'relay', 'boston:notes')$$);
SELECT create_transfer('down', 'relay', 'boston:notes', message_types => '{note}');
CALL pg_temp.refused('42710', $$SELECT create_transfer('up', 'relay', 'boston:notes')$$);
CALL pg_temp.refused('42710', $$SELECT create_transfer('down', 'boston:out', 'relay', 'night')$$);
CALL pg_temp.refused('22', $$SELECT create_transfer('loop', 'relay', 'boston:out')$$);
CALL pg_temp.refused('22', $$SELECT set_option('transfer', 'up', 'target', 'boston:out')$$);
CALL pg_temp.refused('22', $$SELECT create_transfer('second', 'boston:out', 'relay')$$);
CALL pg_temp.refused('42809', $$SELECT set_option('queue', 'relay', 'message_types', '{note}')$$);
CALL pg_temp.refused('42809', $$SELECT set_option('queue', 'boston:dead', 'message_types', '{note}')$$);
CALL pg_temp.refused('42809', $$SELECT set_option('qtm', 'boston:night', 'tokens', 2)$$);
CALL pg_temp.refused('42704', $$SELECT rewind('up', 1)$$, true);
SELECT name, data_source, qtm, source, target, implemented FROM services ORDER BY 1;

-- The plans of this database become ordinary entities, whatever happens at the sites.
SELECT data_source, kind, entity, action, error IS NULL FROM implement(dry_run => true);
SELECT to_regclass('dbq.later');
SELECT data_source, kind, entity, action, substring(error, 'SERVER.*') FROM implement();
SELECT name, implemented FROM services ORDER BY 1;
SELECT data_source, kind, entity, state FROM domain_status() WHERE kind <> 'transfer';
CALL pg_temp.refused('42704', $$SELECT implement('{chicago}')$$);
CALL pg_temp.refused('42809', $$SELECT implement('{supply:depot}')$$);
CALL pg_temp.refused('22', $$SELECT implement(dry_run => NULL)$$);

-- Rights
CREATE ROLE regress_clerk;
SET ROLE regress_clerk;
CALL pg_temp.refused('42501', $$SELECT create_queue('boston:mine')$$);
CALL pg_temp.refused('42501', $$SELECT implement()$$);
RESET ROLE;
GRANT CREATE ON SCHEMA dbq TO regress_clerk;
SET ROLE regress_clerk;
CALL pg_temp.refused('42501', $$SELECT create_queue('boston:mine')$$);
CALL pg_temp.refused('42501', $$SELECT create_data_source('again', 'boston')$$);
CALL pg_temp.refused('42501', $$SELECT drop_queue('boston:dead', force => true)$$, true);
CALL pg_temp.refused('42501', $$SELECT set_option('queue', 'boston:dead', 'capacity', 1)$$, true);
CALL pg_temp.refused('42501', $$SELECT create_transfer('steal', 'boston:out', 'relay')$$, true);
CALL pg_temp.refused('42501', $$SELECT set_option('transfer', 'up', 'subject', 'x')$$, true);
CALL pg_temp.refused('42501', $$SELECT pause('up')$$, true);
CALL pg_temp.refused('42501', $$SELECT drop_service('up')$$, true);
CALL pg_temp.refused('42501', $$SELECT set_option('qtm', 'boston:night', 'instances', 1)$$, true);
CALL pg_temp.refused('42501', $$SELECT drop_data_source('boston', force => true)$$, true);
CALL pg_temp.refused('42501', $$SELECT set_option('data_source', 'boston', 'server', 'partner')$$, true);
CALL pg_temp.refused('42501', $$SELECT drop_domain('retail', force => true)$$, true);
SELECT create_queue('clerks', implement => false);
RESET ROLE;
SELECT entity, action FROM implement('{hq}') WHERE error IS NULL;
SELECT owner, current_user = session_user FROM queue_options WHERE name = 'clerks';
SELECT drop_queue('clerks');
DROP OWNED BY regress_clerk;
DROP ROLE regress_clerk;

-- Drops
CALL pg_temp.refused('2BP01', $$SELECT drop_queue('boston:notes')$$);
CALL pg_temp.refused('2BP01', $$SELECT drop_queue('boston:dead')$$);
CALL pg_temp.refused('2BP01', $$SELECT drop_queue('relay')$$);
CALL pg_temp.refused('2BP01', $$SELECT drop_qtm('boston:night')$$);
CALL pg_temp.refused('2BP01', $$SELECT drop_qtm('boston:default')$$);
CALL pg_temp.refused('2BP01', $$SELECT drop_message_type('note')$$);
CALL pg_temp.refused('2BP01', $$SELECT drop_data_source('boston')$$);
CALL pg_temp.refused('2BP01', $$SELECT drop_data_source('supply:depot')$$);
CALL pg_temp.refused('2BP01', $$SELECT drop_domain('retail')$$);
CALL pg_temp.refused('42809', $$SELECT drop_data_source('hq')$$);
CALL pg_temp.refused('42704', $$SELECT drop_queue('boston:missing')$$);
CALL pg_temp.refused('42704', $$SELECT drop_domain('other')$$);
SELECT drop_queue('boston:missing', true), drop_data_source('chicago', true), drop_domain('other', true);
SELECT drop_queue('boston:notes', force => true), drop_qtm('boston:night', force => true);
SELECT name FROM services ORDER BY 1;
SELECT kind, entity FROM domain_status() WHERE state = 'dropping';

SELECT drop_domain('retail', force => true), drop_data_source('supply:depot', force => true);
SELECT count(*) FROM services;
SELECT address FROM queues;
SELECT name, domain FROM data_sources;
SELECT drop_queue('relay'), drop_queue('later'), drop_message_type('note'), start_qtm('default');
DROP SERVER boston, partner;
