-- The create_ functions. Their arguments are released and cannot grow, so newer options are set through
-- dbqueue.define().

CREATE FUNCTION dbqueue.create_message_type(name text, columns text,
											if_not_exists boolean DEFAULT false)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._elevate('create_message_type', jsonb_build_object(
		'name', dbqueue._local_name('message type', name),
		'columns', columns,
		'if_not_exists', if_not_exists));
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
DECLARE
	queue_name text;
	creator regrole := quote_ident(current_user)::regrole;
	options jsonb;
	queue regclass;
BEGIN
	IF NOT implement OR dbqueue._is_planned('queue', name) THEN
		PERFORM dbqueue._elevate('plan_queue', jsonb_build_object(
			'name', name, 'message_types', message_types::text, 'layout', layout, 'role', role,
			'ordering', ordering, 'capacity', capacity, 'max_attempts', max_attempts,
			'dead_letter', dead_letter, 'if_not_exists', if_not_exists));
		RETURN;
	END IF;

	queue_name := dbqueue._local_name('queue', name);
	PERFORM dbqueue._require_creator(creator, 'queue', queue_name);
	options := jsonb_build_object(
		'message_types', dbqueue._hold_message_types(queue_name, message_types),
		'layout', layout, 'role', role, 'ordering', ordering,
		'capacity', capacity, 'max_attempts', max_attempts,
		'dead_letter', dbqueue._parse_queue_option(queue_name, 'dead_letter', dead_letter));
	PERFORM dbqueue._check_queue_options(queue_name, options);
	IF layout = 'visible' THEN
		SELECT options || jsonb_build_object('leading_fields', count(*)) INTO options
		FROM dbqueue._message_fields(options -> 'message_types' ->> 0);
	END IF;

	-- Trying it, rather than looking first, also catches another session that creates the same name.
	BEGIN
		queue := dbqueue._create_queue_table(queue_name, options);
	EXCEPTION WHEN duplicate_table OR duplicate_object OR unique_violation THEN
		PERFORM dbqueue._report_duplicate('queue', queue_name, if_not_exists);
		PERFORM dbqueue._hold_queue(queue_name, 'refer');
		RETURN;
	END;

	IF dead_letter IS NOT NULL THEN
		PERFORM dbqueue._check_dead_letter(queue_name, creator, options ->> 'dead_letter');
	END IF;
	PERFORM dbqueue._equip_queue(queue, options);
	IF layout = 'visible' THEN
		PERFORM dbqueue._create_queue_functions(queue);
	END IF;
END
$$;
COMMENT ON FUNCTION dbqueue.create_queue IS 'create a queue, as a table in schema dbq';

CREATE FUNCTION dbqueue.create_qtm(name text, instances integer DEFAULT 1, tokens integer DEFAULT 1,
								   if_not_exists boolean DEFAULT false) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._elevate(CASE WHEN dbqueue._is_planned('qtm', name) THEN 'plan_qtm' ELSE 'create_qtm' END,
		jsonb_build_object('name', name, 'instances', instances, 'tokens', tokens, 'if_not_exists', if_not_exists));
END
$$;
COMMENT ON FUNCTION dbqueue.create_qtm IS 'define a QTM, a background worker that runs services';

CREATE FUNCTION dbqueue.create_transfer(
	name text, source text, target text, qtm text DEFAULT 'default', retention interval DEFAULT '0',
	subject text DEFAULT NULL, message_types text[] DEFAULT NULL, starts_at timestamptz DEFAULT NULL,
	every interval DEFAULT NULL, duration interval DEFAULT NULL, time_zone text DEFAULT NULL,
	if_not_exists boolean DEFAULT false) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	is_planned boolean := dbqueue._is_planned('queue', source)
		OR (dbqueue._place_of(dbqueue._full_address('queue', target)) = dbqueue._here()
			AND dbqueue._is_planned('queue', target));
BEGIN
	PERFORM dbqueue._elevate(CASE WHEN is_planned THEN 'plan_transfer' ELSE 'create_service' END, jsonb_build_object(
		'kind', 'transfer', 'name', name, 'queue', source, 'qtm', qtm, 'if_not_exists', if_not_exists,
		'options', jsonb_build_object(
			'target', target, 'retention', retention, 'subject', subject, 'message_types', message_types,
			'starts_at', starts_at, 'every', every, 'duration', duration, 'time_zone', time_zone)));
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
	PERFORM dbqueue._elevate('create_service', jsonb_build_object(
		'kind', 'publisher', 'name', name, 'queue', queue, 'qtm', qtm, 'if_not_exists', if_not_exists,
		'options', jsonb_build_object(
			'url', url, 'certified', certified, 'retention', retention, 'subject', subject,
			'message_types', message_types, 'time_limit', time_limit)));
END
$$;
COMMENT ON FUNCTION dbqueue.create_publisher IS 'publish each message of a source queue on an nng socket';

