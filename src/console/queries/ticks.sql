-- GET /api/ticks?cron&time_zone
--
-- A cron's next times, also on the clock of its own zone.
SELECT coalesce(json_agg(json_build_object(
	'at', t.at, 'clock', to_char(t.at AT TIME ZONE coalesce($2, current_setting('timezone')), 'Dy YYYY-MM-DD HH24:MI:SS'))
	ORDER BY t.at), '[]')
FROM dbqueue.cron_times($1, $2) t (at)
