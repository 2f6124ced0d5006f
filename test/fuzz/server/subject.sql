-- Subject patterns, against a plainer matcher. The input is a pattern, a space and a subject.
CREATE FUNCTION target(input bytea) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
	pattern text := split_part(as_text(input), ' ', 1);
	subject text := split_part(as_text(input), ' ', 2);
	matches boolean := subject_matches(pattern, subject);
	service dbqueue._service;
	wanted text[] := string_to_array(pattern, '.');
	words text[] := string_to_array(subject, '.');
	count integer := cardinality(wanted);
BEGIN
	service.options := jsonb_build_object('subject', pattern);
	service.kind := 'transfer';
	service.name := 'fuzz';
	PERFORM dbqueue._checked_subject(service);
	PERFORM accepted();

	IF wanted[count] = '>' THEN
		wanted[count] := '*';
		words := words[:count - 1] || array_to_string(words[count:], '.');
	END IF;
	ASSERT matches = (SELECT bool_and((want = word OR (want = '*' AND word <> '')) IS TRUE)
					  FROM unnest(wanted, words) u (want, word));
END $$;

SELECT add_seeds('eu.*.new eu.fr.new', 'eu.> eu.fr.x', '> a', '*.* a.', 'é.b é.b.c');
