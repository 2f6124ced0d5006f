-- What a catalog checks and records of a site's handlers, crons, subscriptions, captures and pollers. No site is
-- reached: the servers have no user mappings.
\i test/sql/helpers.psql

CREATE SERVER boston FOREIGN DATA WRAPPER dbqueue OPTIONS (host '/nonexistent', dbname 'boston');
SELECT stop_qtm('default'), create_domain('retail', 'hq'), create_data_source('boston'),
	create_data_source('chicago', 'boston'), create_data_source('supply:depot', 'boston');
SELECT create_message_type('note', 'line text');
SELECT create_queue('jobs'), create_queue('boston:jobs'), create_queue('chicago:jobs'),
	create_queue('boston:out', role => 'source'), create_queue('boston:notes', '{note}');
SELECT define('queue', 'boston:jobs', '{"key": "subject", "key_concurrency": null, "backoff": ["1 s"], "history": "1 day"}');
SELECT create_qtm('boston:night', 2), create_qtm('boston:wide', 2, 2), stop_qtm('boston:wide');

-- The catalog has objects of the same names, which are not the site's.
CREATE FUNCTION work(m message) RETURNS void LANGUAGE sql AS '';
CREATE TABLE orders (id integer);
CREATE TEMP TABLE definition (kind, name, options) AS VALUES
	('handler', 'boston:h', '{"queue": "jobs", "function": "WORK(dbqueue.message)", "timeout": null, "qtm": "wide"}'::jsonb),
	('cron', 'tick', '{"queue": "boston:jobs", "cron": "@daily", "body": {"secret": null, "n": 1.50}}'),
	('subscription', 'boston:feed', '{"queue": "boston:out", "start": "newest", "retention": "1 day"}'),
	('poller', 'boston:p', $${"queue": "notes", "source_table": "shop.\"Out box\"", "strategy": "delete", "qtm": null}$$),
	('capture', 'c', '{"queue": "boston:out", "source_table": "orders", "key_columns": ["id"]}'),
	('capture', 'chicago:c', '{"queue": "jobs", "source_table": "nowhere", "condition": "theirs(x)", "skip_unchanged": false}');
SELECT define(kind, name, options) FROM definition;
SELECT DISTINCT define(kind, name, options) FROM definition;
SELECT DISTINCT define(kind, address, options) FROM domain_definitions;
SELECT kind, address, options FROM domain_definitions WHERE kind IN ('handler', 'cron', 'subscription', 'poller');
SELECT address, options ->> 'source_table', options ->> 'key_columns' FROM domain_definitions WHERE kind = 'capture';
SELECT name, kind, data_source, qtm, source, target, state, implemented FROM services ORDER BY 1;
SELECT options FROM service_options WHERE name = 'h';
SELECT * FROM domain_qtms;
SELECT address, ordering, key, key_concurrency, backoff, history, implemented FROM domain_queue_options;
BEGIN;
SELECT define('queue', 'boston:notes', '{"capacity": 9, "max_attempts": 3, "dead_letter": "jobs", "key": "id",
	"concurrency": 4, "key_rate": "5/s", "rate": "6/min", "alert_after": "1 h"}');
SELECT data_source, name, capacity, max_attempts, dead_letter, concurrency, key_rate, rate, alert_after = '1 h',
	owner = quote_ident(current_user)::regrole
FROM domain_queue_options WHERE name = 'notes';
ROLLBACK;
SELECT count(*) FROM captures;
SELECT entity, problem FROM health WHERE entity ~ '^(handler|cron|subscription|poller|capture) ';

-- No option of a queue is missing from the view.
SELECT name FROM options WHERE kind = 'queue' AND changeable AND name <> 'message_types'
EXCEPT SELECT attname FROM pg_attribute WHERE attrelid = 'domain_queue_options'::regclass;

-- The create_ functions work too, unless they take a table of this database.
SELECT create_handler('far', 'chicago:jobs', 'work'), create_cron('chicago:often', 'jobs', '5 s');
SELECT create_handler('far', 'chicago:jobs', 'work', if_not_exists => true);
SELECT name, target FROM services WHERE data_source = 'chicago' ORDER BY 1;
CALL pg_temp.refused('42704', $$SELECT create_capture('boston:x', 'orders', 'out')$$);

