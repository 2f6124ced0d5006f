-- The times at which a cron ticks.
\i test/sql/helpers.psql

-- The ticks as the zone's clock shows them, each with its offset from UTC.
CREATE FUNCTION pg_temp.ticks(cron text, after timestamptz = '2025-01-01 00:00Z', zone text = 'UTC', count int = 4)
RETURNS text LANGUAGE plpgsql SET timezone = 'UTC' AS $$
DECLARE
	times timestamptz[] := ARRAY(SELECT dbqueue.cron_times(cron, zone, after, count));
BEGIN
	PERFORM set_config('timezone', zone, true);
	RETURN (SELECT string_agg(to_char(t, 'Dy ') || t, ', ') FROM unnest(times) t);
END $$;

-- Lists, ranges, steps and names.
SELECT cron, pg_temp.ticks(cron) FROM unnest(ARRAY[
	'* * * * *', '1,2,5-6 0 * * *', '10-40/15 3 * * *', '*/25 * * * *', '*/60 */24 * * *', '0 0 */10 * *',
	'0 0 31 * *', '0 0 1 */5 *', '0 0 1 FEB,apr-Jun/2 *', '0 9 * * mon-wed,Fri', E' 05\t04  * * * ',
	'@hourly', '@daily', '@midnight', '@weekly', '@monthly', '@yearly', '@ANNUALLY']) cron;

-- Sunday is 0 and 7, also at either end of a range.
SELECT cron, pg_temp.ticks('0 0 * * ' || cron) FROM unnest('{0,7,sun,6-7,sat-sun,0-1,sun-sun,*/7,1-7/3}'::text[]) cron;

-- Either day field may match, unless one of them starts with a star.
SELECT cron, pg_temp.ticks('30 4 ' || cron) FROM unnest(ARRAY[
	'1,15 * 5', '1-31/2 * fri', '*/2 * fri', '13 * */5', '1-31 * mon', '*,1 * mon', '1,* * mon', '30 2 mon']) cron;

-- 2100 has no 29 February, so one that is a Sunday takes 40 years to come again.
SELECT pg_temp.ticks('0 0 29 2 *', '2091-01-01Z');
SELECT pg_temp.ticks('0 0 29 2 */7', '2032-03-01Z', count => 3);

-- A fixed time in a gap ticks once at its end, and one that is repeated ticks the first time. With a star in the
-- minute or the hour, a cron goes by the clock.
SELECT cron, pg_temp.ticks(cron, '2025-03-30 01:15+01', 'Europe/Paris')
FROM unnest(ARRAY['30 2 * * *', '0,30 1-3 * * *', '30 * * * *', '*/30 2 * * *']) cron;
SELECT cron, pg_temp.ticks(cron, '2025-10-26 01:45+02', 'Europe/Paris')
FROM unnest(ARRAY['30 2 * * *', '0,30 1-3 * * *', '30 * * * *', '*/30 2 * * *']) cron;
SELECT after, pg_temp.ticks('30 2 * * *', after::timestamptz, 'Europe/Paris', 1) FROM unnest(ARRAY[
	'2025-03-30 01:59:59.999999+01', '2025-03-30 03:00+02', '2025-10-26 02:10+01', '2425-03-30 00:00Z']) after;

-- A change of half an hour, a gap at midnight, and a day that never came.
SELECT pg_temp.ticks('15 2 * * *', '2025-10-04 00:00+10', 'Australia/Lord_Howe', 3);
SELECT pg_temp.ticks(cron, '2018-11-02 12:00Z', 'America/Sao_Paulo', 3) FROM unnest('{@daily,1 day}'::text[]) cron;
SELECT pg_temp.ticks(cron, '2011-12-28 12:00Z', 'Pacific/Apia', 3) FROM unnest('{0 12 * * *,1 day}'::text[]) cron;

-- The same rules, applied to each minute around the changes of several zones.
WITH change (zone, day) AS (VALUES
	('Europe/Paris', timestamptz '2025-03-29Z'), ('Europe/Paris', '2025-10-25Z'), ('America/Havana', '2024-03-09Z'),
	('America/Havana', '2024-11-02Z'), ('Australia/Lord_Howe', '2025-04-04Z'), ('Antarctica/Troll', '2024-10-26Z'),
	('Pacific/Apia', '2011-12-29Z'), ('America/New_York', '1969-10-25Z')
), minute AS MATERIALIZED (
	SELECT zone, day, t, t AT TIME ZONE zone AS shown,
		   max(t AT TIME ZONE zone) OVER (PARTITION BY zone, day ORDER BY t ROWS UNBOUNDED PRECEDING EXCLUDE CURRENT ROW) AS reached
	FROM change, generate_series(day, day + interval '48 h', '5 min') t
), expected AS (
	SELECT zone, day, '0,45 0-2 * * *' AS cron, t FROM minute WHERE EXISTS (
		SELECT FROM generate_series(reached + '5 min', shown, '5 min') r WHERE to_char(r, 'HH24:MI') ~ '^0[012]:(00|45)')
	UNION ALL
	SELECT zone, day, '*/45 0-2 * * *', t FROM minute WHERE t > day AND to_char(shown, 'HH24:MI') ~ '^0[012]:(00|45)'
)
SELECT count(*), count(*) FILTER (WHERE times = ARRAY(SELECT cron_times(cron, zone, day, cardinality(times))))
FROM (SELECT zone, day, cron, array_agg(t ORDER BY t) AS times FROM expected GROUP BY 1, 2, 3) e;

