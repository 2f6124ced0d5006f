-- Pollers. The table is stored by name, and looked up by whoever polls.

INSERT INTO dbqueue._service_kind
VALUES ('poller', false, true,
		'{source_table,strategy,status_column,unread_value,read_value,order_by,polling_interval,'
		'max_transaction_size,max_raise_size,rows_per_interval,subject,message_type}');

CREATE FUNCTION dbqueue.poll(poller text) RETURNS integer
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_poll';
COMMENT ON FUNCTION dbqueue.poll IS
	'do one transaction''s worth of a poller''s work, with the caller''s rights; returns the rows taken';

CREATE FUNCTION dbqueue._try_poller(name text) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_try_poller';

-- Replaces an interval option by NAME_ms, which reads the same in every session.
CREATE FUNCTION dbqueue._with_milliseconds(service dbqueue._service, option text, may_be_null boolean)
RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	milliseconds numeric;
BEGIN
	IF NOT service.options ? option AND (may_be_null OR service.options ? (option || '_ms')) THEN
		RETURN service.options;
	END IF;
	BEGIN
		milliseconds := extract(epoch FROM (service.options ->> option)::interval) * 1000;
	EXCEPTION WHEN data_exception THEN
		milliseconds := 0;
	END;
	IF NOT coalesce(milliseconds BETWEEN 1 AND 7 * 86400000, may_be_null) THEN
		PERFORM dbqueue._refuse_option(service, option, 'Give an interval from 1 ms to 7 days.');
	END IF;
	RETURN (service.options - option) || jsonb_build_object(option || '_ms', round(milliseconds));
END
$$;

CREATE FUNCTION dbqueue._checked_row_count(service dbqueue._service, option text, most integer)
RETURNS integer
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	given text := service.options ->> option;
BEGIN
	IF given ~ '^0*[1-9][0-9]*$' IS NOT TRUE THEN
		PERFORM dbqueue._refuse_option(service, option, format('Give an integer from 1 to %s.', most));
	ELSIF length(given) > 10 OR left(given, 10)::bigint > most THEN
		RAISE program_limit_exceeded USING
			MESSAGE = format('%s of poller "%s" is too large', option, service.name),
			HINT = format('Give at most %s.', most);
	END IF;
	RETURN given::integer;
END
$$;

-- Each key is a column's name, which may be followed by ASC or DESC. It is stored with one of them.
CREATE FUNCTION dbqueue._checked_order(service dbqueue._service, source_table regclass) RETURNS text[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	given text[];
	key text;
	parts text[];
	stored text[] := ARRAY[]::text[];
BEGIN
	IF jsonb_typeof(service.options -> 'order_by') = 'array' THEN
		given := dbqueue._texts(service.options -> 'order_by');
	ELSE
		given := (service.options ->> 'order_by')::text[];
	END IF;
	IF cardinality(given) > 32 THEN
		RAISE program_limit_exceeded USING
			MESSAGE = format('order_by of poller "%s" is too long', service.name),
			HINT = 'Name at most 32 columns.';
	END IF;

	FOREACH key IN ARRAY coalesce(given, '{}') LOOP
		parts := coalesce(regexp_match(key, '^(.+) (asc|desc)$', 'i'), ARRAY[key, 'asc']);
		PERFORM dbqueue._require_column('poller', service.name, source_table, parts[1]);
		stored := stored || (parts[1] || ' ' || lower(parts[2] COLLATE "C"));
	END LOOP;
	RETURN stored;
END
$$;

CREATE FUNCTION dbqueue._check_poller_strategy(service dbqueue._service, source_table regclass)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	strategy text := service.options ->> 'strategy';
	status_column text := service.options ->> 'status_column';
	unread_value text := service.options ->> 'unread_value';
	read_value text := service.options ->> 'read_value';
BEGIN
	IF strategy IN ('logical_delete', 'delete') IS NOT TRUE THEN
		PERFORM dbqueue._refuse_option(service, 'strategy', 'The strategy is "logical_delete" or "delete".');
	ELSIF status_column IS NULL AND (strategy = 'logical_delete' OR unread_value IS NOT NULL) THEN
		PERFORM dbqueue._refuse_option(service, 'status_column',
			'Name the column that tells unread rows from read ones.');
	ELSIF strategy = 'logical_delete' AND (read_value IS NULL OR read_value = unread_value) THEN
		PERFORM dbqueue._refuse_option(service, 'read_value', 'Give a value other than the unread_value.');
	ELSIF status_column IS NOT NULL THEN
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

CREATE FUNCTION dbqueue._checked_poller_type(service dbqueue._service, raise_size integer) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	accepted text[] := dbqueue._texts(dbqueue._queue_options(service.queue) -> 'message_types');
	chosen text := coalesce(service.options ->> 'message_type',
							CASE WHEN cardinality(accepted) = 1 THEN accepted[1] END);
BEGIN
	IF chosen IS NOT NULL THEN
		chosen := dbqueue._local_name('message type', chosen);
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

CREATE FUNCTION dbqueue._check_poller(caller regrole, service dbqueue._service) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	source_table regclass := (service.options ->> 'source_table')::regclass;
	raise_size integer := dbqueue._checked_row_count(service, 'max_raise_size', 100000);
BEGIN
	PERFORM dbqueue._require_queue_owner(caller, service.queue);
	PERFORM dbqueue._check_source_table('poller', service.name, source_table);
	PERFORM dbqueue._check_poller_strategy(service, source_table);
	PERFORM dbqueue._check_poller_rights(service, source_table);
	service.options := dbqueue._with_milliseconds(service, 'polling_interval', false);

	RETURN jsonb_strip_nulls(jsonb_build_object(
		'source_table', source_table::text,
		'strategy', service.options ->> 'strategy',
		'status_column', service.options ->> 'status_column',
		'unread_value', service.options ->> 'unread_value',
		'read_value', service.options ->> 'read_value',
		'order_by', dbqueue._checked_order(service, source_table),
		'polling_interval_ms', service.options -> 'polling_interval_ms',
		'max_transaction_size', dbqueue._checked_row_count(service, 'max_transaction_size', 100000),
		'max_raise_size', raise_size,
		'rows_per_interval', CASE WHEN service.options ->> 'rows_per_interval' IS NOT NULL
			THEN dbqueue._checked_row_count(service, 'rows_per_interval', 2147483647) END,
		'subject', service.options ->> 'subject',
		'message_type', dbqueue._checked_poller_type(service, raise_size)));
END
$$;
