-- dbqueue.define() makes an entity of any kind, or brings it into line.
\i test/sql/helpers.psql
SET quote_all_identifiers = off;
SET array_nulls = on;

CREATE TABLE outbox (id int, status text);
CREATE FUNCTION work(m dbqueue.message) RETURNS void LANGUAGE sql AS '';
CREATE FUNCTION rest(m dbqueue.message) RETURNS void LANGUAGE sql AS '';
SELECT define('qtm', 'idle'), stop_qtm('idle');

-- Each kind is created, found unchanged however its options are spelt, and altered once.
CREATE TEMP TABLE sample (step serial, kind text, name text, first jsonb, same jsonb, other jsonb);
INSERT INTO sample (kind, name, first, same, other) VALUES
	('message_type', 'note', '{"columns": "line text not null"}', '{"columns": "LINE  text NOT NULL"}',
	 $${"columns": "line text not null, n int, \"Sum\" numeric(8,2)"}$$),
	('queue', 'dead', '{}', '{"layout": "packaged", "capacity": null, "implement": false}', '{"capacity": 9}'),
	('queue', 'q', '{"message_types": ["json", "note"], "capacity": 5}',
	 '{"message_types": "{JSON,local:note,json}", "capacity": "05"}',
	 '{"max_attempts": 3, "dead_letter": "Local:Dead", "ordering": "priority", "capacity": null}'),
	('queue', 'log', '{"role": "source"}', '{}', '{"capacity": 100}'),
	('qtm', 'night', '{"instances": 2}', '{"tokens": 1}', '{"tokens": 3, "instances": 3}'),
	('transfer', 't', '{"source": "log", "target": "q", "qtm": "idle", "retention": "1 h", "every": "1 day"}',
	 '{"source": "local:LOG", "target": "default:local:q", "retention": "60 min", "starts_at": null, "time_zone": null}',
	 '{"target": "dead", "every": null, "starts_at": null, "message_types": ["JSON"]}'),
	('publisher', 'p', '{"queue": "log", "url": "ipc:///nowhere/p", "qtm": "idle"}',
	 '{"certified": false, "retention": 0}', '{"time_limit": "1 min", "certified": true}'),
	('worker_group', 'w', '{"queue": "q", "url": "ipc:///nowhere/w", "qtm": "idle"}', '{"complete_time": "00:00:30"}',
	 '{"complete_time": "2 min"}'),
	('handler', 'h', '{"queue": "q", "function": "work", "qtm": "idle", "timeout": "1 day"}',
	 '{"function": "public.work(dbqueue.message)", "timeout": "24 h"}', '{"function": "rest", "timeout": null}'),
	('poller', 'o', '{"source_table": "outbox", "queue": "log", "strategy": "delete", "qtm": null, "order_by": ["id"]}',
	 '{"source_table": "public.outbox", "order_by": "{id ASC}", "message_type": null, "polling_interval": "1000 ms"}',
	 '{"strategy": "logical_delete", "status_column": "status", "read_value": "done", "order_by": null}'),
	('cron', 'y', '{"queue": "dead", "cron": "@yearly", "body": [1], "time_zone": "UTC", "qtm": "idle"}',
	 '{"body": "[ 1 ]", "time_zone": null, "message_type": "JSON"}', '{"cron": "1 day", "missed": "all"}'),
	('capture', 'c', '{"source_table": "outbox", "queue": "log"}', '{"operations": ["DELETE", "insert", "update"]}',
	 '{"operations": ["insert"], "columns": ["id"], "queue": "dead"}'),
	('token_group', 'leader', '{}', '{"tokens": "1"}', '{"tokens": 4}');
SELECT kind, name, define(kind, name, first), define(kind, name, first), define(kind, upper(name), same),
	   define(kind, name, other), define(kind, name, other)
FROM (SELECT * FROM sample ORDER BY step) s;

SELECT columns FROM message_types WHERE name = 'note';
SELECT name, ordering, capacity, max_attempts, dead_letter FROM queue_options;
SELECT name, count(*) FROM qtms WHERE name = 'night' GROUP BY name;
SELECT name, jsonb_strip_nulls(options) FROM service_options ORDER BY name;
SELECT name, queue, operations, columns FROM captures;
SELECT name, tokens FROM token_groups;
SELECT rotate_secret('w') ~ '^[0-9a-f]{64}$';

