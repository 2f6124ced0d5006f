-- Defining handlers.
\i test/sql/helpers.psql

SELECT create_queue('q'), create_queue('log', role => 'source'), create_qtm('idle'), stop_qtm('idle');
CREATE SCHEMA "App";
CREATE FUNCTION "App"."Handle"(message) RETURNS void LANGUAGE sql AS '';
CREATE FUNCTION other(int) RETURNS void LANGUAGE sql AS '';
CREATE PROCEDURE routine(message) LANGUAGE sql AS '';
CREATE FUNCTION pg_temp.fleeting(message) RETURNS void LANGUAGE sql AS '';

-- The name is resolved once, in the creator's search_path.
SET search_path = "App", public, dbqueue;
SELECT create_handler('h', 'q', '"Handle"', 'idle');
SET search_path = public, dbqueue;
SELECT create_handler('h', 'q', '"App"."Handle"(dbqueue.message)', 'idle', if_not_exists => true);
SELECT options FROM service_options WHERE name = 'h';
SELECT enqueue('q', '1');
SELECT name, kind, qtm, source, target, state, backlog, delivered FROM services;
SELECT set_option('handler', 'h', 'timeout', interval '5 s'), set_option('handler', 'h', 'timeout', NULL::text),
	set_option('handler', 'h', 'function', '"App"."Handle"(dbqueue.message)'::text);

CALL pg_temp.refused('42710', $$SELECT create_handler('h', 'q', '"App"."Handle"')$$);
CALL pg_temp.refused('42809', $$SELECT create_handler('x', 'log', '"App"."Handle"')$$);
CALL pg_temp.refused('42704', $$SELECT create_handler('x', 'q', 'other')$$);
CALL pg_temp.refused('42704', $$SELECT create_handler('x', 'q', 'other(int)')$$);
CALL pg_temp.refused('42809', $$SELECT create_handler('x', 'q', 'routine')$$);
CALL pg_temp.refused('42809', $$SELECT create_handler('x', 'q', 'pg_temp.fleeting')$$);
CALL pg_temp.refused('22', $$SELECT create_handler('x', 'q', NULL)$$);
CALL pg_temp.refused('22', $$SELECT create_handler('x', 'q', '"App"."Handle"', NULL)$$);
CALL pg_temp.refused('22', $$SELECT set_option('handler', 'h', 'timeout', interval '-1 s')$$);
CALL pg_temp.refused('42809', $$SELECT rewind('h', 0)$$);

CREATE ROLE regress_app;
GRANT CREATE ON SCHEMA dbq TO regress_app;
GRANT USAGE ON SCHEMA "App" TO regress_app;
REVOKE ALL ON FUNCTION "App"."Handle" FROM PUBLIC;
SET ROLE regress_app;
SELECT create_queue('mine');
CALL pg_temp.refused('42501', $$SELECT create_handler('x', 'q', '"App"."Handle"')$$, true);
CALL pg_temp.refused('42501', $$SELECT create_handler('x', 'mine', '"App"."Handle"')$$);
RESET ROLE;

SELECT drop_queue('q', force => true), drop_queue('log'), drop_queue('mine'), drop_qtm('idle');
DROP ROUTINE "App"."Handle", other, routine;
DROP SCHEMA "App";
DROP OWNED BY regress_app;
DROP ROLE regress_app;
