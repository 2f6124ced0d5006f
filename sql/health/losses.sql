-- Health rows for messages that have been lost. Each stays until dbqueue.resume() is called on its service.

CREATE FUNCTION dbqueue._loss_health() RETURNS SETOF dbqueue._finding
LANGUAGE sql
BEGIN ATOMIC
	SELECT l.kind || ' ' || l.name, l.severity, l.problem,
		   format('%s To clear this, run SELECT dbqueue.resume(%L).', l.advice, l.name)
	FROM (
		SELECT 'transfer', g.name, 'error',
			   format('its target went back in time, and messages %s to %s are no longer retained',
					  lower(g.missing), upper(g.missing) - 1),
			   'Recover them from a backup.'
		FROM dbqueue._gaps g
		UNION ALL
		SELECT o.kind, o.name, 'warning',
			   format('%s may have missed messages %s to %s, which left the source before it was made again',
					  coalesce('listener "' || o.listener || '"', 'it'), lower(o.numbers), upper(o.numbers) - 1),
			   'If they matter, recover them from another reader or a backup.'
		FROM dbqueue._omissions o WHERE o.kind <> 'cron' AND NOT o.is_purged
		UNION ALL
		SELECT o.kind, o.name, 'warning',
			   format('%s has missed %s%s, since its source was purged', coalesce('listener "' || o.listener || '"', 'it'),
					  dbqueue._count_of_messages(o.messages),
					  ' from ' || lower(o.numbers)::text || ' to ' || (upper(o.numbers) - 1)::text),
			   'If they matter, recover them from another reader or a backup.'
		FROM dbqueue._omissions o WHERE o.is_purged
		UNION ALL
		SELECT o.kind, o.name, 'warning',
			   format('it missed more ticks than it can make up, and gave up some from %s to %s',
					  to_timestamp(lower(o.numbers)), to_timestamp(upper(o.numbers) - 1)),
			   'If they matter, enqueue them yourself; the function cron_times lists them.'
		FROM dbqueue._omissions o WHERE o.kind = 'cron'
		UNION ALL
		SELECT 'publisher', l.publisher, 'warning',
			   format('%s %s from %s to %s, which ran past time_limit',
					  coalesce('listener "' || l.listener || '" has missed', 'it had no listener for'),
					  coalesce(dbqueue._count_of_messages(l.messages), 'messages'), lower(l.numbers), upper(l.numbers) - 1),
			   'To send again what is still retained, raise time_limit and '
				   || CASE WHEN l.listener IS NULL THEN 'add a listener.'
					  ELSE format('run SELECT dbqueue.rewind_listener(%L, %L, %s).', l.publisher, l.listener, lower(l.numbers)) END
		FROM dbqueue._lapses l
	) l (kind, name, severity, problem, advice);
END;
