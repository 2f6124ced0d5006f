-- What a queue needs for its key and its limits. A queue that uses none of them has none of this.

CREATE FUNCTION dbqueue._key_entry(source anyelement, path text, due timestamptz, attempts integer, lease bigint,
								   msg_no bigint) RETURNS bytea
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'dbqueue_key_entry';

CREATE FUNCTION dbqueue._release_row() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_release_row';

CREATE FUNCTION dbqueue._has_limits(options jsonb) RETURNS boolean
LANGUAGE sql IMMUTABLE
RETURN num_nonnulls(options ->> 'key', options ->> 'concurrency', options ->> 'rate') > 0;

-- The rules for the key that involve other options, or the queue's message types.
CREATE FUNCTION dbqueue._check_key(queue text, options jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	key text := options ->> 'key';
	is_visible boolean := options ->> 'layout' = 'visible';
	field text := CASE WHEN is_visible THEN substr(key, length('body.') + 1) ELSE split_part(key, '.', 2) END;
	is_nested boolean := key <> 'body.' || field;
	fields text[];
	types regtype[];
BEGIN
	IF key IS NOT NULL AND options ->> 'ordering' = 'priority' THEN
		RAISE feature_not_supported USING
			MESSAGE = format('queue "%s" cannot have both a key and priority ordering', queue),
			HINT = 'Use a queue for each priority, or leave out the key.';
	ELSIF starts_with(key, 'body.') IS NOT TRUE OR options -> 'message_types' ? 'json' THEN
		RETURN;
	END IF;

	SELECT array_agg(DISTINCT f.name), array_agg(f.type) FILTER (WHERE f.name = field) INTO fields, types
	FROM jsonb_array_elements_text(options -> 'message_types') t, dbqueue._message_fields(t) f;
	IF types IS NULL THEN
		RAISE invalid_parameter_value USING MESSAGE = format('invalid key for queue "%s"', queue),
			DETAIL = format('None of its message types has a field "%s".', field),
			HINT = format('Put one of these after "body.": %s.', array_to_string(fields, ', '));
	ELSIF is_visible AND NOT types <@ '{text, varchar, bpchar, smallint, integer, bigint, numeric, real, float8, uuid, boolean}'
	THEN
		RAISE invalid_parameter_value USING MESSAGE = format('invalid key for queue "%s"', queue),
			DETAIL = format('Column "%s" is of type %s.', field, types[1]),
			HINT = 'In a visible queue, the key is a column of a text, number, uuid or boolean type.';
	ELSIF is_nested AND NOT types && '{json, jsonb}' THEN
		RAISE invalid_parameter_value USING MESSAGE = format('invalid key for queue "%s"', queue),
			DETAIL = format('Field "%s" is of type %s, which has no fields of its own.', field, types[1]),
			HINT = format('Give body.%s.', field);
	END IF;
END
$$;

-- The key of the key lane, or NULL. src/queue/lane/lane.c forms the same.
CREATE FUNCTION dbqueue._key_lane_expression(options jsonb) RETURNS text
LANGUAGE sql STABLE
BEGIN ATOMIC
	SELECT format('dbqueue._key_entry(%s, %L, msg_due, msg_attempts, msg_lease, msg_no)',
				  CASE WHEN k.word = 'queue' THEN '''queue''::text'
					   WHEN k.is_column THEN quote_ident(k.path)
					   WHEN k.word = 'body' THEN k.word
					   ELSE 'msg_' || k.word END,
				  CASE WHEN k.is_column THEN '' ELSE k.path END)
	FROM (SELECT split_part(key, '.', 1), regexp_replace(key, '^[a-z]+[.]?', ''),
				 starts_with(key, 'body.') AND options ->> 'layout' = 'visible'
		  FROM (SELECT options ->> 'key') o (key) WHERE key IS NOT NULL) k (word, path, is_column);
END;

-- Makes or drops the indexes and the trigger, where the options differ from the previous ones.
CREATE FUNCTION dbqueue._equip_for_limits(queue regclass, previous jsonb, options jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET client_min_messages = warning AS $$
BEGIN
	IF previous -> 'key' IS DISTINCT FROM options -> 'key' THEN
		PERFORM dbqueue._index_lane(queue, '$key', dbqueue._key_lane_expression(options), NULL);
	END IF;
	IF previous ? 'concurrency' <> options ? 'concurrency' THEN
		PERFORM dbqueue._index_lane(queue, '$leased',
			CASE WHEN options ? 'concurrency' THEN 'dbqueue._lane_key(NULL, 0, msg_due, msg_no)' END,
			'msg_lease <> 0');
	END IF;

	IF dbqueue._has_limits(previous) AND NOT dbqueue._has_limits(options) THEN
		EXECUTE format('DROP TRIGGER IF EXISTS dbqueue_release ON %s', queue);
	ELSIF dbqueue._has_limits(options) AND NOT dbqueue._has_limits(previous) THEN
		EXECUTE format('CREATE OR REPLACE TRIGGER dbqueue_release AFTER DELETE ON %s '
					   'FOR EACH ROW WHEN (OLD.msg_due IS NOT NULL) EXECUTE FUNCTION dbqueue._release_row()', queue);
		EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER dbqueue_release', queue);
	END IF;
END
$$;

-- Makes those indexes and that trigger again, in place of any that the queue has. dbqueue.health suggests it.
CREATE FUNCTION dbqueue._mend_limits(queue regclass) RETURNS void
LANGUAGE sql
RETURN dbqueue._equip_for_limits(queue, '{}', dbqueue._queue_options(queue));
