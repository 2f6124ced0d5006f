-- The cursor of a transfer between databases: its place at the target, and its history at the source.

-- At the target. A cursor moves by appending, as in _progress, and has one row. The row outlives its
-- queue: the source may retain what it has sent, and would send that again to a new queue of that name.
CREATE TABLE dbqueue._arrival (
	queue regclass,
	transfer uuid,
	step bigint,
	epoch uuid NOT NULL,
	msg_no bigint NOT NULL, -- in the source
	delivered bigint NOT NULL,
	queue_name text,        -- NULL in a row that 0.1.0 wrote
	PRIMARY KEY (queue, transfer, step)
);
SELECT pg_catalog.pg_extension_config_dump('dbqueue._arrival',
	'WHERE queue_name IS NOT NULL OR queue IN (SELECT queue FROM dbqueue._queue_tables())');

-- Before a queue is dropped. What earlier queues have left goes if it cannot be found again, or stands
-- for no message.
CREATE FUNCTION dbqueue._name_arrivals(dropped regclass) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
	UPDATE dbqueue._arrival a SET queue_name = dbqueue._name_of(dropped)
	WHERE a.queue = dropped AND a.queue_name IS DISTINCT FROM dbqueue._name_of(dropped);
	DELETE FROM dbqueue._arrival d WHERE d.ctid = ANY (ARRAY(
		SELECT a.ctid FROM dbqueue._arrival a
		WHERE (a.queue_name IS NULL OR a.msg_no = 0) AND NOT dbqueue._keeps_snapshot()
		  AND NOT EXISTS (SELECT FROM pg_catalog.pg_class c WHERE c.oid = a.queue)
		FOR UPDATE SKIP LOCKED));
END;

-- Gives a queue the cursor that a transfer had at an earlier one of its name. True if there was one.
CREATE FUNCTION dbqueue._inherit_arrival(target regclass, transfer_id uuid) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	UPDATE dbqueue._arrival a SET queue = target
	WHERE a.transfer = transfer_id AND a.queue_name = dbqueue._name_of(target);
	RETURN FOUND;
END
$$;

-- A caller whose snapshot is outdated fails on the DELETE or on the key.
CREATE FUNCTION dbqueue._arrive(target regclass, transfer_id uuid, new_epoch uuid, passed bigint,
								total bigint) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_sort = off SET enable_seqscan = off AS $$
DECLARE
	previous bigint := (SELECT a.step FROM dbqueue._arrival a
						WHERE a.queue = target AND a.transfer = transfer_id ORDER BY a.step DESC LIMIT 1);
BEGIN
	DELETE FROM dbqueue._arrival a WHERE a.queue = target AND a.transfer = transfer_id AND a.step = previous;
	INSERT INTO dbqueue._arrival
	VALUES (target, transfer_id, coalesce(previous, 0) + 1, new_epoch, passed, total, dbqueue._name_of(target));
END
$$;

CREATE FUNCTION dbqueue.accept_transfer(
	queue text, transfer uuid, from_epoch uuid, from_no bigint, epoch uuid, to_no bigint, parcel bytea,
	OUT outcome text, OUT at_epoch uuid, OUT at_no bigint, OUT delivered bigint)
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_accept_transfer';
COMMENT ON FUNCTION dbqueue.accept_transfer IS
	'take a batch from a transfer of another database; it trusts the headers, so grant it only to transfers'' roles';

-- At the source. A new epoch begins when the queue's counter is rebuilt, as after any restart,
-- failover or restore, and when an administrator moves the cursor. A target in an epoch that is not
-- listed here has heard from another copy of this database.
CREATE TABLE dbqueue._epoch (
	service uuid,
	sequence integer,
	epoch uuid NOT NULL DEFAULT pg_catalog.gen_random_uuid(),
	incarnation bigint,    -- of the counter
	first_number bigint,   -- that the counter gave out
	resume_after bigint,   -- the administrator's order, until the target has followed it
	is_skip boolean NOT NULL,
	is_rerouted boolean NOT NULL DEFAULT false, -- until the queue at the new address has answered
	handed_over bigint,    -- where the cursor was when another queue became the target
	missing int8range,     -- what a target that went back in time can no longer be sent
	PRIMARY KEY (service, sequence)
);
SELECT pg_catalog.pg_extension_config_dump('dbqueue._epoch',
	$$WHERE service IN (SELECT s.id FROM (SELECT id, queue FROM dbqueue._service
										  UNION ALL SELECT id, queue FROM dbqueue._bookmark) s
						JOIN pg_catalog.pg_class c ON c.oid = s.queue
						WHERE c.relnamespace = 'dbq'::regnamespace)$$);

