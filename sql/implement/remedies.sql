-- Wording a site's remedy for someone who is connected to the catalog.

-- Gives the calls in a remedy addresses in place of bare names. An address means the same in every database, whereas
-- a site's dbqueue.purge('failed') that is pasted at the catalog would empty the catalog's own queue of that name.
CREATE FUNCTION dbqueue._with_addresses(remedy text, data_source text) RETURNS text
LANGUAGE sql IMMUTABLE
RETURN regexp_replace(remedy,
	E'(dbqueue[.](?:(?:define|set_option)[(]''(?!domain|data_source|message_type)[a-z_]+'', '
	'|(?!(?:define|set_option|implement|cron_times|[a-z_]*(?:domain|data_source|message_[a-z]+))[(])[a-z][a-z_]*[(])'')'
	'(?=[^'':]+'')',
	E'\\1' || data_source || ':', 'g');

-- How the catalog can make a call about a site's entity: "at once", "by plan", or NULL if it cannot. At a site
-- of 0.1.0, resuming a plan only ends a pause. A site with a held service may be a copy, which takes no orders.
CREATE FUNCTION dbqueue._reach(place text, report jsonb, function_name text, kind text, name text) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	RETURN CASE
		WHEN function_name IN ('browse', 'cancel', 'discard', 'history', 'inspect', 'keys', 'redrive', 'redrive_messages',
							   'reschedule', 'resume_capture', 'rewind', 'rewind_listener', 'rewind_to', 'run_now', 'skip',
							   'skip_message')
			THEN 'at once'
		WHEN function_name IN ('start_qtm', 'stop_qtm') AND name = 'default' THEN 'by plan'
		WHEN function_name = 'define' AND _reach.kind = 'queue' AND NOT report -> 'queues' @> jsonb_build_array(
				jsonb_build_object('name', name))
			THEN 'by plan'
		WHEN function_name = 'resume' AND NOT report -> 'services' @> jsonb_build_array(
				jsonb_build_object('name', name, 'state', 'paused'))
			AND (report ->> 'version' = '0.1.0' OR report -> 'services' @> jsonb_build_array(
				jsonb_build_object('name', name, 'state', 'held')))
			THEN NULL
		WHEN EXISTS (
			SELECT FROM dbqueue._live_plan p
			WHERE p.place = _reach.place AND p.name = _reach.name AND CASE
				WHEN function_name IN ('define', 'set_option') THEN p.kind = _reach.kind
				WHEN function_name IN ('start_qtm', 'stop_qtm') THEN p.kind = 'qtm'
				WHEN function_name = 'drop_capture' THEN p.kind = 'capture'
				WHEN function_name IN ('pause', 'resume', 'drop_service') THEN dbqueue._family(p.kind) = 'service' END)
			THEN 'by plan'
		WHEN function_name IN ('pause', 'resume', 'start_qtm', 'stop_qtm') THEN 'at once'
	END;
END
$$;

-- The remedy in a form that works at the catalog, or NULL if it has a step that must be taken at the site.
CREATE FUNCTION dbqueue._remedy_at_catalog(place text, report jsonb, remedy text) RETURNS text
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	site text := dbqueue._data_source_name(place);
	addressed text := dbqueue._with_addresses(remedy, site);
	implementing text := format('SELECT * FROM dbqueue.implement(%L)', ARRAY[site]);
	at_catalog text := addressed;
	remainder text := addressed;
	call record;
BEGIN
	FOR call IN
		SELECT DISTINCT m[1] AS whole, m[2] AS opening, dbqueue._reach(place, report, m[3], m[4], m[5]) AS reach
		FROM regexp_matches(addressed,
			'((SELECT |[Cc]all |)dbqueue[.]([a-z_]+)[(](?:''([a-z_]+)'', )?''[^'':]+:([^'':]+)'''
			'(?:''[^'']*''|[^''()]|[(][a-z_]*[)])*[)])', 'g') m
	LOOP
		CONTINUE WHEN call.reach IS NULL;
		remainder := replace(remainder, call.whole, '');
		IF call.reach = 'by plan' THEN
			at_catalog := replace(at_catalog, call.whole, concat(
				CASE call.opening WHEN 'Call ' THEN 'Run ' WHEN 'call ' THEN 'run ' END,
				'SELECT ', substr(call.whole, length(call.opening) + 1), '; ', implementing));
		END IF;
	END LOOP;

	-- What is left must name no object of the site, and have no other statement.
	IF remainder <> addressed AND regexp_replace(remainder, 'SELECT [*] FROM|FROM|WHERE', '', 'g') !~ 'dbq(ueue)?[.]|pg_|[A-Z]{4}' THEN
		RETURN regexp_replace(at_catalog, 'this (server|database)', 'the site', 'g');
	END IF;
	RETURN NULL;
END
$$;

-- is_planned: the catalog defines the entity that has the problem.
CREATE FUNCTION dbqueue._remedy_at_site(data_source text, is_planned boolean, remedy text) RETURNS text
LANGUAGE sql IMMUTABLE
RETURN 'At data source ' || data_source || ': ' || dbqueue._with_addresses(remedy, data_source)
	|| CASE WHEN is_planned AND remedy ~ 'set_option'
	   THEN ' If you change an option, change it at the catalog too, or dbqueue.implement() will put it back.' ELSE '' END;

-- As much of the remedy as works at the catalog, and then the rest for the site. It is cut only before a sentence that
-- starts with "To", since that is a course of its own.
CREATE FUNCTION dbqueue._placed_remedy(place text, report jsonb, is_planned boolean, remedy text) RETURNS text
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	site text := dbqueue._data_source_name(place);
	courses text[] := regexp_split_to_array(remedy, '(?<=[.]) (?=To )');
	at_catalog text;
BEGIN
	FOR taken IN REVERSE cardinality(courses) .. 1 LOOP
		at_catalog := dbqueue._remedy_at_catalog(place, report, array_to_string(courses[:taken], ' '));
		CONTINUE WHEN at_catalog IS NULL;
		RETURN concat_ws(' ', at_catalog,
						 dbqueue._remedy_at_site(site, is_planned, nullif(array_to_string(courses[taken + 1:], ' '), '')));
	END LOOP;
	RETURN dbqueue._remedy_at_site(site, is_planned, remedy);
END
$$;
