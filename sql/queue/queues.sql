-- Creating a queue of this database, and emptying one.

-- Returns whether it has created the queue, and not found it.
CREATE FUNCTION dbqueue._create_queue(name text, given jsonb, if_not_exists boolean) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	creator regrole := quote_ident(current_user)::regrole;
	options jsonb;
	queue regclass;
BEGIN
	PERFORM dbqueue._require_creator(creator, 'queue', name);
	options := dbqueue._checked_queue_options(name, NULL, given);
	IF options ->> 'layout' = 'visible' THEN
		SELECT options || jsonb_build_object('leading_fields', count(*)) INTO options
		FROM dbqueue._message_fields(options -> 'message_types' ->> 0);
	END IF;

	-- Trying it, rather than looking first, also catches another session that creates the same name.
	BEGIN
		queue := dbqueue._create_queue_table(name, options);
	EXCEPTION WHEN duplicate_table OR duplicate_object OR unique_violation THEN
		PERFORM dbqueue._report_duplicate('queue', name, if_not_exists);
		PERFORM dbqueue._hold_queue(name, 'refer');
		RETURN false;
	END;

	IF options ? 'dead_letter' THEN
		PERFORM dbqueue._check_dead_letter(name, creator, options ->> 'dead_letter');
	END IF;
	PERFORM dbqueue._equip_for_limits(queue, '{}', options);
	PERFORM dbqueue._equip_for_history(queue) WHERE options ? 'history';
	PERFORM dbqueue._equip_queue(queue, options);
	IF options ->> 'layout' = 'visible' THEN
		PERFORM dbqueue._create_queue_functions(queue);
	END IF;
	RETURN true;
END
$$;

-- Checks the caller's rights, and keeps writers and services out until the transaction ends.
CREATE FUNCTION dbqueue._hold_for_purge(queue_name text) RETURNS regclass
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	target regclass := to_regclass(format('dbq.%I', queue_name));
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
	RETURN target;
END
$$;

CREATE FUNCTION dbqueue._purge(queue_name text) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	target regclass := dbqueue._hold_for_purge(queue_name);
	removed bigint;
BEGIN
	EXECUTE format('DELETE FROM ONLY %s', target);
	GET DIAGNOSTICS removed = ROW_COUNT;
	PERFORM dbqueue._queue_changed(target);
	RETURN removed;
END
$$;

CREATE FUNCTION dbqueue.purge(queue text) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	RETURN (dbqueue._witness('purge', jsonb_build_object('queue', queue)) -> 'removed')::bigint;
END
$$;
COMMENT ON FUNCTION dbqueue.purge IS 'remove every message of a queue; returns how many';
