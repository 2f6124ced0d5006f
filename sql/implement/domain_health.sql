-- dbqueue.domain_health(): what is wrong anywhere in the domain.

-- As dbqueue.health names it.
CREATE FUNCTION dbqueue._health_entity(kind text, name text) RETURNS text
LANGUAGE sql IMMUTABLE
RETURN CASE kind WHEN 'queue' THEN name ELSE kind || ' ' || name END;

CREATE FUNCTION dbqueue._remedy_by_implementing(place text, owner regrole) RETURNS text
LANGUAGE sql STABLE
RETURN format('%s SELECT * FROM dbqueue.implement(%L).',
			  CASE pg_get_userbyid(owner::oid) WHEN current_user THEN 'Run' ELSE format('As role %s, run', owner) END,
			  ARRAY[dbqueue._data_source_name(place)]);

-- The definitions that wait for dbqueue.implement(). One whose owner is gone has a row in dbqueue.health instead.
CREATE FUNCTION dbqueue._due_plan_health(place text) RETURNS SETOF dbqueue._finding
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	RETURN QUERY
	SELECT dbqueue._health_entity(p.kind, p.name), 'warning',
		   CASE WHEN p.error IS NOT NULL THEN format('its %s could not be implemented: %s', w.what, p.error)
				ELSE format('its %s has not been implemented', w.what) END,
		   CASE WHEN p.error IS NOT NULL THEN 'Remove the cause. ' ELSE '' END
			   || dbqueue._remedy_by_implementing(_due_plan_health.place, dbqueue._owner(p.owner, p.deed))
	FROM dbqueue._plan p, LATERAL (SELECT CASE WHEN p.is_dropped THEN 'drop' ELSE 'definition' END) w (what)
	WHERE NOT p.is_implemented AND p.place IS NOT DISTINCT FROM nullif(_due_plan_health.place, dbqueue._here())
	  AND (p.is_dropped OR dbqueue._holder(p.owner, p.deed) IS NOT NULL);
END
$$;

-- The definitions that a site should match by now. They name the later options, as releases.sql explains.
CREATE FUNCTION dbqueue._implemented_plans(place text) RETURNS jsonb
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	RETURN (
		WITH later AS MATERIALIZED (
			SELECT o.kind, jsonb_object_agg(o.name, NULL::jsonb) AS nulls FROM dbqueue._option o
			WHERE o.since IS NOT NULL GROUP BY o.kind)
		SELECT coalesce(jsonb_agg(jsonb_build_object(
			'kind', p.kind, 'name', p.name, 'definition', CASE
				WHEN k.is_attachment THEN dbqueue._sent_attachment(p.id, p.kind, p.definition)
				ELSE coalesce(l.nulls, '{}') || p.definition END)), '[]')
		FROM dbqueue._plan p LEFT JOIN later l USING (kind) JOIN dbqueue._kind k ON k.name = p.kind
		WHERE p.place = _implemented_plans.place AND p.is_implemented AND NOT p.is_dropped);
END
$$;

-- Where a site does not match those. Of a site that runs 0.1.0, only what it lacks is known.
CREATE FUNCTION dbqueue._deviation_health(place text, report jsonb, plans jsonb) RETURNS SETOF dbqueue._finding
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	RETURN QUERY
	WITH deviation AS (
		SELECT * FROM jsonb_to_recordset(nullif(report -> 'deviations', 'null'))
			d (kind text, name text, is_missing boolean, options text[], detail text)
		UNION ALL
		SELECT p.kind, p.name, true, NULL, NULL FROM jsonb_to_recordset(plans) p (kind text, name text)
		WHERE NOT report ? 'deviations'
		  AND NOT report -> CASE p.kind WHEN 'queue' THEN 'queues' WHEN 'qtm' THEN 'qtms' ELSE 'services' END
			  @> jsonb_build_array(jsonb_build_object('name', p.name))
	)
	SELECT dbqueue._health_entity(d.kind, d.name), CASE WHEN d.is_missing THEN 'error' ELSE 'warning' END,
		   CASE WHEN d.is_missing THEN 'the catalog defines it, but the site no longer has it'
				ELSE 'it differs from its definition in the catalog. ' || d.detail END,
		   coalesce((SELECT format('Option %s cannot change. So undo what was done at the site, '
								   'or drop the definition and make it anew. ', min(o.name))
					 FROM dbqueue._option o
					 WHERE o.kind = d.kind AND o.is_fixed AND o.name = ANY (d.options)
					 HAVING count(*) > 0), '') || dbqueue._remedy_by_implementing(p.place, p.owner)
	FROM deviation d JOIN dbqueue._live_plan p USING (kind, name) WHERE p.place = _deviation_health.place;
