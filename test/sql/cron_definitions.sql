-- Defining crons, and who may see their bodies.
\i test/sql/helpers.psql

SELECT create_message_type('report', 'pages int not null, day date');
SELECT create_queue('q'), create_queue('both', '{json,report}'), create_queue('reports', '{report}', 'visible');
SELECT create_qtm('idle'), stop_qtm('idle');
CREATE TEMP VIEW body AS SELECT options -> 'body' FROM service_options WHERE name = 'c';

-- The zone is the creator's, and stays when others leave it out.
SET timezone = 'Asia/Tokyo';
SELECT create_cron('c', 'q', '@yearly', qtm => 'idle');
SET timezone = 'UTC';
SELECT create_cron('c', 'q', '@yearly', qtm => 'idle', if_not_exists => true);
SELECT create_cron('c', 'q', '@daily', '[1]', qtm => 'idle', if_not_exists => true);
SELECT options FROM service_options WHERE name = 'c';
SELECT name, kind, qtm, source, target, state, backlog, delivered, to_char(next_run, 'MM-DD HH24:MI') FROM services;

SELECT define('cron', 'c', '{"queue": "q", "cron": "@yearly", "body": {}, "time_zone": null}');
SELECT define('cron', 'c', '{"cron": "0 3 1 7 *", "body": {"n": [1, 12345678901234567890]}, "missed": "all"}');
SELECT set_option('cron', 'c', 'time_zone', 'Europe/Paris'), set_option('cron', 'c', 'subject', 'yearly');
SELECT options FROM service_options WHERE name = 'c';
SELECT to_char(next_run, 'MM-DD HH24:MI') FROM services;
SELECT pause('c');
SELECT state FROM services;
SELECT resume('c'), run_now('c');

-- A body may be given as its text. That is the only form of a string or a null, and the view gives it back so.
SELECT set_option('cron', 'c', 'body', '{"a": 1}');
TABLE body;
SELECT set_option('cron', 'c', 'body', '[2]'::jsonb);
TABLE body;
SELECT set_option('cron', 'c', 'body', '"hello"');
TABLE body;
SELECT define('cron', name, options) FROM service_options;
SELECT drop_service('c'), create_cron('c', 'q', '@yearly', 'null', qtm => 'idle');
TABLE body;
SELECT set_option('cron', 'c', 'cron', interval '90 min');
SELECT options ->> 'cron', define('cron', name, options) FROM service_options;

-- A bare offset is refused, but a session that has one can create a cron, and others can change it.
CALL pg_temp.refused('22023', $$SELECT create_cron('x', 'q', '@daily', time_zone => '+02:00')$$);
CALL pg_temp.refused('22023', $$SELECT define('cron', 'c', '{"time_zone": 2}')$$, true);
CALL pg_temp.refused('22023', $$SELECT create_cron('x', 'q', '02:30')$$, true);
SET timezone = '+02:00';
SELECT create_cron('offset', 'q', '@yearly', qtm => 'idle');
SELECT next_run = cron_times('@yearly', count => 1) FROM services WHERE name = 'offset';
SET timezone = 'UTC';
SELECT options ->> 'time_zone', define('cron', name, options || '{"missed": "all"}') FROM service_options
WHERE name = 'offset';
SELECT drop_service('offset');

