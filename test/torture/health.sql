-- What dbqueue.health has to report, worked out from the tables alone.

-- The first message that each service and each target queue has kept waiting since the cutoff. `mark` changes when
-- that message moves, and also when anyone has tried to take it.
CREATE FUNCTION stalls(cutoff timestamptz) RETURNS TABLE (entity text, queue text, mark text) LANGUAGE plpgsql AS $$
DECLARE
    passed bigint;
BEGIN
    FOR entity, queue, passed IN
        SELECT s.kind || ' ' || s.name, s.queue_name, (dbqueue._position(s.id)).msg_no
        FROM dbqueue._live_services s WHERE s.reads_source
    LOOP
        RETURN QUERY EXECUTE format('SELECT $1, $2, concat($3, '' '', min(msg_no)) FROM dbq.%I
                                     WHERE msg_no > $3 AND msg_time <= $4 HAVING count(*) > 0', queue)
        USING entity, queue, passed, cutoff;
    END LOOP;
    FOR queue IN SELECT q.name FROM dbqueue._queues() q WHERE q.options ->> 'role' = 'target' AND NOT q.options ? 'alert_after'
    LOOP
        RETURN QUERY EXECUTE format('SELECT $1, $1, min(msg_no)::text FROM dbq.%I
                                     WHERE xmax = 0 AND msg_due IS NULL AND msg_expires IS NULL AND msg_time <= $2
                                     HAVING count(*) > 0', queue)
        USING queue, cutoff;
    END LOOP;
END $$;

-- One reading of health, and what had outlasted the threshold from before that reading until after it. So however
-- slow the machine is, each of those must have a row.
CREATE FUNCTION examine_health(seconds int) RETURNS jsonb LANGUAGE plpgsql SET lock_timeout = '100 ms' AS $$
DECLARE
    cutoff timestamptz := clock_timestamp() - make_interval(secs => seconds);
    before jsonb;
    health jsonb;
BEGIN
    PERFORM set_config('dbqueue.health_max_age', seconds::text, true);
    before := (SELECT jsonb_agg(s) FROM stalls(cutoff) s);
    health := (SELECT coalesce(jsonb_agg(h), '[]') FROM dbqueue.health h);
    RETURN jsonb_build_object('rows', health, 'stalls', (
        SELECT coalesce(jsonb_agg(s), '[]') FROM stalls(cutoff) s WHERE before @> jsonb_build_array(s)));
EXCEPTION WHEN lock_not_available THEN
    RETURN jsonb_build_object('rows', (SELECT coalesce(jsonb_agg(h), '[]') FROM dbqueue.health h), 'stalls', '[]'::jsonb);
END $$;