-- An interval counts from the start of 2000 in the zone. Its days and months are those of the calendar.
SELECT cron, pg_temp.ticks(cron, count => 3) FROM unnest(ARRAY[
	'1 s', '1.5 seconds', '7 min', '1 h 30 min', 'PT5H', '@ 1 hour', '1 week', '5 mon', '1 day 2 hours 30min',
	'100 years']) cron;
SELECT cron, pg_temp.ticks(cron, '2025-03-28 12:00Z', 'Europe/Paris', 3) FROM unnest('{1 day,24 hours}'::text[]) cron;
SELECT pg_temp.ticks('1 h', zone => 'Asia/Kathmandu', count => 1), pg_temp.ticks('1 day', '1990-01-01Z', count => 2);

-- The defaults, and the ends of the range.
SET timezone = 'Asia/Tokyo';
SELECT cron_times('@daily', after => '2025-01-01Z', count => 1);
SELECT count(*), min(t) > now(), min(t) <= now() + '1 s' FROM cron_times('1 s', 'UTC') t;
SHOW timezone;
SET timezone = 'UTC';
SELECT count(*) FROM cron_times('@daily', count => 0);
SELECT pg_temp.ticks('* * * * *', '1999-12-31 23:58:59.5Z', count => 2), pg_temp.ticks('@yearly', '0001-01-01Z', count => 1);
SELECT pg_temp.ticks(cron, '9998-06-01Z') FROM unnest('{@yearly,1 year}'::text[]) cron;

CREATE PROCEDURE pg_temp.all_refused(crons text[], quietly boolean = false) LANGUAGE plpgsql AS $$
DECLARE
	cron text;
BEGIN
	FOREACH cron IN ARRAY crons LOOP
		CALL pg_temp.refused('22023', format('SELECT dbqueue.cron_times(%L, ''Europe/Paris'')', cron), quietly);
	END LOOP;
END $$;
CALL pg_temp.all_refused(ARRAY[
	'60 * * * *', '* 24 * * *', '* * 0 * *', '* * * 13 *', '* * * * 8', '5/15 * * * *', '*/0 * * * *', '*/90 * * * *',
	'* 22-2 * * *', '* * L * *', '* * * * monday', '0 0 * * * *', '@reboot', '30', '999 ms', '0 0 30 2 *',
	'* 2 25-31 3 */7']);
CALL pg_temp.all_refused(ARRAY[
	'', ' ', '* * * *', '1,,2 * * * *', '1, * * * *', '-1 * * * *', '1- * * * *', '*-5 * * * *', '*/ * * * *',
	'4294967296 * * * *', '* * 32 * *', '* * * 0 *', '* * ? * *', '* * * * 1#2', '* * * mon *', 'jan * * * *',
	'@daily 1', '0 0 31 4,6,9,11 *', '0 s', '-1 h', '1 h ago', '1 day -1 h', '101 years', '2147483647 days',
	'infinity', 'soon'], quietly => true);

-- A time of day is not taken for an interval, nor an offset for the zone on the other side of Greenwich.
CALL pg_temp.all_refused('{02:30}');
CALL pg_temp.all_refused('{9:00,01:30:00,@ 9:00,@ 30,mon 9:00,1 day 02:30,2.5}', quietly => true);
CALL pg_temp.refused('22023', $$SELECT cron_times('@daily', '+02:00')$$);
CALL pg_temp.refused('22023', $$SELECT cron_times('@daily', '-5')$$, true);
CALL pg_temp.refused('22023', $$SELECT cron_times('@daily', ' 2:00')$$, true);
SELECT cron_times('@daily', 'Etc/GMT-2', '2025-01-01Z', 1);

CALL pg_temp.refused('54000', $$SELECT cron_times(repeat('1,', 600) || '1 * * * *')$$);
CALL pg_temp.refused('22023', $$SELECT cron_times('@daily', 'Mars/Olympus')$$);
CALL pg_temp.refused('22008', $$SELECT cron_times('@daily', after => 'infinity')$$);
CALL pg_temp.refused('22008', $$SELECT cron_times('1 s', after => '-infinity')$$, true);
CALL pg_temp.refused('22023', $$SELECT cron_times('@daily', count => -1)$$);
CALL pg_temp.refused('22004', $$SELECT cron_times(NULL)$$);
CALL pg_temp.refused('22004', $$SELECT cron_times('@daily', after => NULL)$$);
