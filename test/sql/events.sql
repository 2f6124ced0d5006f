-- Each administrative act leaves one event, which an ordinary role can neither forge nor erase.
\i test/sql/helpers.psql

SELECT clock_timestamp() AS began \gset
CREATE TEMP VIEW trail AS SELECT * FROM events WHERE at > :'began' AND login IS NOT NULL;
GRANT SELECT ON trail TO PUBLIC;

CREATE ROLE regress_ann;
CREATE ROLE regress_bob;
CREATE ROLE regress_team;
GRANT regress_team TO regress_ann;
GRANT CREATE ON SCHEMA dbq, public TO regress_team, regress_bob;
GRANT EXECUTE ON FUNCTION create_qtm, drop_qtm, stop_qtm, start_qtm, create_publisher, create_worker_group, add_scheduler
	TO regress_team;

SET SESSION AUTHORIZATION regress_ann;
SELECT create_qtm('idle'), stop_qtm('idle'), create_qtm('spare'), stop_qtm('spare');
SELECT create_message_type('line', 'item text not null'), add_message_column('line', 'price numeric(8,2)');
SELECT create_queue('failed'), create_queue('orders', role => 'source'), create_token_group('leaders');
SELECT define('queue', 'jobs', '{"max_attempts": 1, "dead_letter": "failed", "backoff": ["10 s", "1 h"]}');
SELECT define('queue', 'jobs', '{"capacity": 100, "max_attempts": 2}');
SELECT set_option('token_group', 'leaders', 'tokens', 3), set_option('qtm', 'idle', 'instances', 2);

-- What changes nothing, fails or is rolled back leaves no event.
SELECT define('queue', 'jobs', '{"capacity": 100}'), set_option('queue', 'jobs', 'capacity', 100),
	   create_queue('failed', if_not_exists => true), redrive('failed');
CALL pg_temp.refused('22023', $$SELECT set_option('queue', 'jobs', 'capacity', 0)$$, quietly => true);
BEGIN;
SELECT purge('jobs');
ROLLBACK;

SET ROLE regress_team;
SELECT create_queue('shared');
RESET ROLE;

CALL pg_temp.put('jobs', 1, 3);
SELECT count(nack('jobs', receipt, retry => false)) FROM receive('jobs', 3);
SELECT redrive('failed', 1);
SELECT redrive_messages('failed', ARRAY(SELECT msg_no FROM browse('failed')), 'shared');
SELECT purge('jobs');

SELECT create_transfer('ship', 'orders', 'jobs', 'idle', retention => '1 day');
SELECT pause('ship'), resume('ship'), set_option('transfer', 'ship', 'subject', 'eu.*'), rewind('ship', 0);
SELECT create_cron('tick', 'jobs', '@yearly', '{"pin": "classified"}', 'UTC', qtm => 'idle');
SELECT set_option('cron', 'tick', 'body', '{"pin": "still classified"}'::jsonb);
SELECT create_publisher('feed', 'orders', 'tcp://127.0.0.1:1', true, 'idle');
CREATE TEMP TABLE secret AS
SELECT unnest(ARRAY[add_listener('feed', 'billing'), rotate_secret('feed', 'billing'),
					create_worker_group('pool', 'jobs', 'tcp://127.0.0.1:2', qtm => 'idle'), rotate_secret('pool')]) s;
SELECT rewind_listener('feed', 'billing', 0), drop_listener('feed', 'billing');
SELECT add_scheduler('pool', 'spare', 5), drop_scheduler('pool', 'spare');

CREATE TABLE sales (id int PRIMARY KEY);
SELECT create_capture('watch', 'sales', 'jobs'), set_option('capture', 'watch', 'operations', '{insert}'::text[]);
SELECT resume_capture('watch'), drop_capture('watch');
SELECT create_capture('copy', 'sales', 'jobs');
SET client_min_messages = warning;
CALL backfill('copy');
RESET client_min_messages;
DROP TABLE sales;

SELECT create_queue('later', implement => false), set_option('queue', 'later', 'capacity', 5), drop_queue('later');

SELECT login, role, entity, action, detail FROM trail;
SELECT count(*) FILTER (WHERE strpos(t::text, s) > 0 OR t::text ~ 'classified'), count(DISTINCT s) FROM trail t, secret;

-- Others see who did what, and the detail only of queues that they may read.
GRANT SELECT ON dbq.failed TO regress_bob;
SELECT count(*) AS recorded FROM trail \gset
SET SESSION AUTHORIZATION regress_bob;
SELECT count(*) = :recorded FROM trail;
SELECT DISTINCT entity FROM trail WHERE detail IS NOT NULL ORDER BY 1;

CALL pg_temp.refused('42501', $$INSERT INTO _event (entity, action) VALUES ('queue jobs', 'purge')$$, quietly => true);
CALL pg_temp.refused('42501', $$UPDATE _event SET login = 'regress_ann'$$, quietly => true);
CALL pg_temp.refused('42501', $$DELETE FROM _event$$, quietly => true);
CALL pg_temp.refused('42501', $$TRUNCATE _event$$, quietly => true);
CALL pg_temp.refused('42501', $$SELECT detail FROM _event$$, quietly => true);
CALL pg_temp.refused('42501', $$DELETE FROM events$$, quietly => true);
CALL pg_temp.refused('42501', $$SELECT _record('queue jobs', 'purge')$$, quietly => true);
CALL pg_temp.refused('42501', $$SELECT _trim_events()$$, quietly => true);
CALL pg_temp.refused('42501', $$SELECT _witness('purge', '{"queue": "jobs"}')$$, quietly => true);
CALL pg_temp.refused('42501', $$SELECT _witness('change', '{"kind": "queue", "name": "jobs", "options": {}}')$$, true);
CALL pg_temp.refused('55P02', $$SET dbqueue.event_retention = '1 s'$$, quietly => true);
SELECT _witness('create', '{"kind": "transfer", "name": "ship", "options": {}}');
SELECT count(*) = :recorded FROM trail;

-- A drop is recorded whichever command does it, with what it takes along. So is a new name.
SET SESSION AUTHORIZATION regress_ann;
SELECT clock_timestamp() AS later \gset
SELECT drop_queue('failed', force => true);
SELECT drop_qtm('idle', force => true), drop_qtm('spare');
ALTER TABLE dbq.jobs RENAME TO tasks;
CALL pg_temp.unguarded('DROP TABLE dbq.orders');
SELECT drop_token_group('leaders'), drop_message_type('line');
SELECT login, entity, action FROM trail WHERE at > :'later';
SELECT detail FROM trail WHERE entity = 'queue jobs' AND action = 'purge';

-- A new queue of an old name does not open the old one's events, even one that the drop has missed.
RESET SESSION AUTHORIZATION;
UPDATE _event SET queue = 'orders' WHERE entity = 'transfer ship' AND action = 'rewind';
SET SESSION AUTHORIZATION regress_bob;
SELECT create_queue('jobs', capacity => 1), create_queue('orders', capacity => 2);
SELECT entity, detail FROM trail WHERE detail IS NOT NULL AND entity ~ 'jobs|orders|ship' AND action <> 'rename';

RESET SESSION AUTHORIZATION;
SELECT detail FROM trail WHERE entity = 'transfer ship' AND action = 'change';
SELECT drop_queue(name, force => true) FROM unnest('{jobs,orders,tasks,shared}'::text[]) name;
DROP TABLE secret;
DROP OWNED BY regress_ann, regress_bob, regress_team;
DROP ROLE regress_ann, regress_bob, regress_team;
