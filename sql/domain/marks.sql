-- The entities that the catalog has made or adopted at this site. It can drop no others.

CREATE TABLE dbqueue._implemented (
	key text PRIMARY KEY,                    -- the catalog's
	entities text[] NOT NULL DEFAULT '{""}'  -- each a kind and a name; the empty one is a mark that 0.1.0 set
);
SELECT pg_catalog.pg_extension_config_dump('dbqueue._implemented', '');

CREATE FUNCTION dbqueue._is_marked(entity jsonb) RETURNS boolean
LANGUAGE sql STABLE
RETURN EXISTS (SELECT FROM dbqueue._implemented i
			   WHERE i.key = _is_marked.entity ->> 'key'
				 AND i.entities && ARRAY['', concat(_is_marked.entity ->> 'kind', ' ', _is_marked.entity ->> 'name')]);

-- NULL if there is no such entity.
CREATE FUNCTION dbqueue._administers(caller regrole, kind text, name text) RETURNS boolean
LANGUAGE sql
RETURN CASE kind
	WHEN 'qtm' THEN (
		SELECT bool_or(has_function_privilege(caller::oid, ('dbqueue.' || verb || '_qtm')::regproc::oid, 'EXECUTE'))
		FROM dbqueue._all_qtms q, unnest('{create,drop,start,stop}'::text[]) verb WHERE q.name = _administers.name)
	ELSE pg_has_role(caller::oid, CASE kind
		WHEN 'queue' THEN (SELECT t.owner::oid FROM dbqueue._queue_tables() t WHERE t.name = _administers.name)
		WHEN 'capture' THEN (SELECT c.owner::oid FROM dbqueue.captures c WHERE c.name = _administers.name
							 ORDER BY pg_has_role(caller::oid, c.owner::oid, 'USAGE') DESC LIMIT 1)
		WHEN 'server' THEN (SELECT s.srvowner FROM pg_catalog.pg_foreign_server s WHERE s.srvname = _administers.name)
		WHEN 'message_type' THEN (SELECT c.relowner FROM pg_catalog.pg_class c
								  WHERE c.relnamespace = to_regnamespace('dbq_type') AND c.relname = _administers.name)
		ELSE (SELECT s.owner FROM dbqueue._live_services s WHERE s.name = _administers.name AND s.kind = _administers.kind)
		END, 'USAGE')
END;

-- Sets or removes the mark of an entity that the caller administers, and returns whether it did. A mark
-- that names no entity can be removed only by the role that made this database a site.
CREATE FUNCTION dbqueue._do_mark_implemented(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	marked text := concat(request ->> 'kind', ' ', request ->> 'name');
	is_set boolean := coalesce(request -> 'exists' = 'true', false);
BEGIN
	PERFORM dbqueue._do_take_implementing_turn(caller, NULL);
	IF NOT coalesce(dbqueue._administers(caller, request ->> 'kind', request ->> 'name'), NOT is_set) THEN
		RETURN to_jsonb(false);
	ELSIF is_set THEN
		INSERT INTO dbqueue._implemented AS i VALUES (request ->> 'key', ARRAY[marked])
		ON CONFLICT (key) DO UPDATE SET entities = i.entities || marked WHERE marked <> ALL (i.entities);
	ELSE
		UPDATE dbqueue._implemented i SET entities = array_remove(i.entities, marked) WHERE i.key = request ->> 'key';
		UPDATE dbqueue._implemented i SET entities = array_remove(i.entities, '')
		WHERE i.key = request ->> 'key' AND EXISTS (
			SELECT FROM dbqueue._site s WHERE pg_has_role(caller::oid, dbqueue._owner(s.owner, s.deed)::oid, 'USAGE'));
		DELETE FROM dbqueue._implemented i WHERE i.key = request ->> 'key' AND i.entities = '{}';
	END IF;
	RETURN to_jsonb(true);
END
$$;

CREATE FUNCTION dbqueue._set_mark(entity jsonb, is_set boolean) RETURNS boolean
LANGUAGE sql
RETURN dbqueue._elevate('mark_implemented', jsonb_build_object(
	'key', entity -> 'key', 'kind', entity -> 'kind', 'name', entity -> 'name', 'exists', is_set))::boolean;
