-- Crons, against a plainer matcher. The first byte picks the zone and the time from which to search.
CREATE FUNCTION matches(field text, value integer, first integer, last integer, names text[] DEFAULT '{}')
RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
	FOR i IN 1..cardinality(names) LOOP
		field := replace(lower(field), names[i], (first + i - 1)::text);
	END LOOP;
	RETURN EXISTS (
		SELECT FROM string_to_table(replace(field, '*', first || '-' || last), ',') element,
			regexp_match(element, '^(\d+)(?:-(\d+))?(?:/(\d+))?$') part,
			generate_series(part[1]::integer,
							CASE WHEN last = 7 AND part[1]::integer > 0 AND part[2]::integer = 0 THEN 7
								 ELSE coalesce(part[2], part[1])::integer END,
							coalesce(part[3], '1')::integer) n
		WHERE n = value OR (last = 7 AND n % 7 = value));
END $$;

CREATE FUNCTION target(input bytea) RETURNS void LANGUAGE plpgsql SET timezone = 'UTC' AS $$
DECLARE
	choice integer := get_byte(input, 0);
	zone text := ('{UTC,Europe/Paris,Australia/Lord_Howe,Pacific/Apia}'::text[])[1 + choice % 4];
	after timestamptz := timestamptz '2011-03-26 23:59:30' + (choice / 4) * interval '69 days 11:07';
	cron text := as_text(substr(input, 2));
	fields text[] := regexp_split_to_array(btrim(cron, E' \t\r\n'), '[ \t\r\n]+');
	ticks timestamptz[] := ARRAY(SELECT dbqueue.cron_times(cron, zone, after, 3));
	tick timestamptz;
	is_interval boolean := true;
	by_day boolean;
	by_weekday boolean;
BEGIN
	PERFORM accepted();
	ASSERT after < ticks[1] AND ticks[1] < ticks[2] AND ticks[2] < ticks[3];
	ASSERT ticks[2] = dbqueue.cron_times(cron, zone, ticks[2] - interval '1 us', 1);
	BEGIN
		PERFORM cron::interval;
	EXCEPTION WHEN data_exception THEN
		is_interval := false;
	END;
	IF is_interval OR starts_with(fields[1], '@') OR zone <> 'UTC' THEN
		RETURN;
	END IF;

	-- Each tick matches, and the minute before it does not, unless that is a tick or too early.
	FOREACH tick IN ARRAY ticks || ARRAY(SELECT t - interval '1 min' FROM unnest(ticks) t WHERE t - interval '1 min' > after)
	LOOP
		by_day := matches(fields[3], extract(day FROM tick)::integer, 1, 31);
		by_weekday := matches(fields[5], extract(dow FROM tick)::integer, 0, 7, '{sun,mon,tue,wed,thu,fri,sat}');
		ASSERT (tick = ANY (ticks)) = (
			matches(fields[1], extract(minute FROM tick)::integer, 0, 59)
			AND matches(fields[2], extract(hour FROM tick)::integer, 0, 23)
			AND matches(fields[4], extract(month FROM tick)::integer, 1, 12,
						'{jan,feb,mar,apr,may,jun,jul,aug,sep,oct,nov,dec}')
			AND CASE WHEN fields[3] ~ '^[*]' OR fields[5] ~ '^[*]' THEN by_day AND by_weekday
					 ELSE by_day OR by_weekday END);
	END LOOP;
END $$;

SELECT add_seeds('0*/15 1-5,22 * * *', '430 2 29 feb fri-sun', '80 0 */2 jan-Jun/2 7', '130 2 * * *', '2@daily',
				 '31 day 2 hours', '0PT1.5S', '101:30:00', '45 mon');
