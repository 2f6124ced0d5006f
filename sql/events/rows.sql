-- The events of definitions that are stored as rows. Triggers write them, so what goes along with a forced drop
-- is recorded too.

-- A restore has an empty search_path, which no function that writes these tables has.
CREATE FUNCTION dbqueue._is_act() RETURNS boolean
LANGUAGE sql STABLE
RETURN current_setting('search_path') <> '';

-- Writes nothing if no option has changed.
CREATE FUNCTION dbqueue._record_change(entity text, kind text, previous jsonb, options jsonb, queue text DEFAULT NULL)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._record(entity, 'change', changes, queue)
	FROM dbqueue._list_changes(kind, previous, options) changes WHERE changes IS NOT NULL;
END
$$;

-- For a row that is made, changed or dropped. `previous` and `options` are as _present() gives them.
CREATE FUNCTION dbqueue._record_definition(operation text, kind text, name text, previous jsonb, options jsonb,
										   queue text DEFAULT NULL) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	entity text := format('%s %s', kind, name);
BEGIN
	CASE operation
		WHEN 'INSERT' THEN PERFORM dbqueue._record(entity, 'create', dbqueue._list_options(kind, options), queue);
		WHEN 'DELETE' THEN PERFORM dbqueue._record(entity, 'drop', dbqueue._list_options(kind, previous), queue);
		WHEN 'UPDATE' THEN PERFORM dbqueue._record_change(entity, kind, previous, options, queue);
	END CASE;
END
$$;

CREATE FUNCTION dbqueue._record_domain() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._record_definition(TG_OP, 'domain', coalesce(NEW.domain, OLD.domain), to_jsonb(OLD), to_jsonb(NEW));
	RETURN NULL;
END
$$;

CREATE TRIGGER record AFTER INSERT OR UPDATE OF server OR DELETE ON dbqueue._site
FOR EACH ROW WHEN (dbqueue._is_act()) EXECUTE FUNCTION dbqueue._record_domain();

CREATE FUNCTION dbqueue._record_data_source() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._record_definition(TG_OP, 'data_source', dbqueue._data_source_name(coalesce(NEW.place, OLD.place)),
									   to_jsonb(OLD), to_jsonb(NEW));
	RETURN NULL;
END
$$;

CREATE TRIGGER record AFTER INSERT OR UPDATE OF server OR DELETE ON dbqueue._data_source
FOR EACH ROW WHEN (dbqueue._is_act()) EXECUTE FUNCTION dbqueue._record_data_source();

CREATE FUNCTION dbqueue._record_qtm() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	name text := coalesce(NEW.name, OLD.name);
BEGIN
	-- "default" gets its row when it is first changed.
	PERFORM dbqueue._record_definition(CASE name WHEN 'default' THEN 'UPDATE' ELSE TG_OP END, 'qtm', name,
									   to_jsonb(OLD), to_jsonb(NEW));
	PERFORM dbqueue._record('qtm ' || name, CASE WHEN NEW.is_stopped THEN 'stop' ELSE 'start' END)
	WHERE NEW.is_stopped <> coalesce(OLD.is_stopped, false);
	RETURN NULL;
END
$$;

CREATE TRIGGER record AFTER INSERT OR UPDATE OR DELETE ON dbqueue._qtm
FOR EACH ROW WHEN (dbqueue._is_act()) EXECUTE FUNCTION dbqueue._record_qtm();

-- The rows that a plain DROP TABLE has left are cleared by whoever comes next, whose act that is not.
CREATE FUNCTION dbqueue._record_service() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	service dbqueue._service := coalesce(NEW, OLD);
	queue text := (SELECT c.relname FROM pg_class c WHERE c.oid = service.queue);
