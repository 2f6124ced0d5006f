-- Asking all the databases of a domain at once, and saying why one of them gave no answer.

-- What dbqueue._ask_all() calls for this database.
CREATE FUNCTION dbqueue._answer_here(request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	RETURN CASE request ->> 'op' WHEN 'health' THEN dbqueue._report(request) ELSE dbqueue._site_status() END;
END
$$;

-- A row for each server, in turn; a null server is this database. The outcome is "answered" or "failed", or else
-- how far the request had got when the time was up: "unasked", "connecting" or "asked".
CREATE FUNCTION dbqueue._ask_all(servers text[], requests jsonb[], wait interval)
RETURNS TABLE (answer jsonb, outcome text, sqlstate text, message text, detail text, hint text)
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'dbqueue_ask_all';

-- The state is one of those that dbqueue.domain_status() gives a data source. It has an answer if it is "up",
-- and otherwise a problem and a remedy.
CREATE TYPE dbqueue._reply AS (place text, state text, answer jsonb, problem text, remedy text);

-- What the current role lacks to connect through a server. Both are NULL if it lacks nothing.
CREATE FUNCTION dbqueue._missing_access(server text, OUT problem text, OUT remedy text)
LANGUAGE sql STABLE
BEGIN ATOMIC
	SELECT format('role "%s" has %s', current_user, string_agg(l.lack, ', and ' ORDER BY l.step)),
		   format('As a superuser or the server''s owner, run %s.', string_agg(l.statement, '; ' ORDER BY l.step))
	FROM pg_catalog.pg_foreign_server s, LATERAL (
		SELECT 1, format('no USAGE on foreign server "%s"', server),
			   format('GRANT USAGE ON FOREIGN SERVER %I TO %I', server, current_user)
		WHERE NOT has_server_privilege(s.oid, 'USAGE')
		UNION ALL
		SELECT 2, format('no user mapping for server "%s"', server),
			   dbqueue._mapping_statement(quote_ident(current_user), server)
		WHERE dbqueue._missing_mapping(server) IS NOT NULL) l (step, lack, statement)
	WHERE s.srvname = server HAVING count(*) > 0;
END;

-- The reply of a database whose request has ended in an error. libpq gives no SQLSTATE for a login that is refused,
-- so such a cause gets its own remedy only if the site speaks English.
CREATE FUNCTION dbqueue._failed_reply(place text, server text, code text, message text, detail text, hint text)
RETURNS dbqueue._reply
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	access record;
	mapped_role text := (SELECT CASE m.umuser WHEN 0 THEN 'PUBLIC' ELSE quote_ident(m.usename) END
						 FROM pg_user_mappings m WHERE m.srvname = server AND (m.umuser = 0 OR m.usename = current_user)
						 ORDER BY m.umuser DESC LIMIT 1);
	reply dbqueue._reply := (place, 'unreachable', NULL, dbqueue._explain(message, detail, ''), hint);
BEGIN
	SELECT * INTO access FROM dbqueue._missing_access(server);
	IF access.problem IS NOT NULL THEN
		reply := (place, 'denied', NULL, access.problem, access.remedy);
	ELSIF code = '42501' THEN
		reply.state := 'denied';
		reply.remedy := CASE WHEN server IS NULL THEN format('Grant that right to role %I.', current_user)
			ELSE format('At data source %s: Grant that right to the role that the user mapping logs in as.',
						dbqueue._data_source_name(place)) END;
	ELSIF code = '08001' AND message ~ 'permission denied for database' THEN
		reply.state := 'denied';
		reply.remedy := format('At data source %s: Grant CONNECT on its database to the role that the user mapping logs in as.',
							   dbqueue._data_source_name(place));
	ELSIF code = '2F003' THEN
		reply.state := 'denied';
		reply.remedy := format('Give the user mapping a password, and have the site''s pg_hba.conf ask for it. '
							   'Or, as a superuser, run ALTER USER MAPPING FOR %s SERVER %I OPTIONS (password_required ''false'').',
							   mapped_role, server);
	ELSIF server IS NOT NULL AND NOT EXISTS (SELECT FROM pg_foreign_server s WHERE s.srvname = server) THEN
		reply.remedy := format('Run CREATE SERVER %I FOREIGN DATA WRAPPER dbqueue '
							   'OPTIONS (host ''...'', port ''...'', dbname ''...'').', server);
	ELSIF code = '08001' AND message ~ 'password authentication failed' THEN
		reply.remedy := format('Run ALTER USER MAPPING FOR %s SERVER %I OPTIONS (SET password ''...'').', mapped_role, server);
	ELSIF server IS NOT NULL AND (code = '3F000' OR (code = '42883' AND message ~ '_answer_catalog')) THEN
		reply.problem := format('the database of server "%s" does not have the extension dbqueue', server);
		reply.remedy := format('If that is the right database, run CREATE EXTENSION dbqueue there. '
							   'Then run SELECT * FROM dbqueue.implement(%L) here.', ARRAY[dbqueue._data_source_name(place)]);
	END IF;
	reply.remedy := coalesce(reply.remedy, 'Remove the cause. Reading dbqueue.health in that database may say more.');
	RETURN reply;
END
$$;

CREATE FUNCTION dbqueue._silent_reply(place text, server text, outcome text) RETURNS dbqueue._reply
LANGUAGE sql
BEGIN ATOMIC
	SELECT ROW(place, 'unreachable', NULL, s.problem, s.remedy)::dbqueue._reply
	FROM (SELECT 'reading its views took too long',
				 'Look in pg_stat_activity for a session that holds a lock on dbqueue''s tables, or pass a longer wait.'
		  WHERE server IS NULL
		  UNION ALL
		  SELECT format('server "%s" gave no answer in time to the attempt to connect', server),
				 'Check that it is running, that its name can be looked up, and the network on the way to it.'
		  WHERE outcome = 'connecting'
		  UNION ALL
		  SELECT format('server "%s" took the request, but gave no answer in time', server),
				 'Check the network, and look in its pg_stat_activity for a session that holds a lock on dbqueue''s tables. '
				 'If it is only slow, pass a longer wait.'
		  WHERE outcome = 'asked' AND server IS NOT NULL
		  UNION ALL
		  SELECT 'the time was up before its turn came',
				 'Pass a longer wait, or raise max_files_per_process, which limits how many sites are asked at once.'
		  WHERE outcome = 'unasked' AND server IS NOT NULL) s (problem, remedy);
END;

-- The reply of a site that was not asked, or that knows nothing of the domain.
CREATE FUNCTION dbqueue._absent_reply(place text) RETURNS dbqueue._reply
LANGUAGE sql
RETURN CASE WHEN dbqueue._is_copy()
	THEN ROW(place, 'held', NULL,
			 format('database "%s" is a copy of "%s", and connects to no site', current_database(), dbqueue._here()),
			 'If it is to replace the original, stop that, and run SELECT dbqueue.take_over_domain().')::dbqueue._reply
	ELSE ROW(place, 'defined', NULL, 'it has not joined the domain',
			 format('Run SELECT * FROM dbqueue.implement(%L).', ARRAY[dbqueue._data_source_name(place)]))::dbqueue._reply END;

-- Sends each place its request, and returns their replies in the same order. With no deadline, a site has
-- dbqueue.remote_timeout.
CREATE FUNCTION dbqueue._ask_places(places text[], requests jsonb[], deadline timestamptz)
RETURNS SETOF dbqueue._reply
LANGUAGE plpgsql ROWS 10 SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
	here text := dbqueue._here();
	asked record;
	result record;
BEGIN
	SELECT coalesce(array_agg(p.place ORDER BY p.ordinality), '{}') AS places,
		   coalesce(array_agg(d.server ORDER BY p.ordinality), '{}') AS servers,
		   coalesce(array_agg(p.request || coalesce(dbqueue._addressee(p.place), '{}') ORDER BY p.ordinality), '{}') AS requests
	INTO asked
	FROM unnest(places, requests) WITH ORDINALITY p (place, request, ordinality)
	LEFT JOIN dbqueue._data_source d ON d.place = p.place
	WHERE p.place = here OR (d.server IS NOT NULL AND NOT (SELECT dbqueue._is_copy()));

	FOR result IN
		SELECT p.place, asked.servers[a.ordinality] AS server, a.*
		FROM unnest(places) WITH ORDINALITY p (place, position)
		LEFT JOIN dbqueue._ask_all(asked.servers, asked.requests,
								   CASE WHEN deadline IS NOT NULL THEN greatest(deadline - clock_timestamp(), '0') END)
			WITH ORDINALITY a ON asked.places[a.ordinality] = p.place
		ORDER BY p.position
	LOOP
		IF result.outcome IS NULL OR result.answer = '[]' THEN
			RETURN NEXT dbqueue._absent_reply(result.place);
		ELSIF result.outcome = 'answered' THEN
			RETURN NEXT ROW(result.place, 'up', result.answer, NULL, NULL)::dbqueue._reply;
		ELSIF result.outcome = 'failed' THEN
			RETURN NEXT dbqueue._failed_reply(result.place, result.server, result.sqlstate, result.message,
											  result.detail, result.hint);
		ELSE
			RETURN NEXT dbqueue._silent_reply(result.place, result.server, result.outcome);
		END IF;
	END LOOP;
END
$$;
