-- The catalog's side of dbqueue.implement() and dbqueue.domain_status().

-- The current role's plans for a place (NULL for this database), with the servers, data sources and
-- message types that they need, in the order in which to apply them. Services and captures are created and dropped
-- in the order of those calls, since it decides which of them get the messages that are waiting.
CREATE FUNCTION dbqueue._entities_for(place text) RETURNS jsonb
LANGUAGE sql
BEGIN ATOMIC
	WITH plan AS (
		SELECT p.id, p.place, p.kind, p.name, o.owner, p.definition, p.revision, p.is_dropped, p.is_forced,
			   p.written_at
		FROM dbqueue._plan p, dbqueue._owner(p.owner, p.deed) o (owner)
		WHERE p.place IS NOT DISTINCT FROM _entities_for.place AND dbqueue._may_implement(p)
	), target AS (
		SELECT d.place, d.server
		FROM (SELECT k.place, k.server FROM dbqueue._data_source k
			  UNION ALL SELECT dbqueue._here(), s.server FROM dbqueue._site s) d
		WHERE d.place IN (SELECT dbqueue._place_of(p.definition ->> 'target') FROM plan p
						  WHERE p.kind = 'transfer' AND NOT p.is_dropped AND p.place IS NOT NULL)
	), entity (kind, name, key, definition, is_dropped, written_at, more) AS (
		SELECT p.kind, p.name, CASE p.kind WHEN 'message_type' THEN 'message_type ' || p.name ELSE p.id::text END,
			   p.definition, p.is_dropped, p.written_at,
			   jsonb_strip_nulls(jsonb_build_object(
				   'id', p.id, 'revision', p.revision, 'is_forced', p.is_forced,
				   'is_anothers', pg_get_userbyid(p.owner::oid) <> current_user,
				   'owner', CASE WHEN p.place IS NULL THEN pg_get_userbyid(p.owner::oid) END))
		FROM plan p
		UNION ALL
		SELECT DISTINCT 'server', t.server, 'server ' || t.server, dbqueue._server_options(t.server), false,
			   NULL::timestamptz, '{}'::jsonb
		FROM target t
		UNION ALL
		SELECT 'data_source', dbqueue._data_source_name(t.place), NULL, jsonb_build_object('server', t.server),
			   false, NULL, '{}'
		FROM target t
		UNION ALL
		SELECT 'message_type', t.name, 'message_type ' || t.name, dbqueue._type_columns(t.name), false, NULL, '{}'
		FROM (SELECT DISTINCT jsonb_array_elements_text(p.definition -> 'message_types') FROM plan p
			  WHERE p.kind = 'queue' AND NOT p.is_dropped AND p.place IS NOT NULL) t (name)
		WHERE t.name <> 'json'
	)
	SELECT coalesce(jsonb_agg(
		e.more || jsonb_build_object('kind', e.kind, 'name', e.name, 'key', e.key,
									 'definition', e.definition, 'is_dropped', e.is_dropped)
		ORDER BY coalesce(array_position('{qtm, queue, message_type, data_source, server}', e.kind), 0)
					 * CASE WHEN e.is_dropped THEN 1 ELSE -1 END,
				 e.written_at, e.name COLLATE "C"), '[]')
	FROM entity e;
END;

CREATE FUNCTION dbqueue._send_to_site(place text, request jsonb) RETURNS jsonb
LANGUAGE sql
RETURN dbqueue._ask_site(dbqueue._way_to(place), request || dbqueue._addressee(place));

-- This database first, then the sites of which it is the catalog.
CREATE FUNCTION dbqueue._administered_places() RETURNS SETOF text
LANGUAGE sql STABLE
BEGIN ATOMIC
	SELECT unnest(dbqueue._here() || ARRAY(
		SELECT d.place FROM dbqueue._data_source d
		WHERE dbqueue._is_catalog() AND NOT dbqueue._is_foreign(d.place) ORDER BY d.place COLLATE "C"));
END;

-- The transfers between sites that are to be dropped once they have sent their messages.
CREATE VIEW dbqueue._draining_transfers AS
SELECT p.name, p.place, p.definition ->> 'target' AS target FROM dbqueue._plan p
WHERE p.kind = 'transfer' AND p.is_dropped AND NOT p.is_forced AND strpos(p.definition ->> 'target', ':') > 0;

