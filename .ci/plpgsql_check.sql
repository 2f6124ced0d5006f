-- Prints what plpgsql_check finds in the extension's functions, and fails if it finds anything.
\set ON_ERROR_STOP on
CREATE EXTENSION dbqueue;
CREATE EXTENSION plpgsql_check;

-- A trigger function is checked against each table that uses it. One that only users' tables use
-- is checked against this, and may then name any field of NEW and OLD.
CREATE TABLE any_table ();

CREATE TABLE finding AS
SELECT DISTINCT p.oid::regprocedure::text AS function, c.lineno, c.level, c.message, c.detail
FROM pg_proc p
JOIN pg_language l ON l.oid = p.prolang AND l.lanname = 'plpgsql'
JOIN pg_depend d ON d.classid = 'pg_proc'::regclass AND d.objid = p.oid AND d.deptype = 'e'
JOIN pg_extension e ON e.oid = d.refobjid AND e.extname = 'dbqueue'
LEFT JOIN pg_trigger t ON t.tgfoid = p.oid
CROSS JOIN LATERAL plpgsql_check_function_tb(
	p.oid::regprocedure,
	relid => CASE WHEN p.prorettype = 'trigger'::regtype
				  THEN coalesce(t.tgrelid::regclass, 'any_table') ELSE 0::regclass END,
	oldtable => t.tgoldtable, newtable => t.tgnewtable, fatal_errors => false) c
WHERE t.oid IS NOT NULL OR c.message !~ '^record "(new|old)" has no field';

SELECT format('%s: %s: %s', concat_ws(':', function, lineno), level, concat_ws('. ', message, detail))
FROM finding ORDER BY function, lineno;

DO $$
BEGIN
	IF EXISTS (SELECT FROM finding) THEN
		RAISE 'plpgsql_check has findings';
	END IF;
END
$$;
