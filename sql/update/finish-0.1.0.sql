-- What is left to do for 0.1.0 once the parts have run.

-- Its tables took whatever ALTER DEFAULT PRIVILEGES granted, and the database's owner could not dump them.
DO $$
DECLARE
	original CONSTANT pg_init_privs[] := ARRAY(SELECT i FROM pg_init_privs i WHERE i.classoid = 'pg_class'::regclass);
	dumped CONSTANT oid[] := (SELECT e.extconfig FROM pg_extension e WHERE e.extname = 'dbqueue');
	members CONSTANT oid[] := ARRAY(
		SELECT c.oid FROM pg_class c
		WHERE c.relnamespace = 'dbqueue'::regnamespace AND c.relname ~ '^_' AND c.relkind IN ('r', 'v'));
	command text;
BEGIN
	FOR command IN
		SELECT format('REVOKE %s ON %s FROM %s CASCADE', w.privilege, w.relation, w.grantee)
		FROM dbqueue._write_rights() w
		UNION ALL
		SELECT format('GRANT SELECT ON %s TO pg_database_owner', d::regclass) FROM unnest(dumped) d
	LOOP
		EXECUTE command;
	END LOOP;

	-- Those commands have made users' own grants look like the extension's, which dumps leave out.
	UPDATE pg_init_privs i SET initprivs = acldefault('r', c.relowner) || ARRAY(
		SELECT makeaclitem(grantee, c.relowner, 'SELECT', false)
		FROM (SELECT 0::oid FROM unnest(original) o, aclexplode(o.initprivs) g
			  WHERE o.objoid = c.oid AND g.grantee = 0 AND g.privilege_type = 'SELECT'
			  UNION
			  SELECT 'pg_database_owner'::regrole::oid WHERE c.oid = ANY (dumped)
			  ORDER BY 1) readers (grantee))
	FROM pg_class c
	WHERE i.classoid = 'pg_class'::regclass AND i.objoid = c.oid AND i.objsubid = 0 AND c.oid = ANY (members);
	DELETE FROM pg_init_privs i WHERE i.classoid = 'pg_class'::regclass AND i.objoid = ANY (members) AND i.objsubid > 0;
	DELETE FROM pg_shdepend s
	WHERE s.classid = 'pg_class'::regclass AND s.objid = ANY (members) AND s.deptype = 'i'
		AND s.dbid = (SELECT d.oid FROM pg_database d WHERE d.datname = current_database())
		AND s.refobjid <> (SELECT c.relowner FROM pg_class c WHERE c.oid = s.objid);
END
$$;

-- So did its functions. A grant on a function of the manual stays, since a program may count on it.
DO $$
DECLARE
	members CONSTANT oid[] := ARRAY(
		SELECT d.objid FROM pg_depend d JOIN pg_extension e ON e.oid = d.refobjid AND e.extname = 'dbqueue'
		WHERE d.classid IN ('pg_proc'::regclass, 'pg_namespace'::regclass) AND d.deptype = 'e');
	defaults_shut_all CONSTANT boolean := NOT has_function_privilege('public', 'dbqueue._health()', 'EXECUTE') AND EXISTS (
		SELECT FROM pg_default_acl a JOIN pg_extension e ON e.extowner = a.defaclrole AND e.extname = 'dbqueue'
		WHERE a.defaclobjtype = 'f' AND a.defaclnamespace = 0
			AND NOT EXISTS (SELECT FROM aclexplode(a.defaclacl) g WHERE g.grantee = 0));
	command text;
BEGIN
	FOR command IN
		SELECT format('REVOKE EXECUTE ON ROUTINE %s FROM %s CASCADE', p.oid::regprocedure, r.oid::regrole)
		FROM pg_proc p JOIN pg_init_privs i ON (i.classoid, i.objoid) = (p.tableoid, p.oid),
			 aclexplode(i.initprivs) g JOIN pg_roles r ON r.oid = g.grantee
		WHERE p.oid = ANY (members) AND p.proname ~ '^_' AND dbqueue._is_closed(p.proname) AND g.grantee <> p.proowner
		UNION ALL
		SELECT format('GRANT EXECUTE ON ROUTINE %s TO PUBLIC', p.oid::regprocedure) FROM pg_proc p
		WHERE p.oid = ANY (members) AND NOT dbqueue._is_closed(p.proname) AND defaults_shut_all
	LOOP
		EXECUTE command;
	END LOOP;

	-- A restore no longer gets any grant from the defaults, so dumps must have them all.
	DELETE FROM pg_init_privs i USING pg_proc p
	WHERE (i.classoid, i.objoid) = (p.tableoid, p.oid) AND p.oid = ANY (members) AND NOT dbqueue._is_closed(p.proname);
	UPDATE pg_init_privs i SET initprivs = ARRAY[makeaclitem(p.proowner, p.proowner, 'EXECUTE', false)]
	FROM pg_proc p WHERE (i.classoid, i.objoid) = (p.tableoid, p.oid) AND p.oid = ANY (members);
	UPDATE pg_init_privs i SET initprivs = acldefault('n', n.nspowner) || makeaclitem(0, n.nspowner, 'USAGE', false)
	FROM pg_namespace n WHERE (i.classoid, i.objoid) = (n.tableoid, n.oid) AND n.oid = ANY (members);
	DELETE FROM pg_shdepend s
	WHERE s.classid IN ('pg_proc'::regclass, 'pg_namespace'::regclass) AND s.objid = ANY (members) AND s.deptype = 'i'
		AND s.dbid = (SELECT d.oid FROM pg_database d WHERE d.datname = current_database());
END
$$;

-- Owners get their deeds, which are theirs to dump and not the extension's.
DO $$
DECLARE
	deed regtype;
BEGIN
	UPDATE dbqueue._site SET owner = owner;
	UPDATE dbqueue._data_source SET owner = owner;
	UPDATE dbqueue._plan SET owner = owner;
	FOR deed IN SELECT DISTINCT p.deed FROM dbqueue._possessions p WHERE p.deed IS NOT NULL LOOP
		EXECUTE format('ALTER EXTENSION dbqueue DROP TYPE %s', deed);
	END LOOP;
END
$$;
