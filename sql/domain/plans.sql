-- Writing plans, of any kind.
--
-- Administrators take turns on the address of each plan that they write or rely on. They do not wait
-- for dbqueue.implement(), which marks a plan as implemented only if it still has the revision sent.

-- For an entity of this database, it is the turn that its services take.
CREATE FUNCTION dbqueue._take_plan_turn(kind text, address text) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
	SELECT dbqueue._take_turn(CASE kind WHEN 'queue' THEN 'services of' ELSE kind END
							  || ' ' || dbqueue._short_address(address));
END;

CREATE FUNCTION dbqueue._owns_plan(caller regrole, plan dbqueue._plan) RETURNS boolean
LANGUAGE sql STABLE
RETURN pg_has_role(caller::oid, dbqueue._owner((plan).owner, (plan).deed)::oid, 'USAGE');

-- Whether a call about this queue or QTM concerns a plan, and not an entity of this database.
CREATE FUNCTION dbqueue._is_planned(kind text, address text) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	full_address text := dbqueue._full_address(CASE kind WHEN 'qtm' THEN 'QTM' ELSE kind END, address);
BEGIN
	IF dbqueue._place_of(full_address) <> dbqueue._here() THEN
		RETURN dbqueue._is_catalog();
	END IF;
	RETURN EXISTS (SELECT FROM dbqueue._plan p
				   WHERE p.place IS NULL AND p.kind = _is_planned.kind
					 AND p.name = split_part(full_address, ':', 3));
END
$$;

