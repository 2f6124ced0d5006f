-- A domain and its data sources.

-- Makes this database a domain's catalog or, given the domain's id, one of its sites.
CREATE FUNCTION dbqueue._do_join_domain(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	domain_name text := dbqueue._fold_name('domain', request ->> 'domain');
	own_name text := dbqueue._fold_name('data source', request ->> 'data_source');
BEGIN
	PERFORM dbqueue._require_creator(caller, 'domain', domain_name);
	PERFORM dbqueue._take_turn('domain');
	IF dbqueue._is_catalog() AND dbqueue._here() = domain_name || ':' || own_name
		AND request ->> 'id' IS NULL
	THEN
		PERFORM dbqueue._report_duplicate('domain', domain_name, request -> 'if_not_exists' = 'true');
		RETURN NULL;
	ELSIF EXISTS (SELECT FROM dbqueue._site) THEN
		RAISE duplicate_object USING MESSAGE = format('this database is already "%s"', dbqueue._here()),
			DETAIL = 'A database belongs to one domain.',
			HINT = 'Leave that domain with dbqueue.drop_domain().';
	ELSIF EXISTS (SELECT FROM dbqueue._data_source d WHERE d.place = domain_name || ':' || own_name) THEN
		RAISE duplicate_object USING
			MESSAGE = format('data source "%s:%s" already exists', domain_name, own_name),
			HINT = 'Choose another name for this database, or drop that data source.';
	END IF;

	PERFORM dbqueue._settle_first_place();
	INSERT INTO dbqueue._site (domain, data_source, domain_id, is_catalog, server, owner)
	VALUES (domain_name, own_name, coalesce((request ->> 'id')::uuid, gen_random_uuid()),
			request ->> 'id' IS NULL, coalesce(request ->> 'server', own_name)::name, caller);
	RETURN jsonb_build_object();
END
$$;

CREATE FUNCTION dbqueue._do_create_data_source(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	new_place text;
	server_name text;
BEGIN
	PERFORM dbqueue._require_creator(caller, 'data source', left(request ->> 'name', 100));
	PERFORM FROM dbqueue._site FOR KEY SHARE;
	new_place := dbqueue._parse_place(request ->> 'name');
	PERFORM dbqueue._take_turn('data source ' || new_place);
	server_name := dbqueue._checked_options('data_source', request ->> 'name',
		dbqueue._with_defaults('data_source', request ->> 'name', request -> 'options')) ->> 'server';

	IF NOT dbqueue._is_foreign(new_place) AND NOT EXISTS (SELECT FROM dbqueue._site) THEN
		RAISE object_not_in_prerequisite_state USING
			MESSAGE = format('cannot create data source "%s" outside a domain', request ->> 'name'),
			HINT = 'Call dbqueue.create_domain() first, or name a foreign data source as domain:name.';
	ELSIF new_place = dbqueue._here()
		OR EXISTS (SELECT FROM dbqueue._data_source d WHERE d.place = new_place)
	THEN
		PERFORM dbqueue._report_duplicate('data source', dbqueue._data_source_name(new_place),
										  request -> 'if_not_exists' = 'true');
		RETURN NULL;
	END IF;

	PERFORM dbqueue._require_server(caller, server_name);
	PERFORM dbqueue._settle_first_place();
	INSERT INTO dbqueue._data_source (place, server, owner) VALUES (new_place, server_name, caller);
	RETURN jsonb_build_object();
END
$$;

-- Locks and returns the row of the domain, which must be the caller's.
CREATE FUNCTION dbqueue._own_domain(caller regrole, name text, missing_ok boolean) RETURNS dbqueue._site
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	domain_name text := dbqueue._fold_name('domain', name);
	site dbqueue._site;
BEGIN
	SELECT * INTO site FROM dbqueue._site s WHERE s.domain = domain_name FOR UPDATE;
	IF FOUND THEN
		site.owner := dbqueue._owner(site.owner, site.deed);
		PERFORM dbqueue._require_role(caller, site.owner, 'domain', domain_name);
	ELSIF missing_ok IS NOT TRUE THEN
		RAISE undefined_object USING MESSAGE = format('domain "%s" does not exist', domain_name),
			HINT = format('This database is "%s".', dbqueue._here());
	END IF;
	RETURN site;
END
$$;

-- The server is the one option of a domain, and of a data source, that can change.
CREATE FUNCTION dbqueue._do_set_server(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	new_server text := dbqueue._checked_changes(request ->> 'kind', request ->> 'name', request -> 'options') ->> 'server';
	known dbqueue._data_source;
	rerouted uuid;
BEGIN
	IF request ->> 'kind' = 'domain' THEN
		PERFORM dbqueue._own_domain(caller, request ->> 'name', false);
		UPDATE dbqueue._site SET server = new_server;
		RETURN NULL;
	END IF;

	PERFORM FROM dbqueue._data_source d WHERE d.place = dbqueue._parse_place(request ->> 'name') FOR UPDATE;
	known := dbqueue._find_data_source(dbqueue._parse_place(request ->> 'name'));
	PERFORM dbqueue._require_role(caller, known.owner, 'data source', request ->> 'name');
	known.server := new_server;
	PERFORM dbqueue._require_server(caller, known.server);

	UPDATE dbqueue._data_source d SET server = known.server WHERE d.place = known.place;
	FOR rerouted IN
		UPDATE dbqueue._service s SET options = s.options || jsonb_build_object('server', known.server)
		WHERE s.options ->> 'server' <> known.server AND dbqueue._place_of(s.options ->> 'target') = known.place
		RETURNING s.id
	LOOP
		PERFORM dbqueue._reroute(rerouted, was_local => false);
	END LOOP;
	UPDATE dbqueue._plan p SET is_implemented = false, revision = p.revision + 1
	WHERE p.kind = 'transfer' AND dbqueue._place_of(p.definition ->> 'target') = known.place;
	RETURN NULL;
END
$$;

-- Forgetting a site leaves its database as it is, so that even a lost one can be dropped.
CREATE FUNCTION dbqueue._remove_data_source(caller regrole, place text, force boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	dependent record;
BEGIN
	PERFORM dbqueue._require_role(caller, (dbqueue._find_data_source(place)).owner, 'data source',
								  dbqueue._data_source_name(place));
	PERFORM FROM dbqueue._data_source d WHERE d.place = _remove_data_source.place FOR UPDATE;
	FOR dependent IN
		SELECT p.kind, p.name, NULL::regrole AS owner, NULL::uuid AS id
		FROM dbqueue._plan p
		WHERE p.place = _remove_data_source.place AND p.kind <> 'message_type'
		UNION ALL
		SELECT 'transfer', r.name, r.owner, r.id FROM dbqueue._routes r
		WHERE dbqueue._place_of(r.target) = place AND dbqueue._place_of(r.source) <> place
		ORDER BY 1, 2
	LOOP
		IF force IS NOT TRUE THEN
			RAISE dependent_objects_still_exist USING
				MESSAGE = format('%s "%s" depends on data source "%s"', dependent.kind, dependent.name,
								 dbqueue._data_source_name(place)),
				HINT = 'Drop it and call dbqueue.implement(), or pass force => true.';
		ELSIF dependent.id IS NOT NULL THEN
			PERFORM dbqueue._require_role(caller, dependent.owner, 'transfer', dependent.name);
			PERFORM dbqueue._remove_route(dependent.id);
		END IF;
	END LOOP;

	PERFORM dbqueue._warn_of_forgotten_site(place);
	DELETE FROM dbqueue._plan p WHERE p.place = _remove_data_source.place;
	DELETE FROM dbqueue._data_source d WHERE d.place = _remove_data_source.place;
	PERFORM dbqueue._prune_turns();
END
$$;

CREATE FUNCTION dbqueue._do_drop_data_source(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	old_place text := dbqueue._parse_place(request ->> 'name');
BEGIN
	IF old_place = dbqueue._here() THEN
		RAISE wrong_object_type USING
			MESSAGE = format('data source "%s" is this database', request ->> 'name'),
			HINT = 'Leave the domain with dbqueue.drop_domain().';
	ELSIF request -> 'if_exists' = 'true'
		AND NOT EXISTS (SELECT FROM dbqueue._data_source d WHERE d.place = old_place)
	THEN
		RETURN NULL;
	END IF;

	PERFORM dbqueue._remove_data_source(caller, old_place, request -> 'force' = 'true');
	RETURN NULL;
END
$$;

CREATE FUNCTION dbqueue.drop_data_source(name text, if_exists boolean DEFAULT false,
										 force boolean DEFAULT false)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._elevate('drop_data_source', jsonb_build_object(
		'name', name, 'if_exists', if_exists, 'force', force));
END
$$;
COMMENT ON FUNCTION dbqueue.drop_data_source IS
	'forget a data source; with force, also its definitions and the transfers to it';

CREATE FUNCTION dbqueue._do_drop_domain(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	site dbqueue._site := dbqueue._own_domain(caller, request ->> 'name', request -> 'if_exists' = 'true');
	force boolean := coalesce(request -> 'force' = 'true', false);
	member dbqueue._data_source;
BEGIN
	IF site.domain IS NULL THEN
		RETURN NULL;
	END IF;

	FOR member IN
		SELECT * FROM dbqueue._data_source d WHERE NOT dbqueue._is_foreign(d.place) ORDER BY d.place
	LOOP
		IF site.is_catalog AND NOT force THEN
			RAISE dependent_objects_still_exist USING
				MESSAGE = format('data source "%s" belongs to domain "%s"',
								 dbqueue._data_source_name(member.place), site.domain),
				HINT = 'Drop it first, or pass force => true.';
		END IF;
		PERFORM dbqueue._remove_data_source(caller, member.place, force);
	END LOOP;

	DELETE FROM dbqueue._implemented;
	DELETE FROM dbqueue._site;
	RETURN NULL;
END
$$;

CREATE FUNCTION dbqueue.drop_domain(name text, if_exists boolean DEFAULT false,
									force boolean DEFAULT false)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._elevate('drop_domain', jsonb_build_object(
		'name', name, 'if_exists', if_exists, 'force', force));
END
$$;
COMMENT ON FUNCTION dbqueue.drop_domain IS 'take this database out of its domain; its queues stay';

CREATE VIEW dbqueue.data_sources AS
SELECT dbqueue._data_source_name(d.place) AS name, split_part(d.place, ':', 1) AS domain, d.server,
	   d.place = dbqueue._here() AS is_local, dbqueue._is_foreign(d.place) AS is_foreign, d.owner
FROM (SELECT place, server, dbqueue._owner(owner, deed) AS owner FROM dbqueue._data_source
	  UNION ALL
	  SELECT dbqueue._here(), (SELECT s.server FROM dbqueue._site s WHERE s.is_catalog),
			 (SELECT dbqueue._owner(s.owner, s.deed) FROM dbqueue._site s)) d
ORDER BY d.place COLLATE "C";
COMMENT ON VIEW dbqueue.data_sources IS 'this database, and the others that it knows';
