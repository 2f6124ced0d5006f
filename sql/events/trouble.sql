-- The events of services that get into or out of trouble. See src/qtm/trouble.h.

-- Records the service's state, unless its last event says the same. Returns 0, or the milliseconds after which
-- to call again, if the service has had its share of events, or if its state is still doubtful.
--
-- Several processes may run one service, so the worst of their statuses counts. A handler that is failing stays so
-- until a call succeeds, also through a restart.
CREATE FUNCTION dbqueue._record_trouble(service_id uuid, is_running boolean, is_failing boolean, is_doubtful boolean)
RETURNS integer
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
	most_in_an_hour CONSTANT integer := 10;
	silence CONSTANT interval := interval '15 min';
	states CONSTANT text[] := ARRAY['retrying', 'blocked', 'failing', 'recovered', 'flapping'];
	service record;
	latest record;
	present record;
	next_action text;
BEGIN
	SELECT s.kind, s.kind || ' ' || s.name AS entity, c.relname::text AS queue INTO service
	FROM dbqueue._service s JOIN pg_class c ON c.oid = s.queue WHERE s.id = service_id;
	IF NOT FOUND THEN
		RETURN 0;
	END IF;

	SELECT CASE e.action WHEN 'create' THEN 'recovered' ELSE e.action END AS action, e.detail,
		   e.at + silence - clock_timestamp() AS silence_left
	INTO latest FROM dbqueue._event e
	WHERE e.entity = service.entity AND e.action = ANY (states || 'create'::text) ORDER BY e.at DESC LIMIT 1;
	latest.action := coalesce(latest.action, 'recovered');
	IF is_running AND NOT is_failing AND latest.action = 'recovered' THEN
		RETURN 0;
	ELSIF is_doubtful THEN
		RETURN 1;
	ELSIF latest.action = 'flapping' AND latest.silence_left BETWEEN '1 ms' AND silence THEN
		RETURN extract(epoch FROM latest.silence_left) * 1000;
	END IF;

	SELECT s.state, s.error INTO present FROM dbqueue._service_statuses() s
	WHERE s.id = service_id AND s.state IN ('blocked', 'retrying') ORDER BY s.state LIMIT 1;
	IF NOT FOUND AND service.kind = 'poller' THEN
		SELECT 'retrying' AS state, l.error INTO present FROM dbqueue._ledger(service_id) l WHERE l.has_error;
	ELSIF NOT FOUND AND (is_failing OR latest.action = 'failing') THEN
		SELECT 'failing' AS state, l.error INTO present
		FROM dbqueue._ledger(service_id) l, dbqueue._ledger_times(service_id) t
		WHERE CASE WHEN l.has_error THEN t.recovered_at IS NULL ELSE l.delivered = 0 END;
	END IF;
	next_action := coalesce(present.state, 'recovered');
	IF next_action = latest.action AND (next_action <> 'blocked' OR present.error = latest.detail) THEN
		RETURN 0;
	END IF;

	IF latest.action <> 'flapping' AND most_in_an_hour <= (
		SELECT count(*) FROM dbqueue._event e
		WHERE e.entity = service.entity AND e.action = ANY (states) AND e.at > now() - interval '1 h')
	THEN
		next_action := 'flapping';
		present.error := concat_ws('; now: ', 'its next state is recorded in 15 minutes', present.error);
	END IF;
	INSERT INTO dbqueue._event (entity, action, detail, queue)
	VALUES (service.entity, next_action, present.error, service.queue);
	RETURN CASE next_action WHEN 'flapping' THEN extract(epoch FROM silence) * 1000 ELSE 0 END;
END
$$;
