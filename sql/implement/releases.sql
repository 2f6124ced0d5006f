-- Definitions between a catalog and a site that run different releases. A *later* option is one that came
-- after the first release.
--
-- The catalog names each later option that it knows, with null for one that has its default. A site leaves
-- alone those that are not named, ignores the nulls that it does not know, and refuses any other unknown option.
--
-- A site of 0.1.0 would instead ignore every later option. So a queue that uses one travels as
-- "later_definition", and its "definition" has a layout that does not exist. Such a site fails on that, and
-- holds back what depends on the queue, as after any failure. Transfers and QTMs have no later options.
--
-- Such a site also fails on an attachment, whose kind it does not expect. So that always travels as
-- "later_definition", with its options as define() takes them.

-- The later options that a definition gives a value other than their default.
CREATE FUNCTION dbqueue._later_options_used(kind text, definition jsonb) RETURNS TABLE (name text, since text)
LANGUAGE sql STABLE
BEGIN ATOMIC
	SELECT o.name, o.since FROM dbqueue._option o
	WHERE o.kind = _later_options_used.kind AND o.since IS NOT NULL AND definition -> o.name <> 'null'
	ORDER BY o.position;
END;

-- An attachment's definition as a site gets it. A cron's body is left out for a role that may not see it.
CREATE FUNCTION dbqueue._sent_attachment(plan_id uuid, kind text, definition jsonb) RETURNS jsonb
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	RETURN (dbqueue._described_options(kind, definition) - 'body') || dbqueue._body_of_plan(plan_id)
		|| jsonb_strip_nulls(jsonb_build_object('is_paused', definition -> 'is_paused'));
END
$$;

-- An entity as the catalog sends it.
CREATE FUNCTION dbqueue._wrap_entity(entity jsonb) RETURNS jsonb
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	definition jsonb := entity -> 'definition';
BEGIN
	IF dbqueue._is_attachment(entity ->> 'kind') AND entity -> 'is_dropped' = 'false' THEN
		RETURN entity || jsonb_build_object('definition', jsonb_build_object(), 'later_definition',
			dbqueue._sent_attachment((entity ->> 'id')::uuid, entity ->> 'kind', definition));
	ELSIF entity @> '{"kind": "queue", "is_dropped": false}' IS NOT TRUE THEN
		RETURN entity;
	END IF;

	definition := (SELECT jsonb_object_agg(o.name, NULL::jsonb) FROM dbqueue._option o
				   WHERE o.kind = 'queue' AND o.since IS NOT NULL) || definition;
	IF NOT EXISTS (SELECT FROM dbqueue._later_options_used('queue', definition)) THEN
		RETURN entity || jsonb_build_object('definition', definition);
	END IF;
	RETURN entity || jsonb_build_object('later_definition', definition,
										'definition', definition || '{"layout": "of a later release"}');
END
$$;

-- The entities as a site carries them out.
CREATE FUNCTION dbqueue._unwrap_entities(entities jsonb) RETURNS jsonb
LANGUAGE sql STABLE
BEGIN ATOMIC
	SELECT coalesce(jsonb_agg(
		CASE WHEN e.value ? 'later_definition'
			 THEN (e.value - 'later_definition') || jsonb_build_object('definition', e.value -> 'later_definition')
			 ELSE e.value END ORDER BY e.ordinality), '[]')
	FROM jsonb_array_elements(entities) WITH ORDINALITY e;
END;

-- The options that a site passes to define(). One that the catalog knows and leaves out goes back to its default.
CREATE FUNCTION dbqueue._options_to_apply(kind text, definition jsonb) RETURNS jsonb
LANGUAGE sql STABLE
BEGIN ATOMIC
	SELECT ((given - 'is_paused') || dbqueue._described_options(kind, given)) - ARRAY(
		SELECT o.name FROM dbqueue._option o
		WHERE o.kind = _options_to_apply.kind AND o.since IS NOT NULL AND NOT definition ? o.name)
	FROM jsonb_strip_nulls(definition) given WHERE NOT dbqueue._is_attachment(kind)
	UNION ALL
	SELECT dbqueue._with_unstored_defaults(kind, definition - 'is_paused' - ARRAY(
		SELECT d.key FROM jsonb_each(definition) d WHERE d.value = 'null'
		EXCEPT SELECT o.name FROM dbqueue._option o WHERE o.kind = _options_to_apply.kind))
	WHERE dbqueue._is_attachment(kind);
END;

-- An outcome repeats its entity. If that is still wrapped, the site runs 0.1.0, and its error is of no help.
CREATE FUNCTION dbqueue._explain_wrapped(outcomes jsonb) RETURNS jsonb
LANGUAGE sql STABLE
BEGIN ATOMIC
	SELECT coalesce(jsonb_agg(CASE
		WHEN NOT o.value ? 'later_definition' THEN o.value
		WHEN dbqueue._is_attachment(o.value ->> 'kind') THEN o.value || jsonb_build_object('error', format(
			'the site has version 0.1.0 of dbqueue, which cannot take a %s from the catalog%s. '
			'Install version 0.2.0 or later there, and run ALTER EXTENSION dbqueue UPDATE.', o.value ->> 'kind',
			(SELECT format(', and lacks the option%s ', CASE WHEN count(*) > 1 THEN 's' END)
					|| dbqueue._in_words(array_agg(u.name ORDER BY u.ordinality))
			 FROM dbqueue._later_options_used(o.value ->> 'kind', o.value -> 'later_definition') WITH ORDINALITY u)))
		ELSE o.value || (
		SELECT jsonb_build_object('error', format(
			'the site has version 0.1.0 of dbqueue, which lacks the option%s %s. '
			'Install version %s or later there, and run ALTER EXTENSION dbqueue UPDATE.',
			CASE WHEN count(*) > 1 THEN 's' END, dbqueue._in_words(array_agg(u.name ORDER BY u.ordinality)),
			array_to_string(max(string_to_array(u.since, '.')::integer[]), '.')))
		FROM dbqueue._later_options_used(o.value ->> 'kind', o.value -> 'later_definition') WITH ORDINALITY u)
		END ORDER BY o.ordinality), '[]')
	FROM jsonb_array_elements(outcomes) WITH ORDINALITY o;
END;
