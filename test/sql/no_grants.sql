-- A role with no grants calls every function and reads every relation, to no effect.
\i test/sql/helpers.psql

CREATE ROLE regress_nobody;
SELECT create_message_type('kept', 'line text');
SELECT create_queue('kept', '{kept}', 'visible'), create_queue('log', '{kept}', role => 'source');
SELECT create_qtm('kept'), stop_qtm('kept');
SELECT create_transfer('kept', 'log', 'kept', 'kept');
SELECT enqueue(queue, '{"line": "classified"}', subject => 'classified', id => 1)
FROM unnest('{kept,kept,log}'::text[]) queue;
SELECT receipt FROM receive('kept', lease => '1 h') \gset

CREATE FUNCTION pg_temp.contents() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	relation regclass;
	contents text;
	rows text;
BEGIN
	SELECT string_agg(concat(oid, relname, relnatts, relowner, relacl, (
		SELECT array_agg(tgargs ORDER BY tgname) FROM pg_trigger WHERE tgrelid = c.oid)), ''
			ORDER BY oid)
	INTO contents FROM pg_class c WHERE relnamespace::regnamespace::text ~ '^"?dbq';
	FOR relation IN SELECT oid FROM pg_class
		WHERE relnamespace::regnamespace::text ~ '^"?dbq' AND relkind = 'r' ORDER BY oid
	LOOP
		EXECUTE format('SELECT array_agg(t::text ORDER BY t::text) FROM %s t', relation) INTO rows;
		contents = concat(contents, rows);
	END LOOP;
	RETURN md5(contents || (SELECT count(*) FROM pg_proc WHERE pronamespace = 'dbq'::regnamespace));
END $$;
SELECT pg_temp.contents() AS before \gset

-- Each function is called with the name of everything that exists, with a new name, and with NULL.
CREATE TEMP TABLE attempt AS
SELECT format('SELECT f::text FROM (SELECT %s(%s) f) call', p.oid::regproc, (
	SELECT string_agg(format('%L::%s', CASE
		WHEN name IS NULL THEN NULL
		WHEN argument = 'receipt' THEN :'receipt'
		WHEN argument = 'receipts' THEN ARRAY[:'receipt']::text
		WHEN argument IN ('columns', 'definition') THEN 'n int'
		WHEN argument = 'kind' THEN 'queue'
		WHEN argument = 'option' THEN 'capacity'
		WHEN argument = 'layout' THEN 'packaged'
		WHEN argument = 'role' THEN 'target'
		WHEN argument = 'ordering' THEN 'fifo'
		WHEN argument = 'source' AND type = 'text'::regtype THEN 'log'
		ELSE CASE type::text
			WHEN 'text' THEN name
			WHEN 'text[]' THEN '{kept}'
			WHEN 'regclass' THEN 'dbq.kept'
			WHEN 'oid' THEN 'dbq.kept'::regclass::oid::text
			WHEN 'regrole' THEN quote_ident(current_user)
			WHEN 'jsonb' THEN '{}'
			WHEN 'jsonb[]' THEN '{"{}"}'
			WHEN 'boolean' THEN 'true'
			WHEN 'interval' THEN '1 ms'
			WHEN 'integer' THEN '1'
			WHEN 'bigint' THEN '1'
			WHEN 'anycompatible' THEN '1'
			WHEN 'uuid' THEN gen_random_uuid()::text
		END END, CASE WHEN type::text ~ '^"?any' THEN 'text' ELSE type::text END), ', '
			ORDER BY place)
	FROM unnest(proargtypes::oid[]::regtype[], proargnames[:pronargs])
		WITH ORDINALITY a (type, argument, place))) AS statement
FROM pg_proc p, unnest(ARRAY['kept', 'log', 'new', NULL]) name
WHERE pronamespace IN ('dbqueue'::regnamespace, 'dbq'::regnamespace);

-- So is each action that runs with the extension owner's rights.
INSERT INTO attempt
SELECT format('SELECT dbqueue._elevate(%L, %L)::text', substr(proname, 5),
	jsonb_build_object('name', name, 'queue', queue, 'kind', 'transfer', 'qtm', 'kept',
		'force', true, 'stop', false, 'pause', true, 'instances', 2, 'tokens', 1, 'msg_no', 0,
		'columns', 'n int', 'option', option, 'value', '2',
		'options', '{"target": "kept", "retention": "0"}'::jsonb))
FROM pg_proc, unnest('{kept,new}'::text[]) name, unnest('{instances,subject}'::text[]) option,
	unnest(ARRAY['kept', 'log', 'dbq.log'::regclass::oid::text]) queue
WHERE pronamespace = 'dbqueue'::regnamespace AND starts_with(proname, '_do_');

INSERT INTO attempt
SELECT format(template, oid::regclass)
FROM pg_class, unnest(ARRAY['SELECT t::text FROM %s t', 'DELETE FROM %s RETURNING 1']) template
WHERE relnamespace::regnamespace::text ~ '^"?dbq' AND relkind IN ('r', 'v');
GRANT SELECT ON attempt TO regress_nobody;

CREATE FUNCTION pg_temp.outcome(statement text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	outcome text = 'done';
	row text;
	detail text;
BEGIN
	FOR row IN EXECUTE statement LOOP
		outcome = concat(outcome, ' ', row);
	END LOOP;
	RETURN outcome;
EXCEPTION WHEN OTHERS THEN
	GET STACKED DIAGNOSTICS detail = pg_exception_detail;
	RETURN concat_ws(' ', SQLSTATE, SQLERRM, detail);
END $$;

SET SESSION AUTHORIZATION regress_nobody;
CREATE TEMP TABLE result AS SELECT statement, pg_temp.outcome(statement) FROM attempt;
SELECT name FROM queues ORDER BY 1;
RESET SESSION AUTHORIZATION;

SELECT count(*) FILTER (WHERE outcome ~ '^42501') > 50 FROM result;
-- No body, no internal error, and no call that failed for being malformed.
SELECT * FROM result
WHERE outcome ~ 'classified|^XX'
	OR (outcome ~ '^(42883|42725)' AND outcome !~ 'dbqueue\.(_do_|_act_)?(kept|log|new)');
SELECT pg_temp.contents() = :'before';

SELECT drop_service('kept', force => true), drop_qtm('kept');
SELECT drop_queue('kept', force => true), drop_queue('log', force => true),
	drop_message_type('kept');
DROP OWNED BY regress_nobody;
DROP ROLE regress_nobody;