-- How far another copy of this database has taken a transfer's target, in this copy's numbers. The two
-- share their messages up to some point, and the target cannot have any of this copy's later ones.
CREATE TABLE dbqueue._rival (
	service uuid PRIMARY KEY,
	is_restored boolean NOT NULL, -- it was held, and has not sent since
	surely_has bigint,            -- NULL until such a target has answered
	may_have bigint
);

CREATE VIEW dbqueue._rivals AS
SELECT s.name, r.surely_has, r.may_have FROM dbqueue._rival r JOIN dbqueue._service s ON s.id = r.service
WHERE s.options ? 'server';

CREATE FUNCTION dbqueue._note_restore(service_id uuid) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
	INSERT INTO dbqueue._rival VALUES (service_id, true)
	ON CONFLICT (service) DO UPDATE SET is_restored = true, surely_has = NULL, may_have = NULL;
END;

-- What the present counter has numbered, from first_no on, is this copy's own. A counter starts from the
-- clock, so a restored copy has numbered nothing below the time of its cursor's last move.
CREATE FUNCTION dbqueue._note_rival(service_id uuid, source regclass, first_no bigint, target_no bigint,
									target_delivered bigint) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	here dbqueue._progress := dbqueue._position(service_id);
	known dbqueue._rival := (SELECT r FROM dbqueue._rival r WHERE r.service = service_id);
	sure bigint := CASE WHEN target_delivered < here.delivered THEN least(here.msg_no, target_no) ELSE here.msg_no END;
	possible bigint := greatest(sure, least(target_no, first_no - 1));
BEGIN
	IF known.is_restored THEN
		sure := greatest(sure, least(possible, (extract(epoch FROM here.at) * 1000000)::bigint));
	END IF;
	IF (dbqueue._next_message(source, sure) <= possible) IS NOT TRUE THEN
		sure := possible;
	END IF;
	IF (known.surely_has, known.may_have) IS DISTINCT FROM (sure, possible) THEN
		INSERT INTO dbqueue._rival VALUES (service_id, false, sure, possible)
		ON CONFLICT (service) DO UPDATE SET surely_has = sure, may_have = possible;
	END IF;
END
$$;

CREATE FUNCTION dbqueue._begin_epoch(service_id uuid, incarnation bigint, first_number bigint,
									 resume_after bigint, is_skip boolean) RETURNS uuid
LANGUAGE sql
BEGIN ATOMIC
	INSERT INTO dbqueue._epoch (service, sequence, incarnation, first_number, resume_after, is_skip)
	SELECT service_id, coalesce(max(e.sequence), 0) + 1, _begin_epoch.incarnation,
		   _begin_epoch.first_number, _begin_epoch.resume_after, _begin_epoch.is_skip
	FROM dbqueue._epoch e WHERE e.service = service_id
	RETURNING epoch;
END;