-- The description agrees with the create_ functions: the same arguments, types and defaults.
CREATE FUNCTION pg_temp.value_of(expression text, type text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	value text;
BEGIN
	EXECUTE format('SELECT (%s)::%s::text', coalesce(expression, 'NULL'), type) INTO value;
	RETURN value;
END $$;
CREATE TEMP VIEW argument AS
SELECT substr(p.proname, 8)::text COLLATE "default" AS kind, a.name COLLATE "default" AS name, a.type::regtype,
	   pg_get_function_arg_default(p.oid, a.position::int) AS fallback
FROM pg_proc p, unnest(p.proargnames, p.proargtypes::oid[]) WITH ORDINALITY a (name, type, position)
WHERE p.pronamespace = 'dbqueue'::regnamespace AND p.proname ~ '^create_' AND a.name NOT IN ('name', 'if_not_exists');
SELECT count(DISTINCT kind) FROM argument;
SELECT kind, name FROM argument a LEFT JOIN options o USING (kind, name)
WHERE (a.type, a.fallback IS NULL, pg_temp.value_of(a.fallback, a.type::text))
	IS DISTINCT FROM (o.type::regtype, o.required, pg_temp.value_of(quote_literal(o.default_value), a.type::text));
SELECT kind, name FROM options WHERE help !~ '^[A-Z].*[.]$' OR help IS NULL;
SELECT name, nullable FROM options WHERE kind = 'handler';

-- Options are checked together, and nothing changes unless all of them hold.
CALL pg_temp.refused('22023', $$SELECT define('queue', 'q', '{"capacity": 7, "dead_letter": null}')$$);
SELECT capacity FROM queue_options WHERE name = 'q';
SELECT define('queue', 'q', '{"max_attempts": null, "dead_letter": null}');

CALL pg_temp.refused('22023', $$SELECT define('table', 'q')$$);
CALL pg_temp.refused('22004', $$SELECT define('queue', NULL)$$);
CALL pg_temp.refused('22004', $$SELECT define('queue', 'q', NULL)$$);
CALL pg_temp.refused('22023', $$SELECT define('queue', 'q', '[]')$$);
CALL pg_temp.refused('22023', $$SELECT define('queue', 'q', '{"colour": "red"}')$$);
CALL pg_temp.refused('22023', $$SELECT define('transfer', 'new', '{"sorce": "log"}')$$);
CALL pg_temp.refused('22023', $$SELECT define('transfer', 'new')$$);
CALL pg_temp.refused('22023', $$SELECT define('queue', 'new', '{"dead_letter": ["dead"]}')$$);
CALL pg_temp.refused('22023', $$SELECT define('capture', 'c', '{"columns": {"id": 1}}')$$);
CALL pg_temp.refused('22P02', $$SELECT define('queue', 'q', '{"capacity": 1.5}')$$);
CALL pg_temp.refused('22P02', $$SELECT define('queue', 'q', '{"implement": "perhaps"}')$$);
CALL pg_temp.refused('22023', $$SELECT define('transfer', 't', '{"retention": "long"}')$$);
CALL pg_temp.refused('54000', $$SELECT define('poller', 'o', '{"max_raise_size": 1e40}')$$);
CALL pg_temp.refused('42P01', $$SELECT define('poller', 'o', '{"source_table": "nowhere"}')$$);
CALL pg_temp.refused('42809', $$SELECT define('queue', 'q', '{"role": "source"}')$$);
CALL pg_temp.refused('42809', $$SELECT define('transfer', 't', '{"source": "q"}')$$);
CALL pg_temp.refused('42809', $$SELECT define('message_type', 'note', '{"columns": "line text not null"}')$$);
CALL pg_temp.refused('42710', $$SELECT define('handler', 't', '{"queue": "q", "function": "work"}')$$);
CALL pg_temp.refused('42704', $$SELECT define('handler', 'boston:h', '{"queue": "q", "function": "work"}')$$);

-- An option whose old value has gone bad can be mended.
ALTER TABLE outbox RENAME TO sent;
SELECT define('poller', 'o', '{"source_table": "sent"}');

-- if_not_exists warns only of what differs.
SELECT create_queue('log', role => 'source', capacity => 100, if_not_exists => true),
	   create_handler('h', 'q', 'rest', 'idle', NULL, true),
	   create_poller('o', 'sent', 'log', status_column => 'status', read_value => 'done', qtm => NULL, if_not_exists => true),
	   create_message_type('note', 'line text not null, n integer, "Sum" decimal(8, 2)', true),
	   add_message_column('note', '"Sum" decimal(8, 2)', true);
SELECT create_token_group('leader', 2, true);
SELECT create_transfer('p', 'log', 'q', if_not_exists => true);

-- It needs the rights of the function that it stands in for, and none to find that nothing differs.
CREATE ROLE regress_definer;
SET ROLE regress_definer;
SELECT define('queue', 'log', '{"role": "source"}');
CALL pg_temp.refused('42501', $$SELECT define('queue', 'log', '{"capacity": 1}')$$);
CALL pg_temp.refused('42501', $$SELECT define('transfer', 't', '{"retention": 0}')$$, quietly => true);
CALL pg_temp.refused('42501', $$SELECT define('queue', 'mine')$$);
CALL pg_temp.refused('42501', $$SELECT define('qtm', 'mine')$$);
CALL pg_temp.refused('42501', $$SELECT define('qtm', 'night', '{"instances": 4}')$$);
RESET ROLE;
BEGIN;
GRANT CREATE ON SCHEMA dbq TO regress_definer;
SET ROLE regress_definer;
SELECT define('queue', 'mine');
RESET ROLE;
REVOKE EXECUTE ON FUNCTION create_queue, set_option FROM PUBLIC;
SET ROLE regress_definer;
CALL pg_temp.refused('42501', $$SELECT define('queue', 'more')$$);
CALL pg_temp.refused('42501', $$SELECT define('queue', 'mine', '{"capacity": 1}')$$);
ROLLBACK;

-- Nor does a forced drop of a message type get round the right to drop a queue.
BEGIN;
GRANT CREATE ON SCHEMA dbq TO regress_definer;
REVOKE EXECUTE ON FUNCTION drop_queue FROM PUBLIC;
SET ROLE regress_definer;
SELECT define('message_type', 'memo', '{"columns": "n int"}'), define('queue', 'memos', '{"message_types": ["memo"]}');
CALL pg_temp.refused('42501', $$SELECT drop_message_type('memo', force => true)$$);
ROLLBACK;
DROP ROLE regress_definer;

-- A catalog defines the entities of its sites in the same way.
CREATE SERVER boston FOREIGN DATA WRAPPER dbqueue;
CREATE SERVER harbour FOREIGN DATA WRAPPER dbqueue;
TRUNCATE sample;
INSERT INTO sample (kind, name, first, same, other) VALUES
	('domain', 'retail', '{"data_source": "hq"}', '{"server": null}', '{"server": "head_office"}'),
	('data_source', 'boston', '{}', '{"server": "boston"}', '{"server": "harbour"}'),
	('queue', 'later', '{"implement": false}', '{}', '{"capacity": 1}'),
	('queue', 'boston:dead', '{}', '{}', '{"capacity": 1}'),
	('queue', 'boston:out', '{"role": "source", "dead_letter": "dead"}', '{"dead_letter": "retail:boston:dead"}',
	 '{"dead_letter": null}'),
	('qtm', 'boston:default', '{}', '{"instances": 1}', '{"instances": 2}'),
	('qtm', 'boston:night', '{"instances": 2}', '{"tokens": 1}', '{"instances": 3}'),
	('transfer', 'up', '{"source": "boston:out", "target": "boston:dead"}', '{"qtm": "boston:default"}',
	 '{"target": "dead", "qtm": "night", "every": "1 h", "starts_at": "2030-01-01 00:00 UTC"}');
SELECT kind, name, define(kind, name, first), define(kind, name, first), define(kind, upper(name), same),
	   define(kind, name, other), define(kind, name, other)
FROM (SELECT * FROM sample ORDER BY step) s;
SELECT address, implemented FROM queues WHERE NOT implemented;
SELECT data_source, jsonb_strip_nulls(options) FROM service_options WHERE name = 'up';
SELECT define('transfer', 'boston:up', '{"target": "hq:dead"}');
CALL pg_temp.refused('42809', $$SELECT define('domain', 'retail', '{"data_source": "office"}')$$);
CALL pg_temp.refused('42710', $$SELECT define('domain', 'other', '{"data_source": "hq"}')$$);
CALL pg_temp.refused('42710', $$SELECT define('data_source', 'hq')$$);
CALL pg_temp.refused('42710', $$SELECT define('transfer', 'hq:up', '{"source": "log", "target": "q"}')$$);
CALL pg_temp.refused('42704', $$SELECT define('queue', 'chicago:q')$$);

SET client_min_messages = error;
SELECT drop_domain('retail', force => true);
DROP SERVER boston, harbour;
SELECT count(drop_queue(name, force => true)) FROM unnest(ARRAY['later', 'log', 'q', 'dead']) name;
SELECT drop_qtm('idle'), drop_qtm('night'), drop_token_group('leader'), drop_message_type('note');
DROP TABLE sent;
DROP FUNCTION work, rest;
