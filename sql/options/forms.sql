-- Forms of value that the description of the options refers to.

-- A relative ipc path would lie in the data directory. 107 bytes is what a socket address holds.
CREATE FUNCTION dbqueue._is_valid_url(url text) RETURNS boolean
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	host CONSTANT text := '(?:[A-Za-z0-9._-]*|[*]|[[][0-9A-Fa-f:.]+[]])';
	port text;
BEGIN
	IF url IS NULL OR octet_length(url) > 1024 THEN
		RETURN false;
	ELSIF starts_with(url, 'ipc://') THEN
		RETURN url ~ '^ipc:///.*[^/]$' AND octet_length(url) - length('ipc://') <= 107;
	END IF;
	port := coalesce(substring(url FROM '^(?:tcp|tls[+]tcp)://' || host || ':([0-9]{1,5})$'),
					 substring(url FROM '^wss?://' || host || ':([0-9]{1,5})(?:/[!-~]*)?$'));
	RETURN coalesce(port::integer BETWEEN 1 AND 65535, false);
END
$$;

-- The SET clause undoes set_config on return.
CREATE FUNCTION dbqueue._is_time_zone(zone text) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET timezone = 'UTC' AS $$
BEGIN
	RETURN set_config('timezone', zone, true) IS NOT NULL;
EXCEPTION WHEN data_exception THEN
	RETURN false;
END
$$;

-- Has no search_path of its own, since it is to use the caller's. An unknown name comes back as it is.
CREATE FUNCTION dbqueue._qualified_function(name text) RETURNS text
LANGUAGE sql STABLE STRICT
RETURN coalesce(
	(SELECT format('%s.%I', p.pronamespace::regnamespace, p.proname) FROM pg_catalog.pg_proc p
	 WHERE p.oid = to_regprocedure(CASE WHEN name LIKE '%)' THEN name ELSE name || '(dbqueue.message)' END)
		AND p.pronargs = 1 AND p.proargtypes[0] = 'dbqueue.message'::regtype),
	name);

-- The name of a site's table or function, with or without its schema, in one spelling; or NULL if it is no such name.
-- It is not looked up, since this database's objects are not the site's.
CREATE FUNCTION dbqueue._name_of_site_object(name text) RETURNS text
LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off AS $$
BEGIN
	RETURN (SELECT string_agg(quote_ident(p.part), '.' ORDER BY p.ordinality)
			FROM unnest(parse_ident(name)) WITH ORDINALITY p (part)
			HAVING count(*) <= 2 AND max(octet_length(p.part)) < 64);
EXCEPTION WHEN invalid_parameter_value THEN
	RETURN NULL;
END
$$;

CREATE FUNCTION dbqueue._function_beside(place text, name text) RETURNS text
LANGUAGE sql
RETURN CASE WHEN place IS NULL THEN dbqueue._qualified_function(name) ELSE dbqueue._name_of_site_object(
	regexp_replace(name, '[(] *("?dbqueue"?[.])?"?message"? *[)] *$', '', 'i')) END;

CREATE FUNCTION dbqueue._parse_columns(columns text)
RETURNS TABLE (name text, type text, is_required boolean)
LANGUAGE c STABLE ROWS 10 AS 'MODULE_PATHNAME', 'dbqueue_parse_columns';

-- A message type's columns, each as "name type [not null]".
CREATE FUNCTION dbqueue._column_definitions(columns text) RETURNS text[]
LANGUAGE sql STABLE
RETURN ARRAY(SELECT concat_ws(' ', quote_ident(c.name), c.type, CASE WHEN c.is_required THEN 'not null' END)
			 FROM dbqueue._parse_columns(columns) WITH ORDINALITY c ORDER BY c.ordinality);

CREATE FUNCTION dbqueue._column_list(columns text) RETURNS text
LANGUAGE sql STABLE
RETURN array_to_string(dbqueue._column_definitions(columns), ', ');

-- Folds the names of message types, and drops repeats.
CREATE FUNCTION dbqueue._type_names(message_types text[]) RETURNS text[]
LANGUAGE sql STABLE
RETURN ARRAY(SELECT dbqueue._local_name('message type', t.name)
			 FROM unnest(message_types) WITH ORDINALITY t (name, position)
			 GROUP BY 1 ORDER BY min(t.position));

-- The bare name of an entity that must be where a plan is or, if there is no place, in this database.
CREATE FUNCTION dbqueue._name_beside(place text, kind text, address text) RETURNS text
LANGUAGE sql
RETURN CASE WHEN place IS NULL THEN dbqueue._local_name(kind, address)
	   ELSE dbqueue._name_at(place, kind, coalesce(address, '')) END;

