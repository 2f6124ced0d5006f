-- The quick JSON parser and writer, against jsonb's own.
CREATE FUNCTION target(input bytea) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
	rewritten text := rewrite_json(as_text(input));
BEGIN
	IF rewritten IS NOT NULL THEN
		PERFORM accepted();
		ASSERT rewritten = as_text(input)::jsonb::text;
	END IF;
END $$;

SELECT add_seeds('{"b": [1, -0.50, true, false, null], "a": {}, "b": "é, and more than 16 bytes"}',
				 '[[], [[0]], "", 12345678901234567890123]', '{"a": "\n", "b": 1e3}', '[01]', '[1,]');