END
$$;

-- A remedy that applies at the site is the quicker to word, so all are given in that form once it is `late`.
CREATE FUNCTION dbqueue._reported_health(place text, report jsonb, plans jsonb, late timestamptz)
RETURNS SETOF dbqueue._finding
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	site text := dbqueue._data_source_name(place);
	is_here boolean := place = dbqueue._here();
	planned text[] := ARRAY(SELECT dbqueue._health_entity(p.kind, p.name) FROM dbqueue._live_plan p
							WHERE p.place = _reported_health.place);
BEGIN
	RETURN QUERY
	SELECT h.entity, CASE h.severity WHEN 'warning' THEN h.severity ELSE 'error' END, h.problem,
		   CASE WHEN is_here OR starts_with(h.remedy, 'At data source ') THEN h.remedy
				WHEN clock_timestamp() < late THEN dbqueue._placed_remedy(place, report, h.entity = ANY (planned), h.remedy)
				ELSE dbqueue._remedy_at_site(site, h.entity = ANY (planned), h.remedy) END
	FROM jsonb_populate_recordset(NULL::dbqueue._finding, nullif(report -> 'health', 'null')) h;
	RETURN QUERY SELECT * FROM dbqueue._due_plan_health(place);
	RETURN QUERY SELECT * FROM dbqueue._deviation_health(place, report, plans);

	IF report ->> 'version' = '0.1.0' THEN
		RETURN NEXT ('data source ' || site, 'warning'::text,
					 'it runs version 0.1.0 of dbqueue, whose health misses some faults, '
					 'and its options cannot be compared with the catalog''s'::text,
					 format('At data source %s: Install version %s of dbqueue, and run ALTER EXTENSION dbqueue UPDATE.',
							site, dbqueue._library_version()));
	END IF;
END
$$;

-- A database that could not be checked is one row, which also counts the definitions that wait for it.
CREATE FUNCTION dbqueue._unchecked_health(reply dbqueue._reply) RETURNS dbqueue._finding
LANGUAGE sql STABLE
BEGIN ATOMIC
	SELECT ROW('data source ' || dbqueue._data_source_name((reply).place), 'error',
			   'it could not be checked: ' || (reply).problem || CASE count(*)
				   WHEN 0 THEN ''
				   WHEN 1 THEN ' (1 definition waits to be implemented there)'
				   ELSE format(' (%s definitions wait to be implemented there)', count(*)) END,
			   (reply).remedy)::dbqueue._finding
	FROM dbqueue._due_plan_health((reply).place);
END;

-- A view's rows in a report, without those that stand for a definition.
CREATE FUNCTION dbqueue._reported_rows(place text, report jsonb, view_name text) RETURNS jsonb
LANGUAGE sql IMMUTABLE
BEGIN ATOMIC
	SELECT coalesce(jsonb_agg(r.value ORDER BY r.ordinality), '[]')
	FROM jsonb_array_elements(nullif(report -> view_name, 'null')) WITH ORDINALITY r
	WHERE CASE view_name
		WHEN 'queues' THEN r.value -> 'implemented' = 'true' AND dbqueue._place_of(r.value ->> 'address') = place
		WHEN 'services' THEN r.value -> 'state' <> 'null'
		ELSE true END;
END;

-- A row for each data source, this database first, with its state as in dbqueue.domain_status(). The other columns
-- are arrays with the rows of dbqueue.domain_health() and of its own views. The dbqueue command reads them too.
CREATE FUNCTION dbqueue._survey_domain(wait interval DEFAULT '5 s')
RETURNS TABLE (data_source text, state text, problems jsonb, queues jsonb, services jsonb, qtms jsonb,
			   queue_activity jsonb)
