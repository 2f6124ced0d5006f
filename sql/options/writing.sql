-- Options as they are written out for people: in an export, and in an event.

-- "1 hour 30 mins", which every session reads alike.
CREATE FUNCTION dbqueue._spoken_interval(period interval) RETURNS text
LANGUAGE sql STABLE SET intervalstyle = postgres_verbose
RETURN ltrim(period::text, '@ ');

-- A value, or the text of one, in a form that depends on no setting.
CREATE FUNCTION dbqueue._written_value(type text, value jsonb) RETURNS jsonb
LANGUAGE sql STABLE SET timezone = 'UTC'
RETURN CASE
	WHEN coalesce(value, 'null') = 'null' THEN 'null'
	WHEN type = 'interval' THEN to_jsonb(dbqueue._spoken_interval((value #>> '{}')::interval))
	WHEN type = 'interval[]' THEN to_jsonb(ARRAY(
		SELECT dbqueue._spoken_interval(w::interval) FROM jsonb_array_elements_text(value) w))
	WHEN type = 'timestamptz' THEN to_jsonb((value #>> '{}')::timestamptz)
	ELSE value END;

-- Each option of an entity, from all those that it has. One that is left out of storage gets its default.
CREATE FUNCTION dbqueue._written_options(kind text, options jsonb)
RETURNS TABLE ("position" integer, name text, value jsonb, is_default boolean)
LANGUAGE sql STABLE
BEGIN ATOMIC
	SELECT o.position, o.name, v.value, v.value = d.value
	FROM dbqueue._option o,
		 dbqueue._written_value(o.type, dbqueue._typed_default(o.type, o.default_value)) d (value),
		 dbqueue._written_value(o.type, CASE
			 WHEN o.may_be_null THEN options -> o.name
			 ELSE coalesce(nullif(options -> o.name, 'null'), d.value) END) v (value)
	WHERE o.kind = _written_options.kind AND o.stored IS DISTINCT FROM 'not at all';
END;

CREATE FUNCTION dbqueue._shown_value(value jsonb) RETURNS text
LANGUAGE sql IMMUTABLE
RETURN CASE WHEN length(value::text) > 500 THEN left(value::text, 500) || '...' ELSE value::text END;

-- The options that are not at their defaults. A cron's body is a message, and is kept out of events.
CREATE FUNCTION dbqueue._list_options(kind text, options jsonb) RETURNS text
LANGUAGE sql STABLE
BEGIN ATOMIC
	SELECT string_agg(format('%s %s', o.name, dbqueue._shown_value(o.value)), ', ' ORDER BY o.position)
	FROM dbqueue._written_options(kind, options) o WHERE NOT o.is_default AND o.name <> 'body';
END;

-- NULL if there are none.
CREATE FUNCTION dbqueue._list_changes(kind text, previous jsonb, options jsonb) RETURNS text
LANGUAGE sql STABLE
BEGIN ATOMIC
	SELECT string_agg(CASE o.name WHEN 'body' THEN 'another body' ELSE
		format('%s from %s to %s', o.name, dbqueue._shown_value(p.value), dbqueue._shown_value(o.value)) END,
		', ' ORDER BY o.position)
	FROM dbqueue._written_options(kind, options) o JOIN dbqueue._written_options(kind, previous) p USING (name)
	WHERE o.value <> p.value;
END;
