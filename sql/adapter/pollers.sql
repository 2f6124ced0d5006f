-- Pollers. The table is stored by name, and looked up by whoever polls.

CREATE FUNCTION dbqueue.poll(poller text) RETURNS integer
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_poll';
COMMENT ON FUNCTION dbqueue.poll IS
	'do one transaction''s worth of a poller''s work, with the caller''s rights; returns the rows taken';

CREATE FUNCTION dbqueue._try_poller(name text) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_try_poller';

-- The table is NULL if it is at another site.
CREATE FUNCTION dbqueue._check_poller_strategy(service dbqueue._service, source_table regclass)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	strategy text := service.options ->> 'strategy';
	status_column text := service.options ->> 'status_column';
	unread_value text := service.options ->> 'unread_value';
	read_value text := service.options ->> 'read_value';
BEGIN
	IF status_column IS NULL AND (strategy = 'logical_delete' OR unread_value IS NOT NULL) THEN
		PERFORM dbqueue._refuse_option(service, 'status_column',
			'Name the column that tells unread rows from read ones.');
	ELSIF strategy = 'logical_delete' AND (read_value IS NULL OR read_value = unread_value) THEN
		PERFORM dbqueue._refuse_option(service, 'read_value', 'Give a value other than the unread_value.');
	ELSIF status_column IS NOT NULL AND source_table IS NOT NULL THEN
		PERFORM dbqueue._require_column('poller', service.name, source_table, status_column);
	END IF;
END
$$;

-- Locking a row takes UPDATE on some column.
CREATE FUNCTION dbqueue._check_poller_rights(service dbqueue._service, source_table regclass)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	owner oid := (SELECT c.relowner FROM pg_class c WHERE c.oid = service.queue);
	deletes boolean := service.options ->> 'strategy' = 'delete';
	may_mark boolean := CASE
		WHEN deletes THEN has_table_privilege(owner, source_table::oid, 'DELETE')
			AND has_any_column_privilege(owner, source_table::oid, 'UPDATE')
		ELSE has_column_privilege(owner, source_table::oid, service.options ->> 'status_column', 'UPDATE') END;
BEGIN
	IF NOT (may_mark AND has_table_privilege(owner, source_table::oid, 'SELECT')) THEN
		RAISE insufficient_privilege USING
			MESSAGE = format('permission denied for table %s of poller "%s"', source_table, service.name),
			DETAIL = 'A poller runs with the rights of its queue''s owner.',
			HINT = format('The table''s owner can run: GRANT SELECT, UPDATE%s ON %s TO %s',
						  CASE WHEN deletes THEN ', DELETE' END, source_table, owner::regrole);
	END IF;
END
$$;

-- The type of the messages that a poller or a cron puts into its queue.
CREATE FUNCTION dbqueue._chosen_type(service dbqueue._service, queue_options jsonb, raise_size integer) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	accepted text[] := dbqueue._texts(queue_options -> 'message_types');
	chosen text := coalesce(service.options ->> 'message_type',
							CASE WHEN cardinality(accepted) = 1 THEN accepted[1] END);
BEGIN
	IF chosen IS NOT NULL THEN
		PERFORM dbqueue._hold_message_type(chosen, 'refer');
	END IF;
	IF chosen = ANY (accepted) IS NOT TRUE THEN
		PERFORM dbqueue._refuse_option(service, 'message_type',
			format('Name one that the queue takes: %s.', array_to_string(accepted, ', ')));
	ELSIF raise_size > 1 AND chosen <> 'json' THEN
		PERFORM dbqueue._refuse_option(service, 'max_raise_size',
			'Above 1 a body is an array, which takes the message type "json".');
	END IF;
	RETURN chosen;
END
$$;

CREATE FUNCTION dbqueue._checked_poller_type(service dbqueue._service, raise_size integer) RETURNS text
LANGUAGE sql
RETURN dbqueue._chosen_type(service, dbqueue._queue_options((service).queue), raise_size);

CREATE FUNCTION dbqueue._check_poller(caller regrole, service dbqueue._service) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	source_table regclass := (service.options ->> 'source_table')::regclass;
BEGIN
	PERFORM dbqueue._require_queue_owner(caller, service.queue);
	PERFORM dbqueue._check_source_table('poller', service.name, source_table);
	PERFORM dbqueue._check_poller_strategy(service, source_table);
	PERFORM dbqueue._check_poller_rights(service, source_table);
	PERFORM dbqueue._require_column('poller', service.name, source_table, regexp_replace(key, ' (asc|desc)$', ''))
	FROM jsonb_array_elements_text(service.options -> 'order_by') key;
	RETURN jsonb_build_object(
		'message_type', dbqueue._checked_poller_type(service, (service.options ->> 'max_raise_size')::integer));
END
$$;
