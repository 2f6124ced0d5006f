-- Which message stands for each unique key. src/queue/job/unique_key.h explains the columns, and alone writes them.
CREATE TABLE dbqueue._unique_key (
	queue regclass,
	key_hash uuid,
	version bigint,
	msg_id bigint NOT NULL,
	msg_time timestamptz NOT NULL,
	lowest_number bigint NOT NULL,
	first_call timestamptz NOT NULL,
	window_end timestamptz NOT NULL,
	check_at timestamptz NOT NULL,
	CONSTRAINT _unique_key_pkey PRIMARY KEY (queue, key_hash, version)
) WITH (autovacuum_vacuum_threshold = 1000, autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_cost_delay = 0,
		vacuum_index_cleanup = on, vacuum_truncate = false);
CREATE INDEX _unique_key_by_time ON dbqueue._unique_key (queue, check_at);

SELECT pg_catalog.pg_extension_config_dump('dbqueue._unique_key',
	$$WHERE queue IN (SELECT oid FROM pg_catalog.pg_class WHERE relnamespace = 'dbq'::regnamespace)$$);

-- For the event trigger, when queues have been dropped.
CREATE FUNCTION dbqueue._forget_unique_keys() RETURNS void
LANGUAGE sql
BEGIN ATOMIC
	DELETE FROM dbqueue._unique_key k
	WHERE k.queue = ANY (ARRAY(SELECT d.objid::regclass FROM pg_event_trigger_dropped_objects() d
							   WHERE d.object_type = 'table' AND d.schema_name = 'dbq'));
END;
