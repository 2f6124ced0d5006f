-- Health rows for captures.

CREATE VIEW dbqueue._capture_problems AS
SELECT 'capture ' || c.name AS entity, p.severity, p.problem, p.remedy
FROM dbqueue.captures c
LEFT JOIN dbqueue._queue_tables() q ON q.name = c.queue
CROSS JOIN LATERAL (
	SELECT 'error', format('queue "%s" does not exist, so writes to %s fail', c.queue, c.source_table),
		   'If it was renamed, give the new name to dbqueue.set_option(). Otherwise create it, or drop the capture.'
	WHERE q.queue IS NULL
	UNION ALL
	SELECT 'error', format('%s may not enqueue to "%s", so writes to %s fail', c.owner, c.queue, c.source_table),
		   format('GRANT INSERT ON %s TO %s', q.queue, c.owner)
	WHERE NOT has_table_privilege(c.owner::oid, q.queue::oid, 'INSERT')
	UNION ALL
	SELECT 'warning', 'its trigger is disabled',
		   format('ALTER TABLE %s ENABLE TRIGGER %I', c.source_table, c.trigger_name)
	WHERE NOT c.enabled
	UNION ALL
	SELECT 'warning', format('its trigger is disabled on partition %s', t.tgrelid::regclass),
		   format('ALTER TABLE %s ENABLE TRIGGER %I', t.tgrelid::regclass, t.tgname)
	FROM dbqueue._descendants(c.source_table) d
	JOIN pg_catalog.pg_trigger t ON t.tgrelid = d AND t.tgname = c.trigger_name AND t.tgparentid <> 0
	WHERE c.enabled AND t.tgenabled NOT IN ('O', 'A')
	UNION ALL
	SELECT 'warning', format('%s inherits from %s, and its changes are not captured', d, c.source_table),
		   format('Give %s a capture of its own.', d)
	FROM dbqueue._descendants(c.source_table) d JOIN pg_catalog.pg_class child ON child.oid = d
	WHERE NOT child.relispartition AND child.relpersistence <> 't' AND NOT EXISTS (
		SELECT FROM dbqueue.captures own WHERE own.source_table = d)
	UNION ALL
	SELECT 'warning', format('%s no longer has column "%s"', c.source_table, listed),
		   'Change the capture''s columns with dbqueue.set_option().'
	FROM unnest(c.columns) listed
	WHERE NOT EXISTS (SELECT FROM pg_catalog.pg_attribute a
					  WHERE a.attrelid = c.source_table AND a.attname = listed)
	UNION ALL
	SELECT 'warning', format('%s no longer has key column "%s", so different rows may share a key',
							 c.source_table, listed),
		   'Change the capture''s key_columns with dbqueue.set_option().'
	FROM unnest(c.key_columns) listed
	WHERE NOT EXISTS (SELECT FROM pg_catalog.pg_attribute a
					  WHERE a.attrelid = c.source_table AND a.attname = listed)
) p (severity, problem, remedy);
