-- Rights that would let an ordinary role steer code that runs as a superuser.

-- Each right to do more than read one of the extension's tables, or a view through which it can be written.
CREATE FUNCTION dbqueue._write_rights() RETURNS TABLE (relation regclass, grantee text, privilege text)
LANGUAGE sql ROWS 1
BEGIN ATOMIC
	SELECT DISTINCT c.oid::regclass, CASE g.grantee WHEN 0 THEN 'PUBLIC' ELSE g.grantee::regrole::text END,
		   g.privilege_type
	FROM pg_catalog.pg_class c,
		 LATERAL (SELECT c.relacl UNION ALL
				  SELECT a.attacl FROM pg_catalog.pg_attribute a WHERE a.attrelid = c.oid) l (grants),
		 aclexplode(l.grants) g
	WHERE c.relnamespace = 'dbqueue'::regnamespace AND c.relname ~ '^_' AND c.relkind IN ('r', 'v')
		AND g.privilege_type <> 'SELECT' AND g.grantee <> c.relowner;
END;

CREATE FUNCTION dbqueue._privilege_health() RETURNS SETOF dbqueue._finding
LANGUAGE sql
BEGIN ATOMIC
	SELECT 'dbqueue', 'error', format('%s may write the extension''s own tables, and so act as any role', w.grantee),
		   format('Run REVOKE %s ON %s FROM %s CASCADE.', string_agg(DISTINCT w.privilege, ', '),
				  string_agg(DISTINCT w.relation::text, ', '), w.grantee)
	FROM dbqueue._write_rights() w GROUP BY w.grantee
	UNION ALL
	SELECT 'dbqueue', 'error',
		   format('%s %s belongs to %s, and could be taken for one of the extension''s own', o.type, o.identity, i.owner),
		   format('Run ALTER %s %s SET SCHEMA public.', upper(o.type), o.identity)
	FROM dbqueue._intruders() i, pg_catalog.pg_identify_object(i.catalog, i.object, 0) o;
END;