BEGIN
	IF queue IS NULL OR (OLD.qtm, OLD.options) IS NOT DISTINCT FROM (NEW.qtm, NEW.options) THEN
		RETURN NULL;
	END IF;
	PERFORM dbqueue._record_definition(TG_OP, service.kind, service.name,
		dbqueue._options_of_service(OLD.kind, OLD.queue, OLD.qtm, OLD.options),
		dbqueue._options_of_service(NEW.kind, NEW.queue, NEW.qtm, NEW.options), queue);

	PERFORM dbqueue._record(format('scheduler %s of %s', key, service.name),
							CASE WHEN n.value IS NULL THEN 'drop' ELSE 'create' END,
							'weight ' || coalesce(n.value, o.value), queue)
	FROM jsonb_each_text(OLD.options -> 'schedulers') o FULL JOIN jsonb_each_text(NEW.options -> 'schedulers') n USING (key)
	WHERE o.value IS DISTINCT FROM n.value;
	RETURN NULL;
END
$$;

CREATE TRIGGER record AFTER INSERT OR UPDATE OF qtm, options OR DELETE ON dbqueue._service
FOR EACH ROW WHEN (dbqueue._is_act()) EXECUTE FUNCTION dbqueue._record_service();

CREATE FUNCTION dbqueue._record_listener() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	listener dbqueue._listener := coalesce(NEW, OLD);
BEGIN
	PERFORM dbqueue._record(format('listener %s of %s', listener.name, s.name),
							CASE TG_OP WHEN 'INSERT' THEN 'create' WHEN 'UPDATE' THEN 'rotate_secret' ELSE 'drop' END)
	FROM dbqueue._service s WHERE s.id = listener.service;
	RETURN NULL;
END
$$;

CREATE TRIGGER record AFTER INSERT OR UPDATE OF secret_hash OR DELETE ON dbqueue._listener
FOR EACH ROW WHEN (dbqueue._is_act()) EXECUTE FUNCTION dbqueue._record_listener();

-- A plan of this database is known as "planned KIND NAME", since the entity gets events of its own.
CREATE FUNCTION dbqueue._record_plan() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	plan dbqueue._plan := coalesce(NEW, OLD);
	entity text := CASE WHEN plan.place IS NULL THEN format('planned %s %s', plan.kind, plan.name)
				   ELSE format('%s %s:%s', plan.kind, dbqueue._data_source_name(plan.place), plan.name) END;
	options jsonb := dbqueue._described_options(plan.kind, plan.definition);
	pauses jsonb := NEW.definition -> 'is_paused';
BEGIN
	IF plan.kind = 'message_type' OR (TG_OP = 'INSERT' AND plan.kind = 'qtm' AND plan.name = 'default') THEN
		RETURN NULL;
	ELSIF TG_OP = 'INSERT' THEN
		PERFORM dbqueue._record(entity, 'create', dbqueue._list_options(plan.kind, options));
	ELSIF TG_OP = 'DELETE' THEN
		PERFORM dbqueue._record(entity, 'drop') WHERE plan.place IS NULL AND NOT plan.is_implemented;
	ELSIF (NEW.is_dropped, NEW.is_forced) <> (OLD.is_dropped, OLD.is_forced) THEN
		PERFORM dbqueue._record(entity, 'drop', CASE WHEN NEW.is_forced THEN 'with force' END);
	ELSIF NEW.is_implemented AND NOT OLD.is_implemented THEN
		PERFORM dbqueue._record(entity, 'implement') WHERE plan.place IS NOT NULL;
	ELSE
		PERFORM dbqueue._record_change(entity, plan.kind, dbqueue._described_options(plan.kind, OLD.definition), options);
		PERFORM dbqueue._record(entity, CASE
			WHEN plan.kind = 'qtm' THEN CASE pauses WHEN 'true' THEN 'stop' ELSE 'start' END
			ELSE CASE pauses WHEN 'true' THEN 'pause' ELSE 'resume' END END)
		WHERE pauses <> coalesce(OLD.definition -> 'is_paused', 'null');
	END IF;
	RETURN NULL;
END
$$;

CREATE TRIGGER record AFTER INSERT OR UPDATE OF definition, is_dropped, is_forced, is_implemented OR DELETE
ON dbqueue._plan FOR EACH ROW WHEN (dbqueue._is_act()) EXECUTE FUNCTION dbqueue._record_plan();
