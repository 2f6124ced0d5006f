-- Making one entity of this database match its definition, through the public functions and with the
-- caller's rights. Each _apply function returns what it did, or NULL if there was nothing to do.

-- NULL unless there is such a server of the wrapper dbqueue. A server's options hold no password.
CREATE FUNCTION dbqueue._server_options(server text) RETURNS jsonb
LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
	SELECT coalesce((SELECT jsonb_object_agg(o.option_name, o.option_value)
					 FROM pg_catalog.pg_options_to_table(s.srvoptions) o), '{}')
	FROM pg_catalog.pg_foreign_server s JOIN pg_catalog.pg_foreign_data_wrapper w ON w.oid = s.srvfdw
	WHERE s.srvname = server AND w.fdwname = 'dbqueue';
END;

-- A server that the site made for itself is left alone: its way to the target may be another.
CREATE FUNCTION dbqueue._apply_server(name text, wanted jsonb, is_known boolean) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	present jsonb := dbqueue._server_options(name);
	changes text;
BEGIN
	IF present IS NULL AND wanted IS NULL THEN
		RAISE undefined_object USING
			MESSAGE = format('server "%s" exists neither here nor at the catalog', name),
			HINT = format('At the catalog, run: CREATE SERVER %I FOREIGN DATA WRAPPER dbqueue '
						  'OPTIONS (host ''...'', port ''...'', dbname ''...'')', name);
	ELSIF present IS NULL AND NOT has_foreign_data_wrapper_privilege('dbqueue', 'USAGE') THEN
		RAISE insufficient_privilege USING MESSAGE = format('permission denied to create server "%s"', name),
			HINT = format('An administrator can run: GRANT USAGE ON FOREIGN DATA WRAPPER dbqueue TO %I',
						  current_user);
	ELSIF present IS NULL THEN
		EXECUTE format('CREATE SERVER %I FOREIGN DATA WRAPPER dbqueue', name);
	ELSIF wanted IS NULL OR present = wanted OR NOT is_known THEN
		RETURN NULL;
	END IF;

	SELECT string_agg(CASE WHEN w.value IS NULL THEN format('DROP %I', key)
						   WHEN p.value IS NULL THEN format('ADD %I %L', key, w.value)
						   ELSE format('SET %I %L', key, w.value) END, ', ')
	INTO changes
	FROM jsonb_each_text(present) p FULL JOIN jsonb_each_text(wanted) w USING (key);
	IF changes IS NOT NULL THEN
		EXECUTE format('ALTER SERVER %I OPTIONS (%s)', name, changes);
	END IF;
	RETURN CASE WHEN present IS NULL THEN 'create' ELSE 'alter' END;
END
$$;

-- Calls define() as the mapped user would after logging in, so that a name with no schema is found by that user's
-- search_path. Whatever this function names once that is set has its schema.
CREATE FUNCTION dbqueue._define_by_own_path(kind text, name text, options jsonb) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	source_table text := options ->> 'source_table';
BEGIN
	SET LOCAL search_path TO DEFAULT;
	IF source_table IS NOT NULL AND pg_catalog.to_regclass(source_table) IS NULL THEN
		RAISE undefined_table USING MESSAGE = pg_catalog.format('table %s of %s "%s" does not exist', source_table, kind, name),
			HINT = 'Create it at the site, or give its name with its schema.';
	END IF;
	RETURN dbqueue.define(kind, name, options);
END
$$;

-- Has define() do the work, and returns the action as dbqueue.implement() names it.
CREATE FUNCTION dbqueue._apply_definition(kind text, name text, definition jsonb) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	present record := dbqueue._present(kind, name);
	options jsonb := dbqueue._options_to_apply(kind, definition);
BEGIN
	-- define() would change that plan, and the catalog would believe that the entity exists.
	IF present.place IS NOT NULL AND present.options IS NOT NULL THEN
		RAISE duplicate_object USING
			MESSAGE = format('the site has its own definition of %s "%s", which it has not implemented',
							 dbqueue._noun(kind), name),
			HINT = 'In that database, call dbqueue.implement() or drop the definition.';
	END IF;
	RETURN CASE CASE WHEN dbqueue._needs_owner(kind) THEN dbqueue._define_by_own_path(kind, name, options)
					 ELSE dbqueue._define(kind, name, options) END
		WHEN 'created' THEN 'create' WHEN 'altered' THEN 'alter' END;
