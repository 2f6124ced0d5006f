-- An update takes all the locks that it will need, or none: it holds nothing while it waits for a long
-- transaction, so it stalls nobody and cannot deadlock. It locks no queue.
DO $$
DECLARE
	began CONSTANT timestamptz := clock_timestamp();
	given_timeout CONSTANT text := current_setting('lock_timeout');
	patience CONSTANT interval := nullif(given_timeout::interval, '0');
	has_warned boolean := false;
	member record;
	holders text;
BEGIN
	PERFORM set_config('lock_timeout', '50ms', true);
	LOOP
		BEGIN
			FOR member IN
				SELECT c.oid::regclass AS relation, c.relowner::regrole AS owner FROM pg_class c
				WHERE c.relnamespace = 'dbqueue'::regnamespace AND c.relkind IN ('r', 'v')
				ORDER BY c.relkind DESC, c.oid DESC
			LOOP
				-- This changes nothing. LOCK would go on to the system catalogs that a view reads.
				EXECUTE format('ALTER TABLE %s OWNER TO %s', member.relation, member.owner);
			END LOOP;
			EXIT;
		EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
			SELECT format('%s is in use by %s.', member.relation, coalesce(string_agg(
				DISTINCT coalesce('the transaction of pid ' || l.pid, 'a prepared transaction'), ', '), 'others'))
			INTO holders
			FROM pg_locks l JOIN pg_database d ON d.oid = l.database AND d.datname = current_database()
			WHERE l.relation = member.relation AND l.granted AND l.pid IS DISTINCT FROM pg_backend_pid();
		END;

		IF clock_timestamp() - began >= patience THEN
			RAISE lock_not_available USING MESSAGE = 'could not update dbqueue within lock_timeout',
				DETAIL = holders, HINT = 'Nothing has changed. Try again when that has ended.';
		ELSIF clock_timestamp() - began >= '2 s' AND NOT has_warned THEN
			RAISE WARNING 'the update of dbqueue is waiting for other transactions' USING DETAIL = holders;
			has_warned := true;
		END IF;
		PERFORM pg_sleep(0.25);
	END LOOP;
	PERFORM set_config('lock_timeout', given_timeout, true);
END
$$;
