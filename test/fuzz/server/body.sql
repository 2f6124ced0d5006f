-- JSON bodies of a typed message.
\ir types.psql

CREATE FUNCTION target(input bytea) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
	body jsonb := as_text(input);
BEGIN
	PERFORM dbqueue.enqueue('packed', body, 'wide');
	PERFORM accepted();
	PERFORM dbqueue.enqueue('shown', body);
	PERFORM check_messages('shown'), check_messages('packed');
END $$;

SELECT add_seeds(jsonb_build_object('n', 1, name, json)::text) FROM sample;