END
$$;

CREATE FUNCTION dbqueue._apply_data_source(name text, server text) RETURNS text
LANGUAGE sql
RETURN dbqueue._apply_definition('data_source', name, jsonb_build_object('server', server));

-- [{name, type, definition}], where the type includes NOT NULL.
CREATE FUNCTION dbqueue._type_columns(message_type text) RETURNS jsonb
LANGUAGE sql SET quote_all_identifiers = off
BEGIN ATOMIC
	SELECT jsonb_agg(jsonb_build_object('name', f.name, 'type', t.type,
										'definition', format('%I %s', f.name, t.type)) ORDER BY f.place)
	FROM dbqueue._message_fields(message_type) f,
		 concat(format_type(f.type, f.typmod), CASE WHEN f.is_required THEN ' not null' END) t (type);
END;

CREATE FUNCTION dbqueue._apply_message_type(name text, columns jsonb) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	difference record;
	action text;
BEGIN
	IF dbqueue._hold_message_type(name, 'refer', missing_ok => true) IS NULL THEN
		PERFORM dbqueue.create_message_type(name, string_agg(c.value ->> 'definition', ', ' ORDER BY c.ordinality))
		FROM jsonb_array_elements(columns) WITH ORDINALITY c;
		RETURN 'create';
	END IF;

	FOR difference IN
		SELECT coalesce(w.value, p.value) ->> 'name' AS column_name, w.value ->> 'definition' AS definition,
			   w.value ->> 'type' AS wanted, p.value ->> 'type' AS present
		FROM jsonb_array_elements(columns) WITH ORDINALITY w
		FULL JOIN jsonb_array_elements(dbqueue._type_columns(name)) p ON p.value ->> 'name' = w.value ->> 'name'
		WHERE w.value IS DISTINCT FROM p.value AND (w.value IS NOT NULL OR p.value ->> 'type' LIKE '% not null')
		ORDER BY w.ordinality
	LOOP
		IF difference.present IS NOT NULL THEN
			RAISE datatype_mismatch USING
				MESSAGE = format('column "%s" of message type "%s" is %s here, but %s at the catalog',
								 difference.column_name, name, difference.present,
								 coalesce(difference.wanted, 'missing')),
				HINT = 'Drop the type at the site, or give the catalog''s type another name.';
		END IF;
		PERFORM dbqueue.add_message_column(name, difference.definition);
		action := 'alter';
	END LOOP;
	RETURN action;
END
$$;

-- define() keeps no lock on a queue that already matches, but it must not go before it has been marked.
CREATE FUNCTION dbqueue._apply_queue(name text, wanted jsonb) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	action text := dbqueue._apply_definition('queue', name, wanted);
BEGIN
	PERFORM dbqueue._hold_queue(name, 'refer');
	RETURN action;
END
$$;

CREATE FUNCTION dbqueue._apply_qtm(name text, wanted jsonb) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	action text := dbqueue._apply_definition('qtm', name, wanted);
	is_stopped boolean := (SELECT q.is_stopped FROM dbqueue._all_qtms q WHERE q.name = _apply_qtm.name);
BEGIN
	IF (wanted -> 'is_paused' <> to_jsonb(is_stopped)) IS NOT TRUE THEN
		RETURN action;
	ELSIF wanted -> 'is_paused' = 'true' THEN
		PERFORM dbqueue.stop_qtm(name);
	ELSE
		PERFORM dbqueue.start_qtm(name);
	END IF;
	RETURN coalesce(action, 'alter');
END
$$;

CREATE VIEW dbqueue._paused_services AS
SELECT s.name FROM dbqueue._live_services s WHERE s.is_paused;

