-- What a database tells of itself when dbqueue.domain_health() asks. None of it changes anything, or needs a grant.

-- The options in which an entity differs from the catalog's definition, by name and in sentences.
CREATE FUNCTION dbqueue._deviation(kind text, name text, present jsonb, definition jsonb,
								   OUT options text[], OUT detail text)
LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp SET lock_timeout = '50ms' AS $$
DECLARE
	wanted jsonb;
	differences jsonb;
BEGIN
	-- Options are slow to compare one by one, and a queue's are usually stored just as its definition has them.
	IF jsonb_strip_nulls(present) = jsonb_strip_nulls(definition) THEN
		RETURN;
	END IF;
	wanted := dbqueue._options_to_apply(kind, definition);
	IF kind IN ('queue', 'qtm') THEN
		present := dbqueue._described_options(kind, present);
	END IF;

	-- A cron's body is hidden from a role that may not read its queue.
	IF present -> 'body' = 'null' THEN
		wanted := wanted - 'body';
	END IF;
	-- To compare two conditions takes binding one, which may run code, and that is for its owner's call alone.
	IF present ->> 'condition' <> '<lost>' AND wanted ->> 'condition' IS NOT NULL THEN
		wanted := wanted - 'condition';
	END IF;
	-- A table or a function with no schema was found by the search_path of a role that need not be this one.
	wanted := wanted - ARRAY(
		SELECT o FROM unnest('{function,source_table}'::text[]) o, parse_ident(present ->> o) found (parts)
		WHERE parse_ident(wanted ->> o) = found.parts[cardinality(found.parts):]);
	differences := dbqueue._differences(kind, name, present, wanted, NULL);
	options := ARRAY(SELECT jsonb_object_keys(differences));
	detail := dbqueue._explain_differences(kind, present, differences);
END
$$;

-- Those of the catalog's definitions, each a {kind, name, definition}, that this database does not match.
-- The detail is only for people to read.
CREATE FUNCTION dbqueue._deviations(plans jsonb)
RETURNS TABLE (kind text, name text, is_missing boolean, options text[], detail text)
LANGUAGE sql
BEGIN ATOMIC
	WITH local (kind, name, options, is_paused) AS MATERIALIZED (
		SELECT 'queue', q.name, q.options, false FROM dbqueue._queues() q
		UNION ALL
		SELECT 'qtm', q.name, to_jsonb(q), q.is_stopped FROM dbqueue._all_qtms q
		UNION ALL
		SELECT d.kind, d.name, d.options, s.state IN ('paused', 'held')
		FROM dbqueue._service_definitions d JOIN dbqueue.services s USING (name)
		WHERE d.place IS NULL AND s.state IS NOT NULL
	), plan AS MATERIALIZED (
		SELECT p.kind, p.name, p.definition, l.is_paused,
			   CASE WHEN dbqueue._family(p.kind) IN ('queue', 'qtm', 'service') THEN l.options
					ELSE (dbqueue._present(p.kind, p.name)).options END AS present
		FROM jsonb_to_recordset(plans) p (kind text, name text, definition jsonb) LEFT JOIN local l USING (kind, name)
	), judged AS MATERIALIZED (
		SELECT p.kind, p.name, p.present IS NULL AS is_missing, d.options,
			   CASE WHEN p.present IS NOT NULL THEN concat_ws(' ', d.detail,
				   CASE WHEN p.definition -> 'is_paused' = 'true' AND NOT p.is_paused
						THEN 'It runs, though the catalog has it stopped.' END) END AS detail
		FROM plan p LEFT JOIN dbqueue._deviation(p.kind, p.name, p.present, p.definition) d ON true
	)
	SELECT * FROM judged j WHERE j.is_missing OR j.detail <> '';
END;

-- The rows of the monitoring views, and what differs from the request's "plans". Its "max_age" stands in for
-- dbqueue.health_max_age. net/database/ask_all.c reads the same views of a site that runs 0.1.0.
CREATE FUNCTION dbqueue._report(request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off SET intervalstyle = postgres AS $$
BEGIN
	PERFORM set_config('dbqueue.health_max_age', request ->> 'max_age', true) WHERE request ->> 'max_age' IS NOT NULL;
	RETURN jsonb_build_object(
		'version', (SELECT e.extversion FROM pg_extension e WHERE e.extname = 'dbqueue'),
		'health', (SELECT jsonb_agg(h) FROM dbqueue.health h),
		'queues', (SELECT jsonb_agg(q) FROM dbqueue.queues q),
		'queue_activity', (SELECT jsonb_agg(a) FROM dbqueue.queue_activity a),
		'services', (SELECT jsonb_agg(s) FROM dbqueue.services s),
		'qtms', (SELECT jsonb_agg(q) FROM dbqueue.qtms q),
		'deviations', CASE WHEN request -> 'plans' <> '[]'
						   THEN (SELECT jsonb_agg(d) FROM dbqueue._deviations(request -> 'plans') d) END);
END
$$;