-- An administrator's move, which the target must follow too.
CREATE FUNCTION dbqueue._move_cursor(service dbqueue._service, passed bigint, is_skip boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._set_cursor(service.id, passed, 0);
	IF service.options ? 'server' THEN
		PERFORM dbqueue._begin_epoch(service.id, NULL, NULL, passed, is_skip);
	END IF;
END
$$;

-- For a transfer whose target or server changes. A queue that is left for one of this database falls
-- behind unnoticed, so whichever is the next in another database counts as new.
CREATE FUNCTION dbqueue._reroute(service_id uuid, was_local boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	begun uuid;
BEGIN
	PERFORM dbqueue._lock_cursor(service_id);
	begun := dbqueue._begin_epoch(service_id, NULL, NULL, NULL, false);
	UPDATE dbqueue._epoch e SET is_rerouted = true, handed_over = CASE WHEN was_local THEN 0 END
	WHERE e.service = service_id AND e.epoch = begun;
	UPDATE dbqueue._epoch e SET resume_after = NULL WHERE e.service = service_id AND was_local;
END
$$;

-- The last message that went to other queues than the one that is in epoch number `reached`, or NULL.
-- A queue that has followed since the last handover is the same target, at whatever address.
CREATE FUNCTION dbqueue._settle_handover(service_id uuid, reached integer, passed bigint) RETURNS bigint
LANGUAGE sql
BEGIN ATOMIC
	UPDATE dbqueue._epoch e
	SET is_rerouted = false, handed_over = CASE WHEN reached IS NULL OR EXISTS (
		SELECT FROM dbqueue._epoch h
		WHERE h.service = service_id AND h.sequence > reached AND h.handed_over IS NOT NULL) THEN passed END
	WHERE e.service = service_id AND e.is_rerouted;

	SELECT e.handed_over FROM dbqueue._epoch e
	WHERE e.service = service_id AND e.sequence > coalesce(reached, 0) AND e.handed_over IS NOT NULL
	ORDER BY e.sequence DESC LIMIT 1;
END;

-- From where a transfer goes on, given where its target stands and the next number in the source
-- after that; and in which epoch, or NULL if it must not go on.
CREATE FUNCTION dbqueue._resume_point(
	service_id uuid, counter bigint, first_no bigint, target_epoch uuid, target_no bigint,
	target_delivered bigint, next_no bigint, OUT epoch uuid, OUT after bigint)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	source regclass := (SELECT s.queue FROM dbqueue._service s WHERE s.id = service_id);
	here dbqueue._progress := dbqueue._position(service_id);
	reached dbqueue._epoch := (SELECT e FROM dbqueue._epoch e
							   WHERE e.service = service_id AND e.epoch = target_epoch);
	ordered bigint;
	only_skips boolean;
	sent_elsewhere bigint;
	lost int8range;
BEGIN
	UPDATE dbqueue._epoch e SET resume_after = NULL
	WHERE e.service = service_id AND e.sequence <= reached.sequence AND e.resume_after IS NOT NULL;

	SELECT (array_agg(e.resume_after ORDER BY e.sequence DESC))[1], bool_and(e.is_skip)
	INTO ordered, only_skips
	FROM dbqueue._epoch e WHERE e.service = service_id AND e.resume_after IS NOT NULL;
	after := CASE WHEN NOT only_skips THEN ordered END;
	IF after IS NULL AND target_epoch IS NOT NULL AND reached.epoch IS NULL THEN
		PERFORM dbqueue._note_rival(service_id, source, first_no, target_no, target_delivered);
		RETURN;
	END IF;
	DELETE FROM dbqueue._rival r WHERE r.service = service_id;

	SELECT CASE WHEN e.incarnation = counter THEN e.epoch END INTO epoch
	FROM dbqueue._epoch e WHERE e.service = service_id ORDER BY e.sequence DESC LIMIT 1;
	epoch := coalesce(epoch, dbqueue._begin_epoch(service_id, counter, first_no, NULL, false));
	sent_elsewhere := dbqueue._settle_handover(service_id, reached.sequence, here.msg_no);

	IF after IS NULL THEN
		-- Whatever a later counter has numbered is new to the target, even if the clocks disagree.
		after := least(target_no, (SELECT min(e.first_number) - 1 FROM dbqueue._epoch e
								   WHERE e.service = service_id AND e.sequence > reached.sequence
									 AND e.incarnation <> reached.incarnation));
		after := greatest(after, sent_elsewhere);

		-- A skip repeats nothing that has arrived meanwhile, and passes nothing that the target has lost.
		IF target_delivered >= here.delivered THEN
			after := greatest(after, ordered);
		ELSIF after < (dbqueue._trim_bound(source)).msg_no THEN
			lost := int8range(after + 1, least(next_no, greatest(here.msg_no, after) + 1));
			UPDATE dbqueue._epoch e SET missing = range_merge(coalesce(e.missing, 'empty'), lost)
			WHERE e.service = service_id AND e.epoch = _resume_point.epoch AND NOT isempty(lost);
		END IF;
	END IF;

	IF (after, target_delivered) IS DISTINCT FROM (here.msg_no, here.delivered) THEN
		PERFORM dbqueue._set_cursor(service_id, after, target_delivered - here.delivered);
	END IF;
END
$$;

CREATE VIEW dbqueue._gaps AS
SELECT s.name, e.missing FROM dbqueue._epoch e JOIN dbqueue._live_services s ON s.id = e.service
WHERE e.missing IS NOT NULL;

CREATE FUNCTION dbqueue._clear_gaps(service_id uuid) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
	UPDATE dbqueue._epoch e SET missing = NULL WHERE e.service = service_id AND e.missing IS NOT NULL;
END;
