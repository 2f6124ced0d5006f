-- The refusals that administration of every kind has in common.

CREATE FUNCTION dbqueue._require_creator(creator regrole, kind text, name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF NOT has_schema_privilege(creator::oid, 'dbq', 'CREATE') THEN
		RAISE insufficient_privilege USING
			MESSAGE = format('permission denied to create %s "%s"', kind, name),
			HINT = format('An administrator can run: GRANT CREATE ON SCHEMA dbq TO %s', creator);
	END IF;
END
$$;

CREATE FUNCTION dbqueue._require_execute(caller regrole, function_name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF NOT has_function_privilege(caller::oid, format('dbqueue.%I', function_name)::regproc, 'EXECUTE') THEN
		RAISE insufficient_privilege USING
			MESSAGE = format('permission denied for function %s', function_name),
			HINT = format('An administrator can run: GRANT EXECUTE ON FUNCTION dbqueue.%I TO %s',
						  function_name, caller);
	END IF;
END
$$;

CREATE FUNCTION dbqueue._require_role(caller regrole, owner regrole, kind text, name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF pg_has_role(caller::oid, owner::oid, 'USAGE') IS NOT TRUE THEN
		RAISE insufficient_privilege USING MESSAGE = format('must be owner of %s "%s"', kind, name),
			HINT = format('It belongs to role %s.', owner);
	END IF;
END
$$;

CREATE FUNCTION dbqueue._require_server(caller regrole, server text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	wrapper name := (SELECT w.fdwname FROM pg_foreign_server s
					 JOIN pg_foreign_data_wrapper w ON w.oid = s.srvfdw WHERE s.srvname = server);
BEGIN
	IF wrapper IS NULL THEN
		RAISE undefined_object USING MESSAGE = format('server "%s" does not exist', left(server, 64)),
			HINT = format('Run: CREATE SERVER %I FOREIGN DATA WRAPPER dbqueue '
						  'OPTIONS (host ''...'', port ''...'', dbname ''...'')', left(server, 64));
	ELSIF wrapper <> 'dbqueue' THEN
		RAISE wrong_object_type USING
			MESSAGE = format('server "%s" belongs to foreign data wrapper "%s"', server, wrapper),
			HINT = 'A data source needs a server of the wrapper "dbqueue".';
	ELSIF NOT has_server_privilege(caller::oid, server, 'USAGE') THEN
		RAISE insufficient_privilege USING MESSAGE = format('permission denied for server "%s"', server),
			HINT = format('Its owner can run: GRANT USAGE ON FOREIGN SERVER %I TO %s', server, caller);
	END IF;
END
$$;

CREATE FUNCTION dbqueue._report_duplicate(kind text, name text, if_not_exists boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF if_not_exists IS NOT TRUE THEN
		RAISE duplicate_object USING MESSAGE = format('%s "%s" already exists', kind, name),
			HINT = 'Choose another name, or pass if_not_exists => true.';
	END IF;
END
$$;

-- Takes back what ALTER DEFAULT PRIVILEGES has granted on a new table or sequence.
CREATE FUNCTION dbqueue._revoke_default_grants(relation regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	grantee text;
BEGIN
	FOR grantee IN
		SELECT DISTINCT CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END
		FROM pg_class c, aclexplode(c.relacl) a WHERE c.oid = relation AND a.grantee <> c.relowner
	LOOP
		EXECUTE format('REVOKE ALL ON %s FROM %s', relation, grantee);
	END LOOP;
END
$$;
