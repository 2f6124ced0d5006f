-- Keeping each deed for as long as a row refers to it, and no longer.

-- Every row that has an owner.
CREATE VIEW dbqueue._possessions AS
SELECT 'domain' AS kind, s.domain AS name, s.owner, s.deed, false AS is_dropped FROM dbqueue._site s
UNION ALL
SELECT 'data source', d.place, d.owner, d.deed, false FROM dbqueue._data_source d
UNION ALL
SELECT p.kind, concat(p.place || ':', p.name), p.owner, p.deed, p.is_dropped FROM dbqueue._plan p;

-- A deed that nothing refers to would only stand in the way of DROP ROLE.
CREATE FUNCTION dbqueue._withdraw_deed() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF EXISTS (SELECT FROM dbqueue._possessions p WHERE p.deed = OLD.deed) THEN
		RETURN NULL;
	END IF;

	PERFORM FROM pg_type t WHERE t.oid = OLD.deed AND dbqueue._is_deed(t) FOR UPDATE SKIP LOCKED;
	IF FOUND AND NOT dbqueue._is_deed_in_use(OLD.deed)
		AND NOT EXISTS (SELECT FROM pg_depend d
						WHERE d.refclassid = 'pg_type'::regclass AND d.deptype = 'n'
						  AND d.refobjid IN (OLD.deed, (SELECT t.typarray FROM pg_type t WHERE t.oid = OLD.deed)))
	THEN
		EXECUTE format('DROP TYPE %s', OLD.deed);
	END IF;
	RETURN NULL;
END
$$;

-- After DROP OWNED. A dump would have the bare OID, which a restore may give to another role's deed.
CREATE FUNCTION dbqueue._forget_lost_deeds() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	UPDATE dbqueue._site SET deed = NULL WHERE deed IS NOT NULL AND dbqueue._holder(NULL, deed) IS NULL;
	UPDATE dbqueue._data_source SET deed = NULL WHERE deed IS NOT NULL AND dbqueue._holder(NULL, deed) IS NULL;
	UPDATE dbqueue._plan SET deed = NULL WHERE deed IS NOT NULL AND dbqueue._holder(NULL, deed) IS NULL;
END
$$;

CREATE TRIGGER issue_deed BEFORE INSERT OR UPDATE OF owner ON dbqueue._site
FOR EACH ROW WHEN (NEW.owner IS NOT NULL) EXECUTE FUNCTION dbqueue._issue_deed();
CREATE TRIGGER withdraw_deed AFTER DELETE OR UPDATE OF owner ON dbqueue._site
FOR EACH ROW EXECUTE FUNCTION dbqueue._withdraw_deed();

CREATE TRIGGER issue_deed BEFORE INSERT OR UPDATE OF owner ON dbqueue._data_source
FOR EACH ROW WHEN (NEW.owner IS NOT NULL) EXECUTE FUNCTION dbqueue._issue_deed();
CREATE TRIGGER withdraw_deed AFTER DELETE OR UPDATE OF owner ON dbqueue._data_source
FOR EACH ROW EXECUTE FUNCTION dbqueue._withdraw_deed();

CREATE TRIGGER issue_deed BEFORE INSERT OR UPDATE OF owner ON dbqueue._plan
FOR EACH ROW WHEN (NEW.owner IS NOT NULL) EXECUTE FUNCTION dbqueue._issue_deed();
CREATE TRIGGER withdraw_deed AFTER DELETE OR UPDATE OF owner ON dbqueue._plan
FOR EACH ROW EXECUTE FUNCTION dbqueue._withdraw_deed();