CREATE FUNCTION dbqueue.create_worker_group(
	name text, queue text, url text, complete_time interval DEFAULT '30 s', qtm text DEFAULT 'default',
	if_not_exists boolean DEFAULT false) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	RETURN dbqueue._elevate('create_worker_group', jsonb_build_object(
		'name', name, 'queue', queue, 'qtm', qtm, 'if_not_exists', if_not_exists,
		'options', jsonb_build_object('url', url, 'complete_time', complete_time))) #>> '{}';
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
	PERFORM dbqueue._elevate('create_service', jsonb_build_object(
		'kind', 'poller', 'name', name, 'queue', queue, 'qtm', qtm, 'if_not_exists', if_not_exists,
		'options', jsonb_build_object(
			'source_table', source_table::text, 'strategy', strategy, 'status_column', status_column,
			'unread_value', unread_value, 'read_value', read_value, 'order_by', order_by,
			'polling_interval', polling_interval, 'max_transaction_size', max_transaction_size,
			'max_raise_size', max_raise_size, 'rows_per_interval', rows_per_interval,
			'subject', subject, 'message_type', message_type)));
	PERFORM dbqueue._try_poller(name);
END
$$;
COMMENT ON FUNCTION dbqueue.create_poller IS 'enqueue the unread rows of a table, each exactly once';

CREATE FUNCTION dbqueue.create_handler(name text, queue text, function text, qtm text DEFAULT 'default',
									   timeout interval DEFAULT '10 min',
									   if_not_exists boolean DEFAULT false) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
	SELECT dbqueue._elevate('create_service', jsonb_build_object(
		'kind', 'handler', 'name', name, 'queue', queue, 'qtm', qtm, 'if_not_exists', if_not_exists,
		'options', jsonb_build_object('function', dbqueue._qualified_function(function), 'timeout', timeout)));
	SELECT ''::void;
END;
COMMENT ON FUNCTION dbqueue.create_handler IS
	'call a function for each message of a target queue, in the transaction that dequeues it';

CREATE FUNCTION dbqueue.create_capture(name text, source_table regclass, queue text,
									   operations text[] DEFAULT '{insert,update,delete}',
									   columns text[] DEFAULT NULL, if_not_exists boolean DEFAULT false)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	capture_name text := dbqueue._local_name('capture', name);
BEGIN
	PERFORM dbqueue._check_source_table('capture', capture_name, source_table);
	PERFORM dbqueue._elevate('hold_capture_name',
							 jsonb_build_object('name', capture_name, 'table', source_table::oid));
	IF EXISTS (SELECT FROM dbqueue.captures c WHERE c.name = capture_name) THEN
		PERFORM dbqueue._report_duplicate('capture', capture_name, if_not_exists);
		RETURN;
	END IF;

	-- Triggers fire in the order of their names, and another may change the same row again.
	PERFORM dbqueue._store_capture(capture_name, source_table, dbqueue._local_name('queue', queue),
								   operations, columns, '_dbq_capture_' || capture_name);
END
$$;
COMMENT ON FUNCTION dbqueue.create_capture IS
	'enqueue each changed row of a table, in the transaction that changes it';

CREATE FUNCTION dbqueue.create_token_group(name text, tokens integer DEFAULT 1,
										   if_not_exists boolean DEFAULT false)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	group_name text := dbqueue._local_name('token group', name);
BEGIN
	PERFORM dbqueue._require_creator(quote_ident(current_user)::regrole, 'token group', group_name);
	PERFORM dbqueue._check_tokens(group_name, tokens);
	BEGIN
		EXECUTE format('CREATE SEQUENCE dbq.%I START WITH %s', group_name || '$tokens', tokens);
	EXCEPTION WHEN duplicate_table OR unique_violation THEN
		PERFORM dbqueue._report_duplicate('token group', group_name, if_not_exists);
	END;
END
$$;
COMMENT ON FUNCTION dbqueue.create_token_group IS
	'create a group of which at most this many connections are primary at once';

CREATE FUNCTION dbqueue.create_domain(name text, data_source text, server text DEFAULT NULL,
									  if_not_exists boolean DEFAULT false)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._elevate('join_domain', jsonb_build_object(
		'domain', name, 'data_source', data_source, 'server', server, 'if_not_exists', if_not_exists));
END
$$;
COMMENT ON FUNCTION dbqueue.create_domain IS 'make this database the catalog of a new domain';

CREATE FUNCTION dbqueue.create_data_source(name text, server text DEFAULT NULL,
										   if_not_exists boolean DEFAULT false)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._elevate('create_data_source', jsonb_build_object(
		'name', name, 'server', server, 'if_not_exists', if_not_exists));
END
$$;
COMMENT ON FUNCTION dbqueue.create_data_source IS
	'name a database that a foreign server leads to; domain:name is one of another domain';
