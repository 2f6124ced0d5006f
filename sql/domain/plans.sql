-- Writing plans, of any kind.
--
-- Administrators take turns on the address of each plan that they write or rely on. They do not wait
-- for dbqueue.implement(), which marks a plan as implemented only if it still has the revision sent.

CREATE FUNCTION dbqueue._owns_plan(caller regrole, plan dbqueue._plan) RETURNS boolean
LANGUAGE sql STABLE
RETURN pg_has_role(caller::oid, dbqueue._owner((plan).owner, (plan).deed)::oid, 'USAGE');

-- Whether the current role's dbqueue.implement() carries out a plan. It does that with the role's own user mappings, so
-- the owner's rights are not enough for a plan that runs code or touches a table. Of a plan whose owner is gone, only
-- the drop is carried out.
CREATE FUNCTION dbqueue._may_implement(plan dbqueue._plan) RETURNS boolean
LANGUAGE sql STABLE
BEGIN ATOMIC
	SELECT pg_has_role(dbqueue._owner((plan).owner, (plan).deed)::oid, 'USAGE') AND CASE
		WHEN holder IS NULL THEN (plan).is_dropped
		ELSE NOT dbqueue._needs_owner((plan).kind) OR pg_get_userbyid(holder::oid) = current_user END
	FROM dbqueue._holder((plan).owner, (plan).deed) holder;
END;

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
			HINT = CASE WHEN dbqueue._is_attachment(kind) THEN 'See dbqueue.domain_definitions, or call dbqueue.define().'
				   ELSE format('Define it with dbqueue.create_%s().', kind) END;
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

-- A plan that stays as it was need not be implemented again.
CREATE FUNCTION dbqueue._redefine_plan(plan uuid, definition jsonb) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
	UPDATE dbqueue._plan p
	SET definition = _redefine_plan.definition, is_implemented = false, error = NULL, revision = p.revision + 1
	WHERE p.id = plan AND p.definition <> _redefine_plan.definition;
END;

CREATE FUNCTION dbqueue._change_plan(plan uuid, changes jsonb) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
	SELECT dbqueue._redefine_plan(p.id, jsonb_strip_nulls(p.definition || changes))
	FROM (SELECT l.id, l.definition FROM dbqueue._plan l WHERE l.id = plan FOR NO KEY UPDATE) p;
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
