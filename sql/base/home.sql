-- Telling a database from its copies.
--
-- A row of _home says that a service, or under the nil id this database's domain and data sources, was
-- created or taken over here. A restored dump has no such rows, a copy of a template has another OID,
-- and a row that comes from anywhere else is given OID 0. A physical copy has them all, and so has the
-- result of pg_upgrade.
CREATE TABLE dbqueue._home (
	service uuid PRIMARY KEY,
	database oid NOT NULL
);

CREATE FUNCTION dbqueue._this_database() RETURNS oid
LANGUAGE sql STABLE
RETURN (SELECT d.oid FROM pg_catalog.pg_database d WHERE d.datname = current_database());

CREATE FUNCTION dbqueue._domain_home() RETURNS uuid
LANGUAGE sql IMMUTABLE
RETURN '00000000-0000-0000-0000-000000000000'::uuid;

-- No tool that copies rows writes a NULL here, since no row has one.
CREATE FUNCTION dbqueue._stamp_home() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	NEW.database := CASE WHEN NEW.database IS NULL THEN dbqueue._this_database() ELSE 0::oid END;
	RETURN NEW;
END
$$;

CREATE TRIGGER stamp BEFORE INSERT OR UPDATE ON dbqueue._home FOR EACH ROW EXECUTE FUNCTION dbqueue._stamp_home();
ALTER TABLE dbqueue._home ENABLE ALWAYS TRIGGER stamp;

CREATE FUNCTION dbqueue._settle_here(service_id uuid) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
	INSERT INTO dbqueue._home VALUES (service_id, NULL) ON CONFLICT (service) DO UPDATE SET database = NULL;
END;

-- The logical subscription that writes another database's services into this one, or NULL.
CREATE FUNCTION dbqueue._feeding_subscription() RETURNS name
LANGUAGE sql STABLE
BEGIN ATOMIC
	SELECT s.subname FROM pg_catalog.pg_subscription_rel r JOIN pg_catalog.pg_subscription s ON s.oid = r.srsubid
	WHERE r.srrelid = to_regclass('dbqueue._service') AND s.subdbid = dbqueue._this_database()
	ORDER BY s.subname LIMIT 1;
END;

CREATE FUNCTION dbqueue._refuse_subscriber(what text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	subscription name := dbqueue._feeding_subscription();
BEGIN
	IF subscription IS NOT NULL THEN
		RAISE object_not_in_prerequisite_state USING
			MESSAGE = format('cannot %s while this database is a logical replica', what),
			HINT = format('Stop the original, let this database catch up, and run: DROP SUBSCRIPTION %I', subscription);
	END IF;
END
$$;

-- is_copy: the other databases that this one knows of may be those of its original.
CREATE VIEW dbqueue._standing AS
SELECT (EXISTS (SELECT FROM dbqueue._site) OR EXISTS (SELECT FROM dbqueue._data_source))
	AND (dbqueue._feeding_subscription() IS NOT NULL OR NOT EXISTS (
		SELECT FROM dbqueue._home h
		WHERE h.service = dbqueue._domain_home() AND h.database = dbqueue._this_database())) AS is_copy;

CREATE FUNCTION dbqueue._is_copy() RETURNS boolean
LANGUAGE sql STABLE
RETURN (SELECT s.is_copy FROM dbqueue._standing s);

-- Before a domain or a data source is added: the first of them is this database's own.
CREATE FUNCTION dbqueue._settle_first_place() RETURNS void
LANGUAGE sql
BEGIN ATOMIC
	SELECT dbqueue._settle_here(dbqueue._domain_home())
	WHERE NOT EXISTS (SELECT FROM dbqueue._site) AND NOT EXISTS (SELECT FROM dbqueue._data_source);
END;

-- For the tables whose rows each database writes for itself. A subscriber's would be in the way of its
-- publisher's, and the subscription would never get past them.
CREATE FUNCTION dbqueue._ignore_replicated_row() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF EXISTS (SELECT FROM pg_stat_get_subscription(NULL) w WHERE w.pid = pg_backend_pid()) THEN
		RETURN NULL;
	END IF;
	RETURN coalesce(NEW, OLD);
END
$$;

CREATE TRIGGER ignore_replicated BEFORE INSERT OR UPDATE OR DELETE ON dbqueue._turn
FOR EACH ROW EXECUTE FUNCTION dbqueue._ignore_replicated_row();
ALTER TABLE dbqueue._turn ENABLE REPLICA TRIGGER ignore_replicated;
