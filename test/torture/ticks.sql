-- The books of a site's cron, which ticks every second. Only the last tick is kept from round to round.
CREATE TABLE last_tick (at timestamptz);
INSERT INTO last_tick VALUES (NULL);

CREATE FUNCTION tick_of(headers jsonb) RETURNS timestamptz RETURN (headers #>> '{cron,at}')::timestamptz;

CREATE FUNCTION take_ticks(OUT count bigint, OUT faults text) LANGUAGE sql AS $$
    WITH tick AS (
        SELECT tick_of(msg_headers) AS at,
               lag(tick_of(msg_headers), 1, (TABLE last_tick)) OVER (ORDER BY msg_no) AS previous
        FROM dbqueue.dequeue('seconds', 100000)
    ), noted AS (
        UPDATE last_tick SET at = (SELECT max(at) FROM tick)
    )
    SELECT count(*), string_agg(format('%s came after %s', at, previous), ', ') FILTER (WHERE at - previous <> '1 s')
    FROM tick
$$;
