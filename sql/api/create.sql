-- The create_ functions. Their arguments are released and cannot grow, so newer options are set through
-- dbqueue.define().

-- Returns what _create does. A call that finds its entity warns of each argument that differs.
CREATE FUNCTION dbqueue._create_once(kind text, name text, if_not_exists boolean, options jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	result jsonb;
	present record;
	detail text;
BEGIN
	IF options ? 'source_table' AND dbqueue._attachment_address(kind, name, options) IS NOT NULL THEN
		RAISE undefined_object USING MESSAGE = format('%s "%s" would not be in this database, but its table is', kind, name),
			HINT = 'To name a table of a site, call dbqueue.define().';
	END IF;
	name := dbqueue._name_by_queue(kind, name, options);
	result := dbqueue._create(kind, name, options, if_not_exists);
	IF result IS NOT NULL THEN
		RETURN result;
	END IF;

	present := dbqueue._present(kind, name);
	detail := dbqueue._explain_differences(kind, present.options,
										   dbqueue._differences(kind, name, present.options, options, present.place));
	IF detail IS NOT NULL THEN
		RAISE WARNING '% "%" already exists, and differs from this call', dbqueue._noun(kind), name USING
			DETAIL = detail, HINT = 'It has not been changed. Call dbqueue.define() to change it.';
	ELSIF present.options IS NULL AND dbqueue._family(kind) = 'service' THEN
		RAISE WARNING 'service "%" already exists, and differs from this call', name USING
			DETAIL = 'It is of another kind, or at another data source.', HINT = 'See dbqueue.services.';
	END IF;
	RETURN NULL;
END
$$;

CREATE FUNCTION dbqueue.create_message_type(name text, columns text,
											if_not_exists boolean DEFAULT false)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._create_once('message_type', name, if_not_exists, jsonb_build_object('columns', columns));
END
$$;
COMMENT ON FUNCTION dbqueue.create_message_type IS
	'define a message type from columns such as ''name text not null, price numeric(8,2)''';

CREATE FUNCTION dbqueue.create_queue(name text, message_types text[] DEFAULT '{json}',
									 layout text DEFAULT 'packaged', role text DEFAULT 'target',
									 ordering text DEFAULT 'fifo', capacity bigint DEFAULT NULL,
									 max_attempts integer DEFAULT NULL, dead_letter text DEFAULT NULL,
									 implement boolean DEFAULT true,
									 if_not_exists boolean DEFAULT false)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._create_once('queue', name, if_not_exists, jsonb_build_object(
		'message_types', message_types, 'layout', layout, 'role', role, 'ordering', ordering,
		'capacity', capacity, 'max_attempts', max_attempts, 'dead_letter', dead_letter,
		'implement', implement));
END
$$;
COMMENT ON FUNCTION dbqueue.create_queue IS 'create a queue, as a table in schema dbq';

CREATE FUNCTION dbqueue.create_qtm(name text, instances integer DEFAULT 1, tokens integer DEFAULT 1,
								   if_not_exists boolean DEFAULT false) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._create_once('qtm', name, if_not_exists, jsonb_build_object(
		'instances', instances, 'tokens', tokens));
END
$$;
COMMENT ON FUNCTION dbqueue.create_qtm IS 'create a QTM, whose processes run services';

CREATE FUNCTION dbqueue.create_transfer(
	name text, source text, target text, qtm text DEFAULT 'default', retention interval DEFAULT '0',
	subject text DEFAULT NULL, message_types text[] DEFAULT NULL, starts_at timestamptz DEFAULT NULL,
	every interval DEFAULT NULL, duration interval DEFAULT NULL, time_zone text DEFAULT NULL,
	if_not_exists boolean DEFAULT false) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._create_once('transfer', name, if_not_exists, jsonb_build_object(
		'source', source, 'target', target, 'qtm', qtm, 'retention', retention, 'subject', subject,
		'message_types', message_types, 'starts_at', starts_at, 'every', every, 'duration', duration,
		'time_zone', time_zone));
END
$$;
COMMENT ON FUNCTION dbqueue.create_transfer IS
	'send each message of a source queue to a target, exactly once and in order';

CREATE FUNCTION dbqueue.create_publisher(
	name text, queue text, url text, certified boolean DEFAULT false, qtm text DEFAULT 'default',
	retention interval DEFAULT '0', subject text DEFAULT NULL, message_types text[] DEFAULT NULL,
	time_limit interval DEFAULT NULL, if_not_exists boolean DEFAULT false) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._create_once('publisher', name, if_not_exists, jsonb_build_object(
		'queue', queue, 'url', url, 'certified', certified, 'qtm', qtm, 'retention', retention,
		'subject', subject, 'message_types', message_types, 'time_limit', time_limit));
END
$$;
COMMENT ON FUNCTION dbqueue.create_publisher IS 'publish each message of a source queue on an nng socket';

CREATE FUNCTION dbqueue.create_subscription(
	name text, queue text, start text DEFAULT 'oldest', retention interval DEFAULT '0', subject text DEFAULT NULL,
	message_types text[] DEFAULT NULL, qtm text DEFAULT 'default', if_not_exists boolean DEFAULT false) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._create_once('subscription', name, if_not_exists, jsonb_build_object(
		'queue', queue, 'start', start, 'retention', retention, 'subject', subject, 'message_types', message_types,
		'qtm', qtm));
END
$$;
COMMENT ON FUNCTION dbqueue.create_subscription IS 'give a reader in SQL a cursor of its own in a source queue';

CREATE FUNCTION dbqueue.create_worker_group(
	name text, queue text, url text, complete_time interval DEFAULT '30 s', qtm text DEFAULT 'default',
	if_not_exists boolean DEFAULT false) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	RETURN dbqueue._create_once('worker_group', name, if_not_exists, jsonb_build_object(
		'queue', queue, 'url', url, 'complete_time', complete_time, 'qtm', qtm)) ->> 'secret';
END
$$;
COMMENT ON FUNCTION dbqueue.create_worker_group IS
	'hand each message of a target queue to one of many outside workers, and return their secret';

CREATE FUNCTION dbqueue.create_poller(
	name text, source_table regclass, queue text, strategy text DEFAULT 'logical_delete',
	status_column text DEFAULT NULL, unread_value text DEFAULT NULL, read_value text DEFAULT NULL,
	order_by text[] DEFAULT NULL, polling_interval interval DEFAULT '1 s',
	max_transaction_size integer DEFAULT 100, max_raise_size integer DEFAULT 1,
	rows_per_interval integer DEFAULT NULL, qtm text DEFAULT 'default', subject text DEFAULT NULL,
	message_type text DEFAULT NULL, if_not_exists boolean DEFAULT false) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._create_once('poller', name, if_not_exists, jsonb_build_object(
		'source_table', source_table, 'queue', queue, 'strategy', strategy, 'status_column', status_column,
		'unread_value', unread_value, 'read_value', read_value, 'order_by', order_by,
		'polling_interval', polling_interval, 'max_transaction_size', max_transaction_size,
		'max_raise_size', max_raise_size, 'rows_per_interval', rows_per_interval, 'qtm', qtm,
		'subject', subject, 'message_type', message_type));
END
$$;
COMMENT ON FUNCTION dbqueue.create_poller IS 'enqueue the unread rows of a table, each exactly once';

-- It has no search_path of its own, so that it finds the function by the caller's.
CREATE FUNCTION dbqueue.create_handler(name text, queue text, function text, qtm text DEFAULT 'default',
									   timeout interval DEFAULT '10 min',
									   if_not_exists boolean DEFAULT false) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
	SELECT dbqueue._create_once('handler', name, if_not_exists, jsonb_build_object(
		'queue', queue, 'qtm', qtm, 'timeout', timeout, 'function',
		CASE WHEN dbqueue._attachment_address('handler', name, jsonb_build_object('queue', queue)) IS NULL
			 THEN dbqueue._qualified_function(function) ELSE function END));
	SELECT ''::void;
END;
COMMENT ON FUNCTION dbqueue.create_handler IS
	'call a function for each message of a target queue, in the transaction that dequeues it';

CREATE FUNCTION dbqueue.create_cron(
	name text, queue text, cron text, body jsonb DEFAULT '{}', time_zone text DEFAULT NULL, missed text DEFAULT 'once',
	message_type text DEFAULT NULL, subject text DEFAULT NULL, qtm text DEFAULT 'default',
	if_not_exists boolean DEFAULT false) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._create_once('cron', name, if_not_exists, jsonb_build_object(
		'queue', queue, 'cron', cron, 'body', body::text, 'time_zone', time_zone, 'missed', missed,
		'message_type', message_type, 'subject', subject, 'qtm', qtm));
END
$$;
COMMENT ON FUNCTION dbqueue.create_cron IS 'enqueue a message at each tick of a timetable, exactly once';

CREATE FUNCTION dbqueue.create_capture(name text, source_table regclass, queue text,
									   operations text[] DEFAULT '{insert,update,delete}',
									   columns text[] DEFAULT NULL, if_not_exists boolean DEFAULT false)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._create_once('capture', name, if_not_exists, jsonb_build_object(
		'source_table', source_table, 'queue', queue, 'operations', operations, 'columns', columns));
END
$$;
COMMENT ON FUNCTION dbqueue.create_capture IS
	'enqueue each changed row of a table, in the transaction that changes it';

CREATE FUNCTION dbqueue.create_token_group(name text, tokens integer DEFAULT 1,
										   if_not_exists boolean DEFAULT false)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._create_once('token_group', name, if_not_exists, jsonb_build_object('tokens', tokens));
END
$$;
COMMENT ON FUNCTION dbqueue.create_token_group IS
	'create a group of which at most this many connections hold a token at once';

CREATE FUNCTION dbqueue.create_domain(name text, data_source text, server text DEFAULT NULL,
									  if_not_exists boolean DEFAULT false)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._create_once('domain', name, if_not_exists, jsonb_build_object(
		'data_source', data_source, 'server', server));
END
$$;
COMMENT ON FUNCTION dbqueue.create_domain IS 'make this database the catalog of a new domain';

CREATE FUNCTION dbqueue.create_data_source(name text, server text DEFAULT NULL,
										   if_not_exists boolean DEFAULT false)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._create_once('data_source', name, if_not_exists, jsonb_build_object('server', server));
END
$$;
COMMENT ON FUNCTION dbqueue.create_data_source IS
	'name a database that a foreign server leads to; domain:name is one of another domain';