-- Refusals
CALL pg_temp.refused('42710', $$SELECT define('handler', 'chicago:h', '{"queue": "jobs", "function": "work"}')$$);
CALL pg_temp.refused('42710', $$SELECT define('handler', 'h', '{"queue": "jobs", "function": "work"}')$$);
CALL pg_temp.refused('42710', $$SELECT create_transfer('h', 'boston:out', 'jobs')$$);
CALL pg_temp.refused('42704', $$SELECT define('handler', 'boston:x', '{"queue": "missing", "function": "f"}')$$);
CALL pg_temp.refused('42704', $$SELECT define('handler', 'denver:x', '{"queue": "jobs", "function": "f"}')$$);
CALL pg_temp.refused('42809', $$SELECT define('handler', 'supply:depot:x', '{"queue": "jobs", "function": "f"}')$$);
CALL pg_temp.refused('22023', $$SELECT define('handler', 'boston:x', '{"queue": "chicago:jobs", "function": "f"}')$$);
CALL pg_temp.refused('42809', $$SELECT define('handler', 'boston:x', '{"queue": "out", "function": "f"}')$$);
CALL pg_temp.refused('22023', $$SELECT set_option('handler', 'h', 'function', 'f(); DROP TABLE orders')$$);
CALL pg_temp.refused('22023', $$SELECT set_option('poller', 'p', 'source_table', 'a.b.c')$$);
CALL pg_temp.refused('22023', $$SELECT set_option('poller', 'p', 'strategy', 'logical_delete')$$);
CALL pg_temp.refused('22023', $$SELECT set_option('poller', 'p', 'max_raise_size', 2)$$);
CALL pg_temp.refused('22', $$SELECT set_option('cron', 'tick', 'cron', '61 * * * *')$$, true);
CALL pg_temp.refused('42809', $$SELECT define('cron', 'boston:tick', '{"queue": "out"}')$$);
CALL pg_temp.refused('42809', $$SELECT set_option('capture', 'boston:c', 'queue', 'notes')$$);
CALL pg_temp.refused('22023', $$SELECT set_option('capture', 'boston:c', 'operations', '{truncate}')$$, true);
CALL pg_temp.refused('42809', $$SELECT set_option('queue', 'boston:out', 'message_types', '{note}')$$);
CALL pg_temp.refused('42704', $$SELECT set_option('handler', 'h', 'qtm', 'missing')$$);
CALL pg_temp.refused('42704', $$SELECT set_option('handler', 'boston:x', 'qtm', 'night')$$);
CALL pg_temp.refused('42704', $$SELECT drop_capture('c')$$);

-- The readers of one source queue share a QTM, which has one token.
CALL pg_temp.refused('42809', $$SELECT set_option('subscription', 'feed', 'qtm', 'wide')$$);
CALL pg_temp.refused('22023', $$SELECT create_transfer('up', 'boston:out', 'jobs', 'night')$$);
SELECT create_transfer('up', 'boston:out', 'jobs'), set_option('transfer', 'up', 'qtm', 'night');
CALL pg_temp.refused('22023', $$SELECT create_subscription('other', 'boston:out')$$);
SELECT name, qtm FROM services WHERE source = 'retail:boston:out' ORDER BY 1;

-- A pause outlasts a change.
SELECT pause('tick'), set_option('cron', 'tick', 'body', '"text"');
SELECT paused, options -> 'body' FROM domain_definitions WHERE name = 'tick';
SELECT action, detail FROM events WHERE entity = 'cron boston:tick';

-- Rights
CREATE ROLE regress_clerk;
GRANT CREATE ON SCHEMA dbq TO regress_clerk;
GRANT USAGE ON FOREIGN SERVER boston TO regress_clerk;
SET ROLE regress_clerk;
SELECT options -> 'body' FROM domain_definitions WHERE name = 'tick'
UNION ALL SELECT options -> 'body' FROM service_options WHERE name = 'tick'
UNION ALL SELECT definition -> 'body' FROM _plan WHERE name = 'tick';
CALL pg_temp.refused('42501', $$SELECT FROM _plan_body$$, true);
CALL pg_temp.refused('42501', $$SELECT define('handler', 'boston:x', '{"queue": "jobs", "function": "f"}')$$, true);
CALL pg_temp.refused('42501', $$SELECT define('handler', 'boston:h', '{"function": "f"}')$$, true);
CALL pg_temp.refused('42501', $$SELECT set_option('capture', 'boston:c', 'columns', '{id}')$$, true);
CALL pg_temp.refused('42501', $$SELECT pause('h')$$, true);
CALL pg_temp.refused('42501', $$SELECT drop_service('h')$$, true);
CALL pg_temp.refused('42501', $$SELECT drop_capture('boston:c')$$, true);
SELECT create_queue('boston:clerks');
RESET ROLE;
CALL pg_temp.refused('42501', $$SELECT set_option('capture', 'boston:c', 'queue', 'clerks')$$, true);
SELECT create_handler('boston:clerks', 'clerks', 'f');
SELECT owner = 'regress_clerk'::regrole FROM domain_definitions WHERE kind = 'handler' AND name = 'clerks';
SELECT drop_queue('boston:clerks', force => true);

-- Drops
CALL pg_temp.refused('2BP01', $$SELECT drop_queue('boston:notes')$$);
CALL pg_temp.refused('2BP01', $$SELECT drop_qtm('boston:wide')$$);
SELECT drop_service('tick'), drop_capture('chicago:c'), drop_capture('chicago:missing', if_exists => true);
SELECT drop_queue('boston:out', force => true), drop_qtm('boston:wide', force => true);
SELECT kind, address FROM domain_definitions WHERE kind NOT IN ('queue', 'qtm');

SELECT drop_domain('retail', force => true), drop_data_source('supply:depot');
SELECT count(*) FROM domain_definitions;
SELECT drop_queue('jobs'), drop_message_type('note'), start_qtm('default');
DROP OWNED BY regress_clerk;
DROP ROLE regress_clerk;
DROP FUNCTION work;
DROP TABLE orders;
DROP SERVER boston;
