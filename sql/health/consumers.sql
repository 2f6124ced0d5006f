-- Health rows for a queue whose messages wait, fail or are held.

-- The open transactions that have held messages for the threshold, up to ten. On a standby it is not known how old
-- the primary's are.
CREATE FUNCTION dbqueue._holder_problems(queue regclass, is_source boolean, threshold interval)
RETURNS TABLE (problem text, remedy text, free_since timestamptz)
LANGUAGE sql ROWS 1
BEGIN ATOMIC
	SELECT format(CASE WHEN is_source THEN '%1$s has written to it, and has held back all later messages for %3$s'
					   ELSE '%s has held %s for %s' END, t.who, dbqueue._count_of_messages(h.messages), a.age),
		   'Let it finish, or ' || t.how_to_end, h.free_since
	FROM (SELECT * FROM dbqueue._holders(queue) h WHERE h.since <= clock_timestamp() - threshold OFFSET 0) h,
		 dbqueue._describe_transaction(h.pid, h.transaction) t, dbqueue._rounded_age(greatest(h.since, t.prepared)) a (age)
	WHERE t.who IS NOT NULL AND a.age >= threshold AND NOT (h.pid IS NULL AND pg_is_in_recovery())
	ORDER BY a.age DESC, h.pid LIMIT 10;
END;

CREATE FUNCTION dbqueue._explain_failures(queue text, activity dbqueue._activity, OUT problem text, OUT remedy text)
LANGUAGE sql
BEGIN ATOMIC
	SELECT format('%s failing; the oldest is message %s, which was sent %s ago and has had %s%s',
				  dbqueue._count_of_messages((activity).failing) || CASE (activity).failing WHEN 1 THEN ' is' ELSE ' are' END,
				  (activity).failing_no, dbqueue._rounded_age((activity).failing_since),
				  (activity).failing_attempts::text || CASE (activity).failing_attempts WHEN 1 THEN ' attempt' ELSE ' attempts' END,
				  ': ' || (activity).failing_error),
		   format('Remove the cause, or set max_attempts so that they are given up as dead letters. To retry that one now, run %3$s. '
				  'To give it up, run SELECT dbqueue.discard(%1$L, %2$s).' || CASE WHEN (activity).failing > 1 THEN
				  ' To retry them all now, run SELECT dbqueue.reschedule(%1$L, msg_id, now()) FROM dbq.%1$I '
				  'WHERE msg_attempts > 0 AND msg_due > now().' ELSE '' END,
				  queue, (activity).failing_no, dbqueue._statement_to_hasten(queue, (activity).failing_no));
END;

CREATE FUNCTION dbqueue._explain_old_lease(queue text, activity dbqueue._activity, OUT problem text, OUT remedy text)
LANGUAGE sql
BEGIN ATOMIC
	SELECT format('message %s has been leased for %s, by %s', (activity).lease_no,
				  dbqueue._rounded_age((activity).leased_at), (activity).holder),
		   format('If its jobs take that long, raise the queue''s alert_after. If that consumer is gone, run '
				  'SELECT dbqueue.release(%1$L, msg_no || '':'' || abs(msg_lease)) FROM dbq.%1$I '
				  'WHERE msg_holder = %2$L AND msg_lease <> 0.', queue, (activity).holder);
END;

-- Dead letters have a row of their own, and are no backlog.
CREATE FUNCTION dbqueue._flow_problems(queue regclass, name text, options jsonb, figures dbqueue._figures,
									   threshold interval, takes_dead_letters boolean)
RETURNS TABLE (problem text, remedy text)
LANGUAGE plpgsql ROWS 1 SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
	is_source boolean := options ->> 'role' = 'source';
	age interval := dbqueue._rounded_age(figures.oldest);
	has_backlog boolean := age >= threshold AND NOT takes_dead_letters;
	activity dbqueue._activity;
	found_one record;
	failing_keys integer := 0;
	backlog_cause text;
BEGIN
	FOR found_one IN SELECT * FROM dbqueue._holder_problems(queue, is_source, threshold) LOOP
		RETURN QUERY VALUES (found_one.problem, found_one.remedy);
		has_backlog := has_backlog AND found_one.free_since <= clock_timestamp() - threshold;
	END LOOP;
	IF is_source OR figures.ready + figures.delayed + figures.leased + figures.lapsed = 0 THEN
		RETURN;
	END IF;

	FOR found_one IN SELECT * FROM dbqueue._holdups(queue, threshold) WHERE dbqueue._has_limits(options) LOOP
		IF found_one.cause = 'memory' THEN
			RETURN QUERY VALUES (
				format('its keys do not all fit into dbqueue.key_memory (%s), so its consumers may be slower',
					   current_setting('dbqueue.key_memory')),
				'Raise dbqueue.key_memory, and reload the server''s configuration.');
		ELSIF found_one.msg_no IS NULL THEN
			backlog_cause := found_one.cause;
		ELSE
			failing_keys := failing_keys + (found_one.cause = 'failing')::integer;
			RETURN QUERY SELECT * FROM dbqueue._explain_blocked_key(
				name, found_one.cause, found_one.key, found_one.msg_no, found_one.error, found_one.behind, found_one.since);
		END IF;
	END LOOP;

	activity := dbqueue._activity_of(queue);
	IF dbqueue._rounded_age(activity.failing_since) >= threshold AND activity.failing > failing_keys AND NOT takes_dead_letters THEN
		RETURN QUERY SELECT * FROM dbqueue._explain_failures(name, activity);
	END IF;
	IF dbqueue._rounded_age(activity.leased_at) >= threshold THEN
		RETURN QUERY SELECT * FROM dbqueue._explain_old_lease(name, activity);
	END IF;

	-- A rollback leaves no mark on a message, and spends no attempt.
	IF has_backlog AND activity.rollbacks_in_a_row >= 3 AND activity.rolled_back_at >= figures.oldest THEN
		RETURN QUERY VALUES (
			format('its consumers have rolled back %s times in a row: %s ready, the oldest for %s',
				   activity.rollbacks_in_a_row, figures.ready, age),
			format('See their errors in the server''s log. If one message is to blame, find it with '
				   'SELECT * FROM dbqueue.browse(%1$L, 10). Then put its msg_no in SELECT dbqueue.discard(%1$L, ...).', name));
	ELSIF has_backlog THEN
		RETURN QUERY SELECT format('%s: %s ready, the oldest for %s', b.problem, figures.ready, age), b.remedy
		FROM dbqueue._explain_backlog(name, options, backlog_cause) b;
	END IF;
END
$$;
