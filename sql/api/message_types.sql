-- Changing and dropping a message type, together with the queues and plans that take it.

CREATE FUNCTION dbqueue._parse_added_column(message_type text, definition text,
											OUT name text, OUT type text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	is_required boolean;
	column_count bigint;
BEGIN
	SELECT c.name, c.type, c.is_required, count(*) OVER ()
	INTO name, type, is_required, column_count
	FROM dbqueue._parse_columns(definition) c LIMIT 1;

	IF column_count <> 1 THEN
		RAISE invalid_parameter_value USING
			MESSAGE = format('cannot add several columns to message type "%s" at once', message_type),
			HINT = 'Call dbqueue.add_message_column() for each of them.';
	ELSIF is_required THEN
		RAISE invalid_parameter_value USING
			MESSAGE = format('cannot add NOT NULL column "%s" to message type "%s"', name, message_type),
			DETAIL = 'Messages that were sent before have no value for it.',
			HINT = 'Leave out NOT NULL.';
	END IF;
END
$$;

-- Elevated, or anyone who made a visible queue of the type could keep its owner from changing it.
CREATE FUNCTION dbqueue._do_add_message_column(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	type_name text := dbqueue._own_message_type(caller, request ->> 'name');
	composite regclass := dbqueue._hold_message_type(type_name, 'alter');
	added record := dbqueue._parse_added_column(type_name, request ->> 'definition');
	fields text[] := ARRAY(SELECT f.name FROM dbqueue._message_fields(type_name) f);
	present_type text;
	queues regclass[];
	queue regclass;
BEGIN
	PERFORM dbqueue._require_creator(caller, 'column', added.name);
	IF added.name = ANY (fields) THEN
		IF request -> 'if_not_exists' = 'true' THEN
			SELECT concat(format_type(f.type, f.typmod), CASE WHEN f.is_required THEN ' not null' END) INTO present_type
			FROM dbqueue._message_fields(type_name) f WHERE f.name = added.name;
			IF present_type <> added.type THEN
				RAISE WARNING 'column "%" already exists, and differs from this call', added.name USING
					DETAIL = format('Its type is %s, not %s.', present_type, added.type),
					HINT = 'A column''s type cannot change. Add a column of another name.';
			END IF;
			RETURN NULL;
		END IF;
		RAISE duplicate_object USING
			MESSAGE = format('message type "%s" already has a column "%s"', type_name, added.name),
			HINT = 'Choose another name, or pass if_not_exists => true.';
	ELSIF cardinality(fields) >= 90 THEN
		RAISE program_limit_exceeded USING
			MESSAGE = format('message type "%s" already has 90 columns', type_name),
			HINT = 'Make a new type, with some of them grouped in a jsonb column.';
	END IF;

	-- Queues before the type: that is the order in which their users lock them.
	queues := ARRAY(
		SELECT dbqueue._hold_queue(q.name, 'rebuild', missing_ok => true)
		FROM dbqueue._queues() q
		WHERE q.options ->> 'layout' = 'visible' AND q.options -> 'message_types' ? type_name
		ORDER BY q.queue);
	queues := array_remove(queues, NULL);

	-- The old functions and their grants are read with the caller's snapshot.
	IF cardinality(fields) <> (SELECT count(*) FROM pg_attribute a
							   WHERE a.attrelid = composite AND NOT a.attisdropped)
		OR cardinality(queues) <> (SELECT count(*) FROM pg_class c WHERE c.oid = ANY (queues::oid[]))
	THEN
		RAISE serialization_failure USING
			MESSAGE = format('message type "%s" or its queues changed after this transaction began',
							 type_name),
			HINT = 'Retry the transaction.';
	END IF;

	-- The tables first, since a type may not have a column that its visible queues lack.
	FOREACH queue IN ARRAY queues LOOP
		IF EXISTS (SELECT FROM pg_attribute a WHERE a.attrelid = queue AND a.attname = added.name) THEN
			RAISE duplicate_column USING
				MESSAGE = format('queue "%s" has a column "%s" of its own', dbqueue._name_of(queue), added.name),
				HINT = 'Choose another name, or rename that column.';
		END IF;
		EXECUTE format('ALTER TABLE %s ADD COLUMN %I %s', queue, added.name, added.type);
	END LOOP;
	EXECUTE format('ALTER TYPE %s ADD ATTRIBUTE %I %s', composite, added.name, added.type);
	PERFORM dbqueue._replace_enq_function(q) FROM unnest(queues) q;
	PERFORM dbqueue._record('message_type ' || type_name, 'change', format('new column %I %s', added.name, added.type));
	RETURN dbqueue._do_outdate_type_plans(caller, jsonb_build_object('name', type_name));
END
$$;

CREATE FUNCTION dbqueue.add_message_column(message_type text, definition text,
										   if_not_exists boolean DEFAULT false)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	type_name text := dbqueue._local_name('message type', message_type);
BEGIN
	-- As the caller, so that only the owner waits for the lock.
	PERFORM dbqueue._hold_message_type(type_name, 'alter');
	PERFORM dbqueue._elevate('add_message_column', jsonb_build_object(
		'name', type_name, 'definition', definition, 'if_not_exists', if_not_exists));
END
$$;
COMMENT ON FUNCTION dbqueue.add_message_column IS
	'add a nullable column to a message type and to its visible queues';

-- Gives a message type these columns, which must begin with those that it has.
CREATE FUNCTION dbqueue._extend_message_type(name text, columns text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	wanted text[] := dbqueue._column_definitions(columns);
	present text[];
BEGIN
	PERFORM dbqueue._hold_message_type(name, 'alter');
	present := dbqueue._column_definitions((SELECT t.columns FROM dbqueue.message_types t
											WHERE t.name = _extend_message_type.name));
	IF wanted[:cardinality(present)] <> present THEN
		RAISE wrong_object_type USING MESSAGE = format('the columns of message type "%s" cannot change', name),
			DETAIL = format('They are: %s.', array_to_string(present, ', ')),
			HINT = 'Give those columns first, and then any nullable ones that are to be added.';
	END IF;
	PERFORM dbqueue.add_message_column(name, added) FROM unnest(wanted[cardinality(present) + 1:]) added;
END
$$;

CREATE FUNCTION dbqueue.drop_message_type(name text, if_exists boolean DEFAULT false,
										  force boolean DEFAULT false)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET client_min_messages = warning AS $$
DECLARE
	type_name text := dbqueue._local_name('message type', name);
	composite regclass := dbqueue._hold_message_type(type_name, 'alter', if_exists);
	user_name text;
	other_types jsonb;
BEGIN
	IF composite IS NULL THEN
		RETURN;
	END IF;

	PERFORM dbqueue._elevate('release_type_plans', jsonb_build_object('name', type_name, 'force', force));
	FOR user_name IN
		SELECT q.name FROM dbqueue._queues() q WHERE q.options -> 'message_types' ? type_name
		ORDER BY q.name COLLATE "C"
	LOOP
		IF force IS NOT TRUE THEN
			RAISE dependent_objects_still_exist USING
				MESSAGE = format('message type "%s" is used by queue "%s"', type_name, user_name),
				HINT = 'Drop the queue or change its message_types, or pass force => true.';
		END IF;
		other_types := (dbqueue._queue_options(dbqueue._hold_queue(user_name, 'rebuild'))
						-> 'message_types') - type_name;
		IF other_types = '[]' THEN
			PERFORM dbqueue._require_execute(quote_ident(current_user)::regrole, 'drop_queue');
			PERFORM dbqueue._drop_queue(user_name, if_exists => false, force => true);
		ELSE
			PERFORM dbqueue._witness('change', jsonb_build_object(
				'kind', 'queue', 'name', user_name, 'options', jsonb_build_object('message_types', other_types)));
		END IF;
	END LOOP;

	EXECUTE format('DROP TYPE IF EXISTS %s, dbq_type.%I %s', composite, type_name || '$required',
				   CASE WHEN force THEN 'CASCADE' END);
END
$$;
COMMENT ON FUNCTION dbqueue.drop_message_type IS
	'drop a message type; with force, also the queues that have no other type';