-- The outcomes of the drops that a site must not hear of yet. Those are the drops of queues that another site may still
-- be sending to, with their handlers, or that a capture may have yet to leave; and with them those of message types.
CREATE FUNCTION dbqueue._deferred_drops(place text, entities jsonb) RETURNS jsonb
LANGUAGE sql
BEGIN ATOMIC
	WITH awaited AS (
		SELECT e AS entity, min(format('the drop of transfer "%s"', t.name)) AS obstacle
		FROM jsonb_array_elements(entities) e
		JOIN dbqueue._draining_transfers t ON t.target = _deferred_drops.place || ':' || (e ->> 'name')
		WHERE e @> '{"kind": "queue", "is_dropped": true, "is_forced": false}' AND NOT entities @> jsonb_build_array(
			jsonb_build_object('kind', 'queue', 'name', e -> 'name', 'is_dropped', false))
		GROUP BY e
		UNION ALL
		SELECT e, min(format('capture "%s", which only its owner implements', c.name))
		FROM jsonb_array_elements(entities) e
		JOIN dbqueue._plan q ON q.id::text = e ->> 'id'
		JOIN dbqueue._plan c ON c.kind = 'capture' AND c.place = q.place AND c.deed = q.deed
		WHERE e @> '{"kind": "queue", "is_dropped": true, "is_forced": true}'
		  AND NOT (c.is_dropped OR c.is_implemented OR dbqueue._may_implement(c))
		GROUP BY e
	)
	SELECT coalesce(jsonb_agg(d.entity || jsonb_build_object('action', 'drop', 'error', 'waits for ' || d.obstacle)), '[]')
	FROM (TABLE awaited
		  UNION ALL
		  SELECT e, min(a.obstacle) FROM jsonb_array_elements(entities) e, awaited a
		  WHERE e @> '{"kind": "message_type", "is_dropped": true}'
			 OR (e @> '{"kind": "handler", "is_dropped": true, "is_forced": false}'
				 AND e -> 'definition' -> 'queue' = a.entity -> 'name')
		  GROUP BY e) d;
END;

CREATE FUNCTION dbqueue._implement_at(place text, dry_run boolean) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	own_place text := nullif(place, dbqueue._here());
	entities jsonb;
	deferred jsonb;
	request jsonb;
	outcomes jsonb;
	detail text;
	hint text;
BEGIN
	entities := dbqueue._entities_for(own_place);

	-- A dry run records no drop, so it would wait for those that a real one has carried out by now.
	deferred := CASE WHEN dry_run THEN '[]' ELSE dbqueue._deferred_drops(place, entities) END;
	request := jsonb_build_object('op', 'implement', 'dry_run', dry_run, 'entities', (
		SELECT coalesce(jsonb_agg(dbqueue._wrap_entity(e.value) ORDER BY e.ordinality), '[]')
		FROM jsonb_array_elements(entities) WITH ORDINALITY e WHERE NOT deferred @> jsonb_build_array(e.value)));
	outcomes := CASE WHEN own_place IS NULL THEN dbqueue._carry_out(request, false)
					 ELSE dbqueue._explain_wrapped(dbqueue._send_to_site(place, request)) END || deferred;

	-- A site speaks for its own plans only. Anyone may read the error that a plan keeps.
	PERFORM dbqueue._elevate('settle_plans', jsonb_agg(jsonb_build_object('id', o.id, 'revision', o.revision, 'error', CASE
		WHEN o.may_quote_body AND o.error IS NOT NULL
		THEN 'the site refuses its body or another of its values; the result of dbqueue.implement() says why'
		ELSE o.error END)))
	FROM jsonb_to_recordset(outcomes) o (id uuid, revision bigint, error text, may_quote_body boolean)
	JOIN dbqueue._plan p ON p.id = o.id AND p.place IS NOT DISTINCT FROM own_place
	WHERE NOT dry_run;
	RETURN outcomes;
EXCEPTION WHEN OTHERS THEN
	GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
	RETURN jsonb_build_array(jsonb_build_object(
		'kind', 'data_source', 'name', dbqueue._data_source_name(place), 'action', 'connect',
		'error', dbqueue._explain(SQLERRM, detail, hint)));
END
$$;

-- The rows of dbqueue.implement() for the plans that are due at a place, but are not the current role's to carry out.
CREATE FUNCTION dbqueue._skipped_plans(place text) RETURNS TABLE (name text, action text, error text, kind text)
LANGUAGE sql STABLE
BEGIN ATOMIC
	SELECT p.name, 'skip',
		   CASE WHEN o.is_orphan THEN 'the owner of its definition is gone. '
									  'A superuser can become its owner with dbqueue.take_over_domain().'
				ELSE format('its %s belongs to role %s, and is left for that role to implement',
							CASE WHEN p.is_dropped THEN 'drop' ELSE 'definition' END, o.owner) END,
		   p.kind
	FROM dbqueue._plan p, LATERAL (
		SELECT dbqueue._owner(p.owner, p.deed), NOT p.is_dropped AND dbqueue._holder(p.owner, p.deed) IS NULL
	) o (owner, is_orphan)
	WHERE coalesce(p.place, dbqueue._here()) = _skipped_plans.place AND NOT p.is_implemented
	  AND NOT dbqueue._may_implement(p)
	ORDER BY p.written_at, p.name COLLATE "C";
END;

