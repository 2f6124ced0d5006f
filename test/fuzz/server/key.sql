-- A queue's option "key", against a plainer walk. The input is the option, a line feed, and a JSON
-- value, which becomes the body and, if it is an object, the headers.
SELECT dbqueue.create_queue('q');

CREATE FUNCTION target(input bytea) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
	path text := split_part(as_text(input), E'\n', 1);
	parts text[] := string_to_array(path, '.');
	body jsonb := split_part(as_text(input), E'\n', 2);
	headers jsonb := CASE WHEN jsonb_typeof(body) = 'object' THEN jsonb_build_object('h', body) END;
	value jsonb := jsonb_build_object('body', body, 'headers', headers, 'subject', 's', 'id', 7,
									  'sender', session_user, 'queue', '{}'::jsonb);
	part text;
	shown text;
BEGIN
	PERFORM dbqueue.set_option('queue', 'q', 'key', path);
	PERFORM dbqueue.enqueue('q', body, subject => 's', id => 7, headers => headers) FROM generate_series(1, 2);
	PERFORM accepted();
	PERFORM dbqueue.flush();
	ASSERT path = (SELECT key FROM dbqueue.queue_options);

	FOREACH part IN ARRAY parts LOOP
		value := nullif(value -> part, 'null');
	END LOOP;

	-- Of two messages with one key, only the first is handed out.
	ASSERT (SELECT count(*) FROM dbqueue.receive('q', 2)) = CASE WHEN value IS NULL THEN 2 ELSE 1 END;
	SELECT key INTO STRICT shown FROM dbqueue.keys('q');
	ASSERT CASE coalesce(jsonb_typeof(value), 'missing')
		WHEN 'missing' THEN shown IS NULL
		WHEN 'number' THEN shown = trim_scale(value::numeric)::text
		WHEN 'string' THEN shown = value #>> '{}'
		WHEN 'boolean' THEN shown = value::text
		ELSE shown IS NOT NULL END;
END $$;

SELECT add_seeds(E'body.a\n{"a": 7.50}', E'body.a.é\n{"a": {"é": "x"}}', E'headers.h.b\n{"b": true}',
				 E'body.a.0\n{"a": [1]}', E'body.a\n{"a": null}', E'body.a\n{"a": [1, {}]}', E'body.a\n"a"',
				 E'subject\n1', E'id\n1', E'sender\n1', E'origin\n1', E'queue\n1');