LANGUAGE plpgsql ROWS 10 SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
	began timestamptz := clock_timestamp();
	reserve interval;
	deadline timestamptz;
	max_age text;
	places text[];
	requests jsonb[];
	reply dbqueue._reply;
BEGIN
	IF wait IS NULL THEN
		RAISE null_value_not_allowed USING MESSAGE = 'wait must not be null', HINT = 'Pass a length of time, such as ''5 s''.';
	ELSIF wait <= '0' OR wait > '1 day' THEN
		RAISE invalid_parameter_value USING MESSAGE = 'wait must be longer than zero, and at most a day',
			HINT = 'Pass a length of time, such as ''5 s''.';
	END IF;

	-- A threshold that the caller has SET holds at the sites too. The setting is listed once the library is loaded.
	PERFORM dbqueue._library_version();
	max_age := (SELECT s.setting FROM pg_settings s WHERE s.name = 'dbqueue.health_max_age' AND s.source = 'session');
	SELECT array_agg(p.place ORDER BY p.ordinality),
		   array_agg(jsonb_build_object('op', 'health', 'plans', dbqueue._implemented_plans(p.place),
										'max_age', CASE WHEN p.ordinality > 1 THEN max_age END) ORDER BY p.ordinality)
	INTO places, requests FROM dbqueue._administered_places() WITH ORDINALITY p (place, ordinality);

	-- The last part of the wait is for putting the answers together.
	reserve := least(wait / 4, interval '250 ms' + cardinality(places) * interval '10 ms');
	deadline := began + make_interval(secs => extract(epoch FROM wait - reserve));

	FOR reply IN SELECT * FROM dbqueue._ask_places(places, requests, deadline) LOOP
		data_source := dbqueue._data_source_name(reply.place);
		IF reply.state = 'up' THEN
			BEGIN
				SELECT coalesce(jsonb_agg(h), '[]') INTO problems
				FROM dbqueue._reported_health(reply.place, reply.answer,
											  requests[array_position(places, reply.place)] -> 'plans',
											  deadline + reserve / 2) h;
				queues := dbqueue._reported_rows(reply.place, reply.answer, 'queues');
				services := dbqueue._reported_rows(reply.place, reply.answer, 'services');
				qtms := dbqueue._reported_rows(reply.place, reply.answer, 'qtms');
				queue_activity := dbqueue._reported_rows(reply.place, reply.answer, 'queue_activity');
				IF (reply.answer ? 'health') IS NOT TRUE THEN
					RAISE data_exception USING MESSAGE = 'it says nothing of its health';
				END IF;
			EXCEPTION WHEN data_exception THEN
				reply := (reply.place, 'unreachable', NULL, 'its answer is not understood: ' || SQLERRM,
						  'Update dbqueue to the same version in both databases.');
			END;
		END IF;
		IF reply.state <> 'up' THEN
			problems := jsonb_build_array(dbqueue._unchecked_health(reply));
			SELECT e, e, e, e INTO queues, services, qtms, queue_activity FROM jsonb_build_array() e;
		END IF;
		state := reply.state;
		RETURN NEXT;
	END LOOP;
END
$$;

CREATE FUNCTION dbqueue.domain_health(wait interval DEFAULT '5 s')
RETURNS TABLE (data_source text, entity text, severity text, problem text, remedy text)
LANGUAGE plpgsql ROWS 10 SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
	RETURN QUERY
	SELECT s.data_source, h.entity, h.severity, h.problem, h.remedy
	FROM dbqueue._survey_domain(wait) s, jsonb_populate_recordset(NULL::dbqueue._finding, s.problems) h
	ORDER BY h.severity COLLATE "C", s.data_source COLLATE "C", h.entity COLLATE "C", h.problem COLLATE "C";
END
$$;
COMMENT ON FUNCTION dbqueue.domain_health IS
	'ask every data source at once for its problems, errors first; empty when all is well';
