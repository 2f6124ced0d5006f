-- Subject patterns, against a plainer matcher. The input is a pattern, a space and a subject.
CREATE FUNCTION target(input bytea) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
	pattern text := split_part(as_text(input), ' ', 1);
	subject text := split_part(as_text(input), ' ', 2);
	matches boolean := subject_matches(pattern, subject);
	wanted text[] := string_to_array(pattern, '.');
	words text[] := string_to_array(subject, '.');
	count integer := cardinality(wanted);
BEGIN
	IF NOT dbqueue._is_subject_pattern('transfer', 'fuzz', pattern) THEN
		RETURN;
	END IF;
	PERFORM accepted();

	IF wanted[count] = '>' THEN
		wanted[count] := '*';
		words := words[:count - 1] || array_to_string(words[count:], '.');
	END IF;
	ASSERT matches = (SELECT bool_and((want = word OR (want = '*' AND word <> '')) IS TRUE)
					  FROM unnest(wanted, words) u (want, word));
END $$;

SELECT add_seeds('eu.*.new eu.fr.new', 'eu.> eu.fr.x', '> a', '*.* a.', 'é.b é.b.c');
