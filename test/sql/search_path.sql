-- Look-alikes that come first in search_path are not used.
\i test/sql/helpers.psql

CREATE SCHEMA lookalike;
DO $$
DECLARE
	target record;
BEGIN
	-- A double for every built-in function that the extension's code names, and for its operators.
	FOR target IN
		SELECT proname, oid, pg_get_function_identity_arguments(oid) AS arguments
		FROM pg_proc p
		WHERE pronamespace = 'pg_catalog'::regnamespace AND prokind = 'f'
			AND NOT proargtypes::oid[] && E'{internal,cstring,\\"any\\"}'::regtype[]::oid[]
			AND (oid IN (SELECT oprcode FROM pg_operator WHERE oprname IN ('=', '<>', '||', '->>'))
				OR proname IN (SELECT (regexp_matches(prosrc, E'(\\w+)\\(', 'g'))[1] FROM pg_proc
					WHERE pronamespace = 'dbqueue'::regnamespace))
			AND proargmodes IS NULL
	LOOP
		EXECUTE format('CREATE FUNCTION lookalike.%I(%s) RETURNS boolean LANGUAGE plpgsql AS %L',
			target.proname, target.arguments, 'BEGIN RAISE ''a look-alike was used''; END');
	END LOOP;
	FOR target IN
		SELECT oprname, oprleft::regtype, oprright::regtype, proname
		FROM pg_operator JOIN pg_proc p ON p.oid = oprcode WHERE oprname IN ('=', '<>', '||', '->>')
	LOOP
		EXECUTE format('CREATE OPERATOR lookalike.%s (LEFTARG = %s, RIGHTARG = %s, FUNCTION = lookalike.%I)',
			target.oprname, target.oprleft, target.oprright, target.proname);
	END LOOP;
	FOR target IN SELECT relname FROM pg_class WHERE relnamespace = 'dbqueue'::regnamespace
		UNION SELECT unnest('{q,log,dead,note,pg_class,pg_type,pg_attribute,pg_proc}'::name[])
	LOOP
		EXECUTE format('CREATE TEMP TABLE %I ()', target.relname);
	END LOOP;
END $$;
CREATE DOMAIN lookalike.text AS int;
CREATE DOMAIN lookalike.jsonb AS int;
SET search_path = pg_temp, lookalike, pg_catalog;
SELECT 1 = 1;

SELECT dbqueue.create_message_type('note', 'line text not null');
SELECT dbqueue.create_queue('dead'), dbqueue.create_queue('log', '{note}', role => 'source');
SELECT dbqueue.create_queue('q', '{note}', 'visible', capacity => 5, dead_letter => 'dead');
SELECT dbqueue.add_message_column('note', 'extra jsonb');
SELECT dbqueue.set_option('queue', 'q', 'ordering', 'priority');
SELECT dbq.enq_q('a', msg_id => 1),
	dbqueue.enqueue('local:q', '{"line": "b", "extra": {}}', id => 2);
SELECT dbqueue.nack('q', receipt, retry => false) FROM dbqueue.receive('q');
SELECT entity FROM dbqueue.health LIMIT 1;
SELECT dbqueue.redrive('dead');
SELECT line, extra FROM dbq.deq_q(10);
BEGIN;
SELECT dbqueue.create_qtm('night'), dbqueue.stop_qtm('night');
SELECT dbqueue.create_transfer('t', 'log', 'q', 'night'), dbqueue.pause('t'), dbqueue.resume('t');
SELECT name, source, target FROM dbqueue.services;
SELECT name FROM dbqueue.qtms ORDER BY 1;
SELECT dbqueue.drop_service('t'), dbqueue.drop_qtm('night');
ROLLBACK;
SELECT name, ready FROM dbqueue.queues ORDER BY 1;
SELECT name FROM dbqueue.message_types ORDER BY 1;
SELECT dbqueue.purge('q');
SELECT dbqueue.drop_queue('q'), dbqueue.drop_queue('log'), dbqueue.drop_queue('dead');
SELECT dbqueue.drop_message_type('note');

RESET search_path;
SET client_min_messages = warning;
DROP SCHEMA lookalike CASCADE;

-- Whatever runs with its owner's rights has a search_path of its own.
SELECT oid::regprocedure FROM pg_catalog.pg_proc
WHERE pronamespace = 'dbqueue'::regnamespace AND prosecdef
	AND NOT coalesce('search_path=pg_catalog, pg_temp' = ANY (proconfig), false);
