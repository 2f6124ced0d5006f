-- The events of objects that a command has dropped or renamed, be it one of dbqueue's or the user's own. The DDL
-- guard calls these, as the extension's owner.

-- Whoever next has a queue of that name must not read the details of this one's events.
CREATE FUNCTION dbqueue._record_drops() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
	gone record;
BEGIN
	FOR gone IN
		SELECT o.kind, o.name FROM pg_event_trigger_dropped_objects() d, LATERAL (
			-- The guard goes only with its queue.
			SELECT 'queue', d.address_names[2]
			WHERE d.object_type = 'trigger' AND d.address_names[1] = 'dbq' AND d.address_names[3] = 'dbqueue_guard'
			UNION ALL
			SELECT 'token_group', left(d.object_name, -length('$tokens'))
			WHERE d.object_type = 'sequence' AND d.schema_name = 'dbq' AND d.object_name LIKE '%$tokens'
			UNION ALL
			SELECT 'message_type', d.object_name
			WHERE d.object_type = 'composite type' AND d.schema_name = 'dbq_type'
		) o (kind, name)
		ORDER BY o.kind DESC, o.name
	LOOP
		UPDATE dbqueue._event e SET queue = '' WHERE gone.kind = 'queue' AND e.queue = gone.name AND e.queue <> '';
		PERFORM dbqueue._record(gone.kind || ' ' || gone.name, 'drop');
	END LOOP;
END
$$;

CREATE FUNCTION dbqueue._record_rename(old_name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	new_name text := (SELECT dbqueue._name_of(d.objid) FROM pg_event_trigger_ddl_commands() d
					  WHERE d.schema_name = 'dbq' AND dbqueue._queue_options(d.objid) IS NOT NULL);
BEGIN
	IF new_name IS NOT NULL THEN
		UPDATE dbqueue._event e SET queue = new_name WHERE e.queue = old_name AND e.queue <> '';
		PERFORM dbqueue._record('queue ' || old_name, 'rename', 'to ' || new_name);
	END IF;
END
$$;
