-- Token groups, as one connection sees them.
\i test/sql/helpers.psql

SELECT create_token_group('Leader'), create_token_group('leader', if_not_exists => true);
CALL pg_temp.refused('42710', $$SELECT create_token_group('leader')$$);
CALL pg_temp.refused('22', $$SELECT create_token_group('none', 0)$$);
CALL pg_temp.refused('42704', $$SELECT acquire_token('none', 'a')$$);
CALL pg_temp.refused('22', $$SELECT acquire_token('leader', NULL)$$);
CALL pg_temp.refused('22', $$SELECT acquire_token('leader', 'a', '-1 s')$$);
CALL pg_temp.refused('54000', $$SELECT acquire_token('leader', repeat('a', 256))$$);

-- A token outlasts a rollback, and asking again changes nothing.
BEGIN;
SELECT acquire_token('leader', 'a') AS first \gset
ROLLBACK;
SELECT acquire_token('leader', 'a') = :first;
SELECT token_group, instance, pid = pg_backend_pid(), fence = :first FROM tokens;
CALL pg_temp.refused('2BP01', $$SELECT drop_token_group('leader')$$);
SELECT release_token('leader'), release_token('leader');
SELECT name, tokens, held FROM token_groups;

-- The numbers grow even where the clock is behind them.
SELECT setval('dbq."leader$tokens"', 9000000000000000);
SELECT set_option('token_group', 'leader', 'tokens', 3);
SELECT acquire_token('leader', 'a');
SELECT name, tokens, held FROM token_groups;
CALL pg_temp.refused('22', $$SELECT set_option('token_group', 'leader', 'tokens', 0)$$);
SELECT release_token('leader');

CREATE ROLE regress_app;
SET ROLE regress_app;
CALL pg_temp.refused('42501', $$SELECT acquire_token('leader', 'a')$$);
CALL pg_temp.refused('42501', $$SELECT create_token_group('mine')$$);
CALL pg_temp.refused('42501', $$SELECT drop_token_group('leader')$$);
RESET ROLE;
GRANT USAGE ON SEQUENCE dbq."leader$tokens" TO regress_app;
SET ROLE regress_app;
SELECT acquire_token('leader', 'a');
RESET ROLE;

SELECT drop_token_group('leader', force => true), drop_token_group('leader', if_exists => true);
SELECT count(*) FROM tokens;
DROP ROLE regress_app;