-- A request to resume is made only once. It also releases a held service, and clears its notes of lost messages.
CREATE FUNCTION dbqueue._apply_service(kind text, name text, wanted jsonb) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	action text := dbqueue._apply_definition(kind, name, wanted);
BEGIN
	IF wanted -> 'is_paused' = 'true' AND name NOT IN (SELECT s.name FROM dbqueue._paused_services s) THEN
		PERFORM dbqueue.pause(name);
	ELSIF wanted -> 'is_paused' = 'false' AND action IS DISTINCT FROM 'create' THEN
		PERFORM dbqueue.resume(name);
	ELSE
		RETURN action;
	END IF;
	RETURN coalesce(action, 'alter');
END
$$;

CREATE FUNCTION dbqueue._apply_transfer(name text, wanted jsonb) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	-- A new transfer needs real queues. On queues that are still plans, it would become a plan again.
	PERFORM dbqueue._hold_queue(q, 'refer') FROM unnest(ARRAY[wanted ->> 'source', wanted ->> 'target']) q
	WHERE strpos(q, ':') = 0
	  AND NOT EXISTS (SELECT FROM dbqueue._routes r WHERE r.name = _apply_transfer.name AND NOT r.is_planned);
	RETURN dbqueue._apply_service('transfer', name, wanted);
END
$$;

-- A handler whose queue is to go too stays for as long as that has messages, or may get some from a transfer.
CREATE FUNCTION dbqueue._require_drained(handler text, queue_name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF dbqueue._has_messages(dbqueue._hold_queue(queue_name, 'rebuild'))
		OR EXISTS (SELECT FROM dbqueue._routes r WHERE r.target = dbqueue._full_address('queue', queue_name))
	THEN
		RAISE dependent_objects_still_exist USING
			MESSAGE = format('handler "%s" has not had all its messages', handler),
			DETAIL = format('They would be stranded in queue "%s", which is to be dropped too.', queue_name),
			HINT = format('Call dbqueue.implement() again once they are done. To give them up, first run: '
						  'SELECT dbqueue.drop_queue(%L, force => true)', dbqueue._full_address('queue', queue_name));
	END IF;
END
$$;

-- Drops a transfer or a subscription whose source queue is to go too. The last one takes the queue along, with what
-- that only retains: either both go, or the service stays and sends.
CREATE FUNCTION dbqueue._apply_drop_with_source(transfer text, source_name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._hold_queue(source_name, 'rebuild');
	IF (SELECT s.backlog FROM dbqueue.services s WHERE s.name = transfer) IS DISTINCT FROM 0 THEN
		RAISE dependent_objects_still_exist USING
			MESSAGE = format('service "%s" has not sent all its messages', transfer),
			DETAIL = format('They would be stranded in queue "%s", which is to be dropped too.', source_name),
			HINT = format('Call dbqueue.implement() again once they are sent. To give them up, first run: '
						  'SELECT dbqueue.drop_queue(%L, force => true)', dbqueue._full_address('queue', source_name));
	END IF;
	PERFORM dbqueue.drop_service(transfer);
	IF NOT EXISTS (SELECT FROM dbqueue.services s
				   WHERE s.source = source_name AND s.implemented AND s.kind NOT IN ('poller', 'cron'))
	THEN
		PERFORM dbqueue.purge(source_name);
		PERFORM dbqueue.drop_queue(source_name);
	END IF;
END
$$;

CREATE FUNCTION dbqueue._apply_drop(kind text, name text, force boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	CASE kind
		WHEN 'capture' THEN PERFORM dbqueue.drop_capture(name, true, force);
		WHEN 'queue' THEN PERFORM dbqueue.drop_queue(name, true, force);
		WHEN 'qtm' THEN PERFORM dbqueue.drop_qtm(name, true, force);
		WHEN 'message_type' THEN PERFORM dbqueue.drop_message_type(name, true);
		ELSE
			-- The site may have given the name to a service of another kind.
			PERFORM dbqueue.drop_service(s.name, true, force) FROM dbqueue._service_definitions s
			WHERE s.name = _apply_drop.name AND s.kind = _apply_drop.kind AND s.place IS NULL;
	END CASE;
END
$$;
