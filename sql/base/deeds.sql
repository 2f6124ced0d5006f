-- Who owns a definition that is stored as a row.
--
-- The row refers to a deed: an empty enum type in schema dbq, which belongs to the row's owner. So
-- REASSIGN OWNED, DROP ROLE and the dump tools treat that owner as they treat any other. A sequence
-- would not do, since pg_dump needs a right to read it.
--
-- Such a table has the columns "owner" and "deed". A role that is written to the first, as by a dump of
-- 0.1.0, is exchanged for its deed. Read the two only through dbqueue._owner().

CREATE FUNCTION dbqueue._is_deed(type pg_catalog.pg_type) RETURNS boolean
LANGUAGE sql STABLE
RETURN (type).typtype = 'e' AND (type).typnamespace = to_regnamespace('dbq')
	AND starts_with((type).typname, 'owner$');

-- NULL once DROP OWNED has removed the deed.
CREATE FUNCTION dbqueue._holder(owner regrole, deed regtype) RETURNS regrole
LANGUAGE sql STABLE
RETURN coalesce((SELECT t.typowner FROM pg_catalog.pg_type t WHERE t.oid = deed AND dbqueue._is_deed(t)),
				(SELECT r.oid FROM pg_catalog.pg_roles r WHERE r.oid = owner));

-- What nobody holds is left to the extension's owner.
CREATE FUNCTION dbqueue._owner(owner regrole, deed regtype) RETURNS regrole
LANGUAGE sql STABLE
RETURN coalesce(dbqueue._holder(owner, deed),
				(SELECT e.extowner::regrole FROM pg_catalog.pg_extension e WHERE e.extname = 'dbqueue'));

-- Finds or makes a role's deed, and keeps it until the transaction ends. NULL if there is no such role.
CREATE FUNCTION dbqueue._deed_of(holder regrole) RETURNS regtype
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	role_name name := (SELECT r.rolname FROM pg_roles r WHERE r.oid = holder);
	clashes integer := 0;
	deed regtype;
	deed_name name;
BEGIN
	WHILE role_name IS NOT NULL LOOP
		SELECT t.oid INTO deed FROM pg_type t WHERE t.typowner = holder AND dbqueue._is_deed(t)
		ORDER BY t.oid LIMIT 1 FOR KEY SHARE;
		EXIT WHEN FOUND;

		deed_name := concat('owner$', nullif(clashes, 0) || '$', role_name)::name;
		BEGIN
			EXECUTE format('CREATE TYPE dbq.%I AS ENUM ()', deed_name);
			deed := format('dbq.%I', deed_name)::regtype;
			EXECUTE format('COMMENT ON TYPE %s IS %L', deed, 'its owner owns some definitions of the dbqueue domain');
			EXECUTE format('ALTER TYPE %s OWNER TO %s', deed, holder);
			EXIT;
		EXCEPTION WHEN duplicate_object OR unique_violation THEN
			clashes := clashes + 1;
		END;
	END LOOP;
	RETURN deed;
END
$$;

CREATE FUNCTION dbqueue._issue_deed() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	NEW.deed := dbqueue._deed_of(NEW.owner);
	NEW.owner := NULL;
	RETURN NEW;
END
$$;

-- Whether a row refers to the deed now, even if the transaction's snapshot is older.
CREATE FUNCTION dbqueue._is_deed_in_use(deed regtype) RETURNS boolean
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'dbqueue_is_deed_in_use';
