-- Rates. What is stored must mean what was given, and the engine must be able to read it.
SELECT dbqueue.define('queue', 'q', '{"key": "queue"}');

CREATE FUNCTION period_of(rate text) RETURNS interval
RETURN regexp_replace(split_part(rate, '/', 2), '^ *([A-Za-z]+) *$', '1 \1')::interval;

CREATE FUNCTION target(input bytea) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
	given text := as_text(input);
	stored text;
BEGIN
	PERFORM dbqueue.define('queue', 'q', jsonb_build_object('rate', given, 'key_rate', given));
	PERFORM accepted();
	SELECT rate INTO STRICT stored FROM dbqueue.queue_options WHERE key_rate = rate;
	ASSERT split_part(stored, '/', 1)::integer = split_part(given, '/', 1)::integer;
	ASSERT period_of(stored) = period_of(given);
	ASSERT split_part(stored, '/', 1)::integer > 0 AND period_of(stored) BETWEEN '1 ms' AND '1 day';
	ASSERT dbqueue.define('queue', 'q', jsonb_build_object('rate', stored)) = 'unchanged';
	PERFORM dbqueue.enqueue('q', '1'), dbqueue.flush();
	PERFORM FROM dbqueue.dequeue('q');
END $$;

SELECT add_seeds('200/s', ' 10 / min', '2147483647/1 ms', '1/day', '5/1.5 s', '3/01:30:00', '007/PT2H',
				 '1/1 h -30 min', '1/s' || repeat(' ', 196));