CALL pg_temp.refused('42710', $$SELECT create_cron('c', 'q', '@daily')$$);
CALL pg_temp.refused('42704', $$SELECT create_cron('x', 'nowhere', '@daily')$$, true);
CALL pg_temp.refused('42704', $$SELECT create_cron('x', 'q', '@daily', qtm => 'nowhere')$$, true);
CALL pg_temp.refused('42704', $$SELECT create_cron('x', 'far:q', '@daily')$$);
CALL pg_temp.refused('42704', $$SELECT create_cron('far:x', 'q', '@daily')$$);
CALL pg_temp.refused('22023', $$SELECT create_cron('x', 'q', '0 25 * * *')$$);
CALL pg_temp.refused('22023', $$SELECT create_cron('x', 'q', '0 0 31 2 *')$$);
CALL pg_temp.refused('22023', $$SELECT create_cron('x', 'q', NULL)$$);
CALL pg_temp.refused('22023', $$SELECT create_cron('x', 'q', '@daily', NULL)$$);
CALL pg_temp.refused('22023', $$SELECT create_cron('x', 'q', '@daily', time_zone => 'Mars/Olympus')$$);
CALL pg_temp.refused('22023', $$SELECT create_cron('x', 'q', '@daily', missed => 'some')$$);
CALL pg_temp.refused('22004', $$SELECT create_cron('x', 'q', '@daily', qtm => NULL)$$, true);
CALL pg_temp.refused('22023', $$SELECT define('cron', 'x', '{"queue": "q"}')$$);
CALL pg_temp.refused('22023', $$SELECT define('cron', 'c', '{"body": "hello"}')$$, true);
CALL pg_temp.refused('22023', $$SELECT set_option('cron', 'c', 'cron', '* * * *')$$, true);
CALL pg_temp.refused('42809', $$SELECT define('cron', 'c', '{"queue": "both"}')$$);
CALL pg_temp.refused('42809', $$SELECT rewind('c', 0)$$);
CALL pg_temp.refused('42809', $$SELECT skip('c')$$, true);

-- The body must fit its type, and the queue must go on taking that type.
CALL pg_temp.refused('22023', $$SELECT create_cron('x', 'both', '@daily')$$);
CALL pg_temp.refused('22023', $$SELECT create_cron('x', 'q', '@daily', message_type => 'report')$$);
CALL pg_temp.refused('22004', $$SELECT create_cron('x', 'reports', '@daily')$$);
CALL pg_temp.refused('22', $$SELECT create_cron('x', 'both', '@daily', '{"pages": "many"}', message_type => 'report')$$, true);
SELECT create_cron('typed', 'both', '@yearly', '{"pages": 1}', message_type => 'report', qtm => 'idle');
CALL pg_temp.refused('22023', $$SELECT set_option('cron', 'typed', 'body', '{"pages": 1, "colour": "red"}')$$);
CALL pg_temp.refused('42809', $$SELECT set_option('queue', 'both', 'message_types', '{json}'::text[])$$);
SELECT set_option('queue', 'both', 'message_types', '{report}'::text[]);
CALL pg_temp.refused('2BP01', $$SELECT drop_queue('both')$$);
SELECT drop_queue('both', force => true);
SELECT name FROM services;

-- Only those who may read the queue see the body, in any relation or message.
CREATE ROLE regress_app;
GRANT CREATE ON SCHEMA dbq TO regress_app;
SELECT set_option('cron', 'c', 'body', '{"word": "classified"}');
CREATE FUNCTION pg_temp.showing_body() RETURNS SETOF name LANGUAGE plpgsql AS $$
DECLARE
	relation record;
	shows boolean;
BEGIN
	FOR relation IN SELECT oid::regclass, relname FROM pg_class
		WHERE relnamespace = 'dbqueue'::regnamespace AND relkind IN ('r', 'v') AND has_table_privilege(oid, 'SELECT')
		ORDER BY relname
	LOOP
		EXECUTE format('SELECT bool_or(t::text ~ ''classified'') FROM %s t', relation.oid) INTO shows;
		RETURN QUERY SELECT relation.relname WHERE shows;
	END LOOP;
END $$;
SET ROLE regress_app;
SELECT create_queue('mine'), create_cron('own', 'mine', '@yearly', '{"word": "mine"}', qtm => 'idle');
SELECT name, options -> 'body' FROM service_options ORDER BY 1;
SELECT pg_temp.showing_body();
SELECT create_cron('c', 'mine', '90 min', qtm => 'idle', if_not_exists => true);
CALL pg_temp.refused('42501', $$SELECT create_cron('x', 'q', '@daily')$$, true);
CALL pg_temp.refused('42501', $$SELECT define('cron', 'c', '{"body": {"word": "classified"}}')$$, true);
CALL pg_temp.refused('42501', $$SELECT pause('c')$$, true);
RESET ROLE;
GRANT SELECT ON dbq.q TO regress_app;
SET ROLE regress_app;
SELECT pg_temp.showing_body();
RESET ROLE;

SELECT drop_queue('q', force => true), drop_queue('reports'), drop_queue('mine', force => true), drop_qtm('idle');
SELECT drop_message_type('report');
DROP OWNED BY regress_app;
DROP ROLE regress_app;