CREATE FUNCTION dbqueue._require_administered(kind text, address text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	place text := dbqueue._place_of(address);
BEGIN
	IF place = dbqueue._here() THEN
		RETURN;
	END IF;
	PERFORM dbqueue._find_data_source(place);
	IF dbqueue._is_foreign(place) OR NOT dbqueue._is_catalog() THEN
		RAISE wrong_object_type USING
			MESSAGE = format('%s "%s" is not administered from this database', kind, address),
			HINT = format('Connect to the catalog of domain "%s".', split_part(place, ':', 1));
	END IF;
END
$$;

-- Takes the turn, and returns the caller's plan; or a row of NULLs, if it may be missing.
CREATE FUNCTION dbqueue._own_plan(caller regrole, kind text, address text, missing_ok boolean)
RETURNS dbqueue._live_plan
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	plan dbqueue._live_plan;
BEGIN
	PERFORM dbqueue._take_plan_turn(kind, address);
	SELECT * INTO plan FROM dbqueue._live_plan p
	WHERE p.kind = _own_plan.kind AND p.name = split_part(_own_plan.address, ':', 3)
	  AND p.address = _own_plan.address
	FOR UPDATE;
	IF FOUND THEN
		-- A QTM has no owner: the right to execute a function is the right to use it on any.
		PERFORM dbqueue._require_role(caller, plan.owner, kind, address) WHERE kind <> 'qtm';
	ELSIF missing_ok IS NOT TRUE THEN
		PERFORM dbqueue._require_administered(kind, address);
		RAISE undefined_object USING MESSAGE = format('%s "%s" is not defined', kind, address),
			HINT = format('Define it with dbqueue.create_%s().', kind);
	END IF;
	RETURN plan;
END
$$;

-- Takes the turn, and tells whether the caller may go on to define an entity at this address.
CREATE FUNCTION dbqueue._claim_address(caller regrole, kind text, address text, if_not_exists boolean)
RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._require_creator(caller, kind, address);
	PERFORM dbqueue._require_server(caller, d.server)
	FROM dbqueue._data_source d WHERE d.place = dbqueue._place_of(address) FOR KEY SHARE;
	PERFORM dbqueue._require_administered(kind, address);
	PERFORM dbqueue._take_plan_turn(kind, address);

	IF EXISTS (SELECT FROM dbqueue._live_plan p
			   WHERE p.kind = _claim_address.kind AND p.name = split_part(_claim_address.address, ':', 3)
				 AND p.address = _claim_address.address)
		OR (kind = 'queue' AND (dbqueue._defined_queue(address)).options IS NOT NULL)
		OR (kind = 'qtm' AND split_part(address, ':', 3) = 'default')
	THEN
		PERFORM dbqueue._report_duplicate(kind, address, if_not_exists);
		RETURN false;
	END IF;
	RETURN true;
END
$$;

-- Defining an entity again calls off a drop that its site has refused.
CREATE FUNCTION dbqueue._add_plan(caller regrole, kind text, address text, definition jsonb) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
	WITH refused AS (
		DELETE FROM dbqueue._plan p
		WHERE p.is_dropped AND NOT p.is_forced AND p.error IS NOT NULL AND p.kind = _add_plan.kind
		  AND p.place || ':' || p.name = address AND dbqueue._owns_plan(caller, p)
		RETURNING p.id, p.revision, p.written_at
	)
	INSERT INTO dbqueue._plan (id, revision, place, kind, name, owner, definition)
	VALUES (coalesce((SELECT r.id FROM refused r ORDER BY r.written_at LIMIT 1), gen_random_uuid()),
			coalesce((SELECT max(r.revision) FROM refused r), 0) + 1,
			nullif(dbqueue._place_of(address), dbqueue._here()), kind, split_part(address, ':', 3),
			caller, jsonb_strip_nulls(definition));
END;

CREATE FUNCTION dbqueue._change_plan(plan uuid, changes jsonb) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
	UPDATE dbqueue._plan p
	SET definition = jsonb_strip_nulls(p.definition || changes), is_implemented = false, error = NULL,
		revision = p.revision + 1
	WHERE p.id = plan AND p.definition <> jsonb_strip_nulls(p.definition || changes);
END;

CREATE FUNCTION dbqueue._retire_plan(plan uuid, force boolean) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
	DELETE FROM dbqueue._plan p WHERE p.id = plan AND p.place IS NULL;
	UPDATE dbqueue._plan p
	SET is_dropped = true, is_forced = force IS TRUE, is_implemented = false, error = NULL,
		revision = p.revision + 1, written_at = clock_timestamp()
	WHERE p.id = plan;
END;

-- Drops a queue's, a QTM's or a transfer's plan. Repeating that with force adds force to a drop that
-- is still to be carried out.
CREATE FUNCTION dbqueue._do_drop_plan(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	plan_kind text := request ->> 'kind';
	address text := CASE plan_kind WHEN 'transfer' THEN dbqueue._planned_transfer(request ->> 'name')
					ELSE dbqueue._full_address(plan_kind, request ->> 'name') END;
	force boolean := coalesce(request -> 'force' = 'true', false);
	plan dbqueue._live_plan;
	was_pending boolean;
BEGIN
	-- A caller who has nothing to drop takes no turn, or anyone could keep administrators waiting.
	IF plan_kind IS DISTINCT FROM 'qtm' AND request -> 'if_exists' = 'true' AND NOT EXISTS (
		SELECT FROM dbqueue._plan p
		WHERE p.kind = plan_kind AND coalesce(p.place, dbqueue._here()) || ':' || p.name = address
		  AND (NOT p.is_dropped OR dbqueue._owns_plan(caller, p)))
	THEN
		RETURN NULL;
	END IF;

	plan := dbqueue._own_plan(caller, plan_kind, address, true);
	IF plan_kind = 'qtm' THEN
		PERFORM dbqueue._require_execute(caller, 'drop_qtm');
		PERFORM dbqueue._release_qtm_plans(caller, address, force);
	END IF;
	UPDATE dbqueue._plan p SET is_forced = true, revision = p.revision + 1
	WHERE force AND p.is_dropped AND p.kind = plan_kind AND p.place || ':' || p.name = address
	  AND dbqueue._owns_plan(caller, p);
	was_pending := FOUND;

	IF plan.id IS NULL THEN
		PERFORM dbqueue._own_plan(caller, plan_kind, address, was_pending OR request -> 'if_exists' = 'true');
		RETURN NULL;
	ELSIF plan_kind = 'queue' THEN
		PERFORM dbqueue._release_queue_plans(caller, address, force);
	END IF;
	PERFORM dbqueue._retire_plan(plan.id, force);
	RETURN NULL;
END
$$;

-- Implementing in turns keeps a site from receiving an older definition after a newer one.
CREATE FUNCTION dbqueue._do_take_implementing_turn(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF NOT has_schema_privilege(caller::oid, 'dbq', 'CREATE') THEN
		RAISE insufficient_privilege USING
			MESSAGE = format('permission denied to implement definitions in "%s"', dbqueue._here()),
			HINT = format('An administrator can run: GRANT CREATE ON SCHEMA dbq TO %s', caller);
	END IF;
	PERFORM dbqueue._take_turn('implement');
	RETURN request;
END
$$;

-- Records how attempts to implement the caller's plans ended: [{id, revision, error}]. Returns how many
-- were recorded. A request to resume is forgotten once it is met, so that a site can pause by itself.
CREATE FUNCTION dbqueue._do_settle_plans(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	settled uuid[];
BEGIN
	PERFORM dbqueue._do_take_implementing_turn(caller, NULL);
	WITH attempt AS (
		SELECT p.id, r.error
		FROM dbqueue._plan p
		JOIN jsonb_to_recordset(request) r (id uuid, revision bigint, error text) USING (id, revision)
		WHERE dbqueue._owns_plan(caller, p) AND NOT (p.is_implemented AND r.error IS NULL)
		FOR UPDATE OF p SKIP LOCKED
	), recorded AS (
		UPDATE dbqueue._plan p
		SET is_implemented = a.error IS NULL, error = a.error,
			definition = CASE WHEN a.error IS NULL AND p.definition -> 'is_paused' = 'false'
							  THEN p.definition - 'is_paused' ELSE p.definition END
		FROM attempt a WHERE p.id = a.id
		RETURNING p.id
	)
	SELECT ARRAY(SELECT id FROM recorded) INTO settled;

	DELETE FROM dbqueue._plan p
	WHERE p.id = ANY (settled) AND p.is_implemented AND (p.is_dropped OR p.place IS NULL);
	PERFORM dbqueue._prune_turns() WHERE FOUND;
	RETURN to_jsonb(cardinality(settled));
END
$$;
