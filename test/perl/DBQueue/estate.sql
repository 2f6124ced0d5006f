-- Definitions of every kind, for DBQueue::Estate. Use only what the last release has.
CREATE EXTENSION dbqueue;
SET search_path = public, dbqueue;

CREATE SERVER hq FOREIGN DATA WRAPPER dbqueue OPTIONS (host :'host', port :'hq_port', dbname 'shop');
CREATE SERVER branch FOREIGN DATA WRAPPER dbqueue
	OPTIONS (host :'host', port :'branch_port', dbname 'postgres');
CREATE USER MAPPING FOR CURRENT_USER SERVER branch;
SELECT create_domain('retail', 'hq', 'hq'), create_data_source('branch');
SELECT create_qtm('night', instances => 2), create_token_group('leaders', 2);

CREATE ROLE alice LOGIN;
GRANT CREATE ON SCHEMA dbq, public TO alice;
SET ROLE alice;

SELECT create_message_type('item', 'name text not null, price numeric(8,2), tags text[]');
SELECT create_queue('dead');
SELECT create_queue('jobs', '{item}', 'visible', ordering => 'priority', capacity => 100,
					max_attempts => 5, dead_letter => 'dead');
SELECT dbq.enq_jobs(repeat(md5(n::text), 1000), 39.95, '{a,NULL}', msg_id => n, msg_priority => n,
					msg_subject => 'rush', msg_headers => '{"trace": 1}', msg_ttl => '30 days')
FROM generate_series(1, 4) n;
SELECT add_message_column('item', 'colour text');
SELECT dbq.enq_jobs('lamp', msg_id => 5, msg_delay => '1 day', colour => 'red');
SELECT nack('jobs', receipt, reason => 'broken', retry => false) FROM receive('jobs');
GRANT SELECT ON dbq.jobs TO PUBLIC;

CREATE TABLE sales (id int, state text);
CREATE TABLE shipped (id int);
CREATE FUNCTION ship(m dbqueue.message) RETURNS void LANGUAGE sql
	AS $$ INSERT INTO public.shipped VALUES ((m.body -> 'id')::int) $$;
SELECT create_queue('changes'), create_queue('polled');
SELECT create_capture('watch', 'sales', 'changes', '{insert}');
SELECT create_poller('drain', 'sales', 'polled', status_column => 'state', read_value => 'read',
					 polling_interval => '50 ms');
SELECT create_handler('shipper', 'polled', 'ship');

-- One on its last lease, and one that waits for a retry.
SELECT create_queue('ending', max_attempts => 2, dead_letter => 'dead');
SELECT enqueue('ending', to_jsonb(n), id => n) FROM generate_series(1, 2) n;
SELECT nack('ending', receipt, delay => CASE msg_id WHEN 1 THEN '0' ELSE interval '1 day' END)
FROM receive('ending', 2);
SELECT msg_id FROM receive('ending', lease => '1 day');

-- Users' own objects depend on the extension's, internal ones too.
CREATE VIEW overview AS
SELECT q.name, q.ready, s.state, h.problem, dbqueue._here()
FROM queues q LEFT JOIN services s ON s.source = q.name LEFT JOIN health h ON h.entity = q.name;
CREATE FUNCTION send(n int) RETURNS bigint RETURN enqueue('changes', to_jsonb(n));
CREATE TABLE archive (message dbqueue.message);
CREATE INDEX ON dbq.dead (dbqueue._place_of(msg_origin));
RESET ROLE;

CREATE ROLE auditor;
GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA dbqueue TO auditor;
GRANT SELECT ON ALL TABLES IN SCHEMA dbqueue TO auditor;
GRANT EXECUTE ON FUNCTION create_qtm TO PUBLIC;
REVOKE EXECUTE ON FUNCTION purge FROM PUBLIC;
REVOKE SELECT ON tokens FROM PUBLIC;

SELECT create_queue('orders', role => 'source'), create_queue('branch:till', role => 'source');
SELECT create_queue(name)
FROM unnest('{quick,paused,nightly,takings,tasks,branch:orders}'::text[]) name;
SELECT create_transfer('quick', 'orders', 'quick', retention => '1 day'),
	   create_transfer('paused', 'orders', 'paused'),
	   create_transfer('nightly', 'orders', 'nightly', starts_at => '2999-01-01 00:00+00',
					   every => '1 day', time_zone => 'UTC'),
	   create_transfer('outward', 'orders', 'branch:orders'),
	   create_transfer('inward', 'branch:till', 'takings');
SELECT pause('paused');
SELECT create_publisher('feed', 'orders', :'sockets' || '/feed'),
	   create_publisher('ledger', 'orders', :'sockets' || '/ledger', certified => true);
SELECT add_listener('ledger', 'billing') AS listener_secret \gset
SELECT create_worker_group('pool', 'tasks', :'sockets' || '/pool') AS group_secret \gset
SELECT add_scheduler('pool', 'night', 0);
SELECT count(*) FROM implement();
SELECT create_queue('planned', implement => false);

SELECT :'listener_secret', :'group_secret', acquire_token('leaders', 'before'), receipt
FROM receive('jobs', lease => '1 day');
