CREATE FUNCTION dbqueue.purge(queue text) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	queue_name text := dbqueue._local_name('queue', queue);
	target regclass := to_regclass(format('dbq.%I', queue_name));
	removed bigint;
BEGIN
	IF dbqueue._queue_options(target) IS NULL THEN
		target := dbqueue._hold_queue(queue_name, 'refer');
	END IF;
	IF NOT (has_table_privilege(target::oid, 'SELECT') AND has_table_privilege(target::oid, 'DELETE')) THEN
		RAISE insufficient_privilege USING
			MESSAGE = format('permission denied for queue "%s"', queue_name),
			HINT = format('Its owner can grant SELECT, DELETE on the queue''s table to role "%s".',
						  current_user);
	END IF;

	-- A lease removes a row and writes another, which a DELETE that ran beside it would miss.
	EXECUTE format('LOCK TABLE ONLY dbq.%I IN SHARE ROW EXCLUSIVE MODE', queue_name);
	target := dbqueue._hold_queue(queue_name, 'refer');
	IF row_security_active(target::oid) THEN
		RAISE insufficient_privilege USING
			MESSAGE = format('queue "%s" has row-level security that applies to role "%s"',
							 queue_name, current_user),
			HINT = 'Disable row-level security on the queue''s table.';
	END IF;

	PERFORM dbqueue._flush_queue(target);
	EXECUTE format('DELETE FROM ONLY %s', target);
	GET DIAGNOSTICS removed = ROW_COUNT;
	PERFORM dbqueue._queue_changed(target);
	RETURN removed;
END
$$;
COMMENT ON FUNCTION dbqueue.purge IS 'remove every message of a queue; returns how many';
