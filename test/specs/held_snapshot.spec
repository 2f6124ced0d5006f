# An old snapshot keeps dead rows in a queue. They cost consumers nothing, and its holder is named.

setup
{
	SELECT dbqueue.create_queue('q');
	CREATE FUNCTION entries_read() RETURNS numeric
		RETURN (SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
			WHERE relnamespace = 'dbq'::regnamespace);
	CREATE FUNCTION take(subject text, OUT body jsonb, OUT is_cheap boolean) LANGUAGE plpgsql AS $$
	DECLARE
		before numeric = entries_read();
	BEGIN
		SELECT m.body INTO body FROM dbqueue.dequeue('q', subject => subject) m;
		-- With assertions, a jump is now and then audited, which reads up to 64 entries.
		is_cheap = entries_read() - before
			BETWEEN 1 AND 50 + CASE current_setting('debug_assertions') WHEN 'on' THEN 3 * 64 ELSE 0 END;
	END $$;
}
setup
{
	SELECT count(dbqueue.enqueue('q', to_jsonb(n), subject => 's')) FROM generate_series(1, 3010) n;
}

teardown
{
	DROP FUNCTION take, entries_read;
	SELECT dbqueue.drop_queue('q', force => true);
}

session holder
setup { SET application_name = holder; }
step hold { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM dbq.q; }
step hold_head { BEGIN; SELECT body FROM dbqueue.dequeue('q'); }
step release { ROLLBACK; }

session consumer
setup { SET dbqueue.health_max_age = 0; }
step churn { SELECT count(*), pg_stat_force_next_flush() FROM dbqueue.dequeue('q', 3000); }
step learn { SELECT (take(NULL)).body, (take('s')).body; }
step take { SELECT * FROM take(NULL), take('s') by_subject; }
step health
{
	SELECT entity, regexp_replace(problem, '\d+', 'N', 'g') AS problem
	FROM dbqueue.health, pg_stat_activity
	WHERE application_name = 'holder' AND remedy ~ format('\m%s\M', pid);
}

permutation hold churn learn take health release health
permutation hold_head churn learn take release learn