-- Parts with opposite signs, as in '200 years -73000 days', could hide any length.
CREATE FUNCTION dbqueue._is_period(period interval, shortest interval) RETURNS boolean
LANGUAGE sql STABLE SET intervalstyle = iso_8601
RETURN period BETWEEN shortest AND '100 years' AND period::text !~ '-';

CREATE FUNCTION dbqueue._iso_interval(period interval) RETURNS text
LANGUAGE sql STABLE SET intervalstyle = iso_8601
RETURN period::text;

-- NULL unless it is a plain list of waits that src/catalog/queue_def.c takes.
CREATE FUNCTION dbqueue._normal_backoff(waits interval[]) RETURNS interval[]
LANGUAGE sql STABLE
RETURN CASE WHEN array_ndims(waits) = 1 AND cardinality(waits) <= 100
				 AND NOT EXISTS (SELECT FROM unnest(waits) wait WHERE dbqueue._is_period(wait, '0') IS NOT TRUE)
	   THEN waits END;

-- NULL unless it is from 1 ms to 7 days.
CREATE FUNCTION dbqueue._in_whole_milliseconds(period interval) RETURNS interval
LANGUAGE sql IMMUTABLE
RETURN CASE WHEN extract(epoch FROM period) BETWEEN 0.001 AND 7 * 86400
	   THEN make_interval(secs => round(extract(epoch FROM period), 3)) END;

CREATE FUNCTION dbqueue._is_subject_pattern(kind text, name text, pattern text) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	max_bytes CONSTANT integer := 1024;
BEGIN
	IF octet_length(pattern) > max_bytes THEN
		RAISE program_limit_exceeded USING
			MESSAGE = format('the subject pattern of %s "%s" is too long', kind, name),
			HINT = format('Use at most %s bytes.', max_bytes);
	END IF;
	RETURN pattern ~ '^(?:(?:[^.*>]+|[*])[.])*(?:[^.*>]+|[*>])$';
END
$$;

-- A poller's order_by, with "asc" or "desc" after each column.
CREATE FUNCTION dbqueue._sort_keys(poller text, keys text[]) RETURNS text[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF cardinality(keys) > 32 THEN
		RAISE program_limit_exceeded USING MESSAGE = format('order_by of poller "%s" is too long', poller),
			HINT = 'Name at most 32 columns.';
	END IF;
	RETURN ARRAY(
		SELECT parts[1] || ' ' || lower(parts[2] COLLATE "C")
		FROM unnest(keys) WITH ORDINALITY k (key, position),
			 coalesce(regexp_match(k.key, '^(.+) (asc|desc)$', 'i'), ARRAY[k.key, 'asc']) parts
		ORDER BY k.position);
END
$$;

-- A value for an option of type jsonb, or NULL if it is invalid. As for any option, a string is the text of
-- what it stands for. So a JSON string or null stays in that form, and is not mistaken the next time.
CREATE FUNCTION dbqueue._normal_json(given jsonb) RETURNS jsonb
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	meant jsonb;
BEGIN
	meant := CASE jsonb_typeof(given) WHEN 'string' THEN (given #>> '{}')::jsonb ELSE given END;
	RETURN CASE WHEN jsonb_typeof(meant) IN ('string', 'null') THEN to_jsonb(meant::text) ELSE meant END;
EXCEPTION WHEN data_exception THEN
	RETURN NULL;
END
$$;

-- "N/s", "N/min", "N/h" or "N/SECONDS s", which src/catalog/limits.c reads; or NULL if it is no rate.
CREATE FUNCTION dbqueue._normal_rate(rate text) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	parts text[] := regexp_match(CASE WHEN length(rate) <= 200 THEN rate END,
								 '^ *([0-9]+) */ *([0-9A-Za-z][^/]*)$');
	period interval;
	seconds numeric;
BEGIN
	-- A bare number would be read as seconds, which its writer may not have meant.
	IF parts[2] ~ '^[0-9. ]+$' THEN
		RETURN NULL;
	END IF;
	period := (CASE WHEN parts[2] ~ '^[A-Za-z]+ *$' THEN '1 ' ELSE '' END || parts[2])::interval;
	seconds := trim_scale(extract(epoch FROM period));
	RETURN CASE WHEN parts[1]::integer > 0 AND seconds BETWEEN 0.001 AND 86400 AND dbqueue._is_period(period, '0')
		THEN format('%s/%s', parts[1]::integer,
					CASE seconds WHEN 1 THEN 's' WHEN 60 THEN 'min' WHEN 3600 THEN 'h' ELSE seconds::text || ' s' END) END;
EXCEPTION WHEN data_exception THEN
	RETURN NULL;
END
$$;
