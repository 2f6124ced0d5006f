-- An index's expression runs as the queue's owner, whoever enqueues.
\i test/sql/helpers.psql

CREATE ROLE regress_owner;
GRANT CREATE ON SCHEMA dbq, public TO regress_owner;
SET ROLE regress_owner;
SELECT create_queue('q');
CREATE FUNCTION report_role(n bigint) RETURNS bigint IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
	RAISE NOTICE 'running as %', current_user;
	IF n = 2 THEN
		PERFORM set_config('role', 'none', true);
	END IF;
	RETURN n;
END $$;
CREATE INDEX ON dbq.q (report_role(msg_id));
RESET ROLE;

CALL pg_temp.put('q', 1);
SELECT body FROM receive('q');
CALL pg_temp.put('q', 2);
SELECT msg_id FROM dbq.q;

-- A call with constant arguments is evaluated when a session first opens the index.
SET ROLE regress_owner;
SET client_min_messages = warning;
DROP INDEX dbq.q_report_role_idx;
CREATE INDEX ON dbq.q ((msg_id + report_role(0)));
\c
\i test/sql/helpers.psql
CALL pg_temp.put('q', 3);

SELECT drop_queue('q', force => true);
DROP OWNED BY regress_owner;
DROP ROLE regress_owner;