CREATE FUNCTION dbqueue.implement(data_sources text[] DEFAULT NULL, dry_run boolean DEFAULT false)
RETURNS TABLE (data_source text, entity text, action text, error text, kind text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
	chosen text[];
	place text;
BEGIN
	IF dry_run IS NULL THEN
		RAISE null_value_not_allowed USING MESSAGE = 'dry_run must not be null', HINT = 'Pass true or false.';
	END IF;
	PERFORM dbqueue._elevate('take_implementing_turn', '{}');
	chosen := ARRAY(SELECT dbqueue._parse_place(n) FROM unnest(data_sources) n);
	PERFORM dbqueue._require_administered('data source', c) FROM unnest(chosen) c;

	FOR place IN
		SELECT p.name FROM dbqueue._administered_places() WITH ORDINALITY p (name, position)
		WHERE data_sources IS NULL OR p.name = ANY (chosen)
		ORDER BY p.position > 1, p.name NOT IN (SELECT t.place FROM dbqueue._draining_transfers t), p.position
	LOOP
		RETURN QUERY
		SELECT dbqueue._data_source_name(place), o.name, o.action, o.error, o.kind
		FROM jsonb_to_recordset(dbqueue._implement_at(place, dry_run))
			o (name text, action text, error text, kind text)
		WHERE o.action IS NOT NULL;
		RETURN QUERY SELECT dbqueue._data_source_name(place), s.* FROM dbqueue._skipped_plans(place) s;
	END LOOP;
END
$$;
COMMENT ON FUNCTION dbqueue.implement IS
	'make the databases of the domain match the catalog; returns what was done, and what failed';

CREATE FUNCTION dbqueue._statuses_in(reply dbqueue._reply) RETURNS SETOF dbqueue._entity_status
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF reply.state = 'up' THEN
		BEGIN
			RETURN QUERY SELECT * FROM jsonb_populate_recordset(NULL::dbqueue._entity_status, reply.answer);
			RETURN;
		EXCEPTION WHEN data_exception THEN
			reply := (reply.place, 'unreachable', NULL, 'its answer is not understood: ' || SQLERRM, '');
		END;
	END IF;
	RETURN NEXT ROW(dbqueue._data_source_name(reply.place), 'data_source', reply.state, NULL, NULL,
					dbqueue._explain(rtrim(reply.problem, '.'), '', reply.remedy))::dbqueue._entity_status;
END
$$;

CREATE FUNCTION dbqueue.domain_status()
RETURNS TABLE (data_source text, entity text, kind text, state text, backlog bigint, oldest_age interval,
			   problem text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
	places text[] := ARRAY(SELECT dbqueue._administered_places());
	reply dbqueue._reply;
	site text;
BEGIN
	FOR reply IN
		SELECT * FROM dbqueue._ask_places(places, ARRAY(
			SELECT jsonb_build_object('op', 'status', 'captures', ARRAY(
				SELECT p.name FROM dbqueue._plan p WHERE p.kind = 'capture' AND p.place = a.place))
			FROM unnest(places) WITH ORDINALITY a (place) ORDER BY a.ordinality), NULL)
	LOOP
		site := reply.place;
		RETURN QUERY
		WITH seen AS MATERIALIZED (
			SELECT * FROM dbqueue._statuses_in(reply)
		), reached AS (
			SELECT bool_or(s.kind = 'data_source' AND s.state IN ('up', 'defined')) AS is_up FROM seen s
		), plan AS (
			SELECT DISTINCT ON (p.kind, p.name) p.name AS entity, p.kind, p.is_dropped, p.is_implemented, p.error,
				   CASE WHEN NOT dbqueue._may_implement(p) THEN dbqueue._owner(p.owner, p.deed) END AS other_owner
			FROM dbqueue._plan p
			WHERE coalesce(p.place, dbqueue._here()) = site AND p.kind <> 'message_type'
			  AND NOT (p.kind = 'qtm' AND p.is_implemented)
			ORDER BY p.kind, p.name, p.is_dropped DESC
		)
		SELECT dbqueue._data_source_name(site), coalesce(s.entity, p.entity), coalesce(s.kind, p.kind),
			   CASE WHEN p.is_dropped THEN 'dropping'
					WHEN s.state IS NOT NULL THEN s.state
					WHEN NOT p.is_implemented THEN 'defined'
					WHEN r.is_up THEN 'missing'
					ELSE 'unknown' END,
			   s.backlog, s.oldest_age,
			   nullif(concat_ws('; ', s.problem, coalesce(p.error, CASE
				   WHEN NOT p.is_implemented OR (p.is_implemented AND s.state IS NULL AND r.is_up)
				   THEN concat('it differs from the catalog; call dbqueue.implement()', ' as role ' || p.other_owner::text) END)), '')
		FROM seen s FULL JOIN plan p ON p.kind = s.kind AND p.entity = s.entity
		CROSS JOIN reached r
		ORDER BY coalesce(s.kind, p.kind) <> 'data_source', 3, coalesce(s.entity, p.entity) COLLATE "C";
	END LOOP;
END
$$;
COMMENT ON FUNCTION dbqueue.domain_status IS 'show the queues and services of every data source, as they are now';
