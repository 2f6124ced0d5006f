-- The definitions of QTMs and services. There are no foreign keys, since a parallel restore loads
-- these tables in any order.

CREATE TABLE dbqueue._qtm (
	name text PRIMARY KEY,
	instances integer NOT NULL DEFAULT 1,
	tokens integer NOT NULL DEFAULT 1,
	is_stopped boolean NOT NULL DEFAULT false
);
SELECT pg_catalog.pg_extension_config_dump('dbqueue._qtm', '');

-- "default" has a row only once it has been changed, or a restore would find one in its way.
CREATE VIEW dbqueue._all_qtms AS
SELECT name, instances, tokens, is_stopped FROM dbqueue._qtm
UNION ALL
SELECT 'default', 1, 1, false WHERE NOT EXISTS (SELECT FROM dbqueue._qtm WHERE name = 'default');

CREATE TABLE dbqueue._service (
	id uuid PRIMARY KEY,
	name text NOT NULL UNIQUE,
	kind text NOT NULL,
	queue regclass NOT NULL, -- whose owner it belongs to, and acts as
	qtm text,
	options jsonb NOT NULL,
	is_paused boolean NOT NULL DEFAULT false
);
CREATE INDEX _service_queue_idx ON dbqueue._service (queue);

-- A plain DROP TABLE leaves the rows of a queue's services behind, until the next one is created.
-- In a logical replica even a local transfer is held, since what it would write arrives from the original.
CREATE VIEW dbqueue._live_services AS
SELECT s.id, s.name, s.kind, s.queue, s.qtm, s.options, s.is_paused, k.reads_source,
	   c.relname::text COLLATE "default" AS queue_name, c.relowner AS owner,
	   s.qtm IS NOT NULL AND CASE
		   WHEN h.database = 0 OR (SELECT dbqueue._feeding_subscription()) IS NOT NULL THEN true
		   ELSE (k.reaches_outside OR s.options ? 'server')
			   AND h.database IS DISTINCT FROM (SELECT dbqueue._this_database()) END AS is_held
FROM dbqueue._service s
LEFT JOIN dbqueue._home h ON h.service = s.id
JOIN dbqueue._kind k ON k.name = s.kind
JOIN pg_catalog.pg_class c ON c.oid = s.queue AND c.relnamespace = 'dbq'::regnamespace;

-- pg_dump refuses to read views, so its filters spell out which services are live.
SELECT pg_catalog.pg_extension_config_dump('dbqueue._service',
	$$WHERE queue IN (SELECT oid FROM pg_catalog.pg_class WHERE relnamespace = 'dbq'::regnamespace)$$);

CREATE FUNCTION dbqueue._catalog_changed() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_catalog_changed';

CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON dbqueue._qtm
EXECUTE FUNCTION dbqueue._catalog_changed();
CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON dbqueue._service
EXECUTE FUNCTION dbqueue._catalog_changed();
ALTER TABLE dbqueue._qtm ENABLE ALWAYS TRIGGER changed;
ALTER TABLE dbqueue._service ENABLE ALWAYS TRIGGER changed;

-- The QTMs that may run each service: its own, and a worker group's other schedulers.
CREATE VIEW dbqueue._schedulers AS
SELECT id, qtm, 1 AS weight FROM dbqueue._service
UNION ALL
SELECT s.id, o.key, o.value::integer
FROM dbqueue._service s, jsonb_each_text(s.options -> 'schedulers') o WHERE o.key <> s.qtm;

-- The services that no QTM may run, because of stop_qtm.
CREATE VIEW dbqueue._stopped_services AS
SELECT c.id FROM dbqueue._schedulers c JOIN dbqueue._all_qtms q ON q.name = c.qtm
GROUP BY c.id HAVING bool_and(q.is_stopped);

-- The QTMs that should have processes. Order is kept even if two administrators, each unseen by
-- the other, have given "default" a cursor and a second token.
CREATE VIEW dbqueue._needed_qtms AS
SELECT q.name, q.instances, CASE WHEN bool_or(s.reads_source) THEN 1 ELSE q.tokens END AS tokens
FROM dbqueue._all_qtms q
JOIN dbqueue._schedulers c ON c.qtm = q.name
JOIN dbqueue._live_services s ON s.id = c.id
WHERE NOT q.is_stopped
GROUP BY q.name, q.instances, q.tokens
HAVING NOT bool_and(s.is_held);

CREATE FUNCTION dbqueue._upkeep_id(queue regclass) RETURNS uuid
LANGUAGE sql IMMUTABLE
RETURN lpad(to_hex(queue::oid::bigint), 32, '0')::uuid;

-- What each QTM runs: its services, and the upkeep of each source queue that they read.
CREATE VIEW dbqueue._qtm_work AS
SELECT c.qtm, id,
	   CASE WHEN options ? 'server' THEN 'remote transfer'
			WHEN options ? 'certified' THEN 'certified publisher'
			ELSE kind END AS kind,
	   name, queue, options, is_paused
FROM dbqueue._live_services JOIN dbqueue._schedulers c USING (id) WHERE NOT is_held
UNION ALL
SELECT min(qtm), dbqueue._upkeep_id(queue), 'upkeep', queue_name, queue,
	   jsonb_build_object('is_held', bool_or(is_held)), false
FROM dbqueue._live_services WHERE reads_source GROUP BY queue, queue_name;
