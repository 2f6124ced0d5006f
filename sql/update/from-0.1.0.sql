-- What 0.1.0 has stored, made ready for the install script's parts to run over it.

-- The parts make this again.
DROP EVENT TRIGGER dbqueue_capture_maker;

-- The table is retired, and so is empty in a new database.
DELETE FROM dbqueue._service_kind;

-- A publication of all tables refuses changes to a table that has no replica identity.
ALTER TABLE dbqueue._site REPLICA IDENTITY FULL, ADD deed regtype;
ALTER TABLE dbqueue._data_source ALTER owner DROP NOT NULL, ADD deed regtype;
ALTER TABLE dbqueue._plan ALTER owner DROP NOT NULL, ADD deed regtype;
ALTER TABLE dbqueue._implemented ADD entities text[] NOT NULL DEFAULT '{""}';

ALTER TABLE dbqueue._arrival ADD queue_name text;
DELETE FROM dbqueue._arrival a WHERE NOT EXISTS (SELECT FROM pg_catalog.pg_class c WHERE c.oid = a.queue);
UPDATE dbqueue._arrival a SET queue_name = dbqueue._name_of(a.queue);

-- 0.1.0 did not record whether a domain is at home in its database. It is if both of these hold:
--
-- It was not restored. A dump has no turns, so a restore writes the domain's rows before any turn is taken.
-- It was not cloned. Then either the extension or that turn would be older than the database.
--
-- Outside a domain, the turn of each data source counts. A later create_domain(if_not_exists => true)
-- destroys the evidence, and dbqueue.health then asks for take_over_domain().
DO $$
DECLARE
	here CONSTANT pg_database := (SELECT d FROM pg_database d WHERE d.datname = current_database());
	-- Ages as unsigned numbers, so that those of frozen rows stay in order for longer.
	mask CONSTANT bigint := 4294967295;
BEGIN
	IF EXISTS (SELECT FROM pg_subscription_rel r JOIN pg_subscription s ON s.oid = r.srsubid
			   WHERE r.srrelid = 'dbqueue._service'::regclass AND s.subdbid = here.oid)
	THEN
		UPDATE dbqueue._home SET database = 0;
		RETURN;
	END IF;

	INSERT INTO dbqueue._home
	SELECT '00000000-0000-0000-0000-000000000000', here.oid
	FROM (SELECT 'domain', xmin FROM dbqueue._site
		  UNION ALL SELECT 'domain', xmin FROM dbqueue._plan WHERE place IS NOT NULL
		  UNION ALL SELECT 'domain', xmin FROM dbqueue._data_source WHERE NOT dbqueue._is_foreign(place)
		  UNION ALL SELECT 'data source ' || place, xmin FROM dbqueue._data_source
					WHERE NOT EXISTS (SELECT FROM dbqueue._site)) r (key, written)
	LEFT JOIN dbqueue._turn t USING (key)
	HAVING bool_and(coalesce(
		age(t.xmin) & mask >= age(r.written) & mask
		AND ('dbqueue._site'::regclass::oid > here.oid
			 OR age(t.xmin) & mask < (SELECT age(d.xmin) & mask FROM pg_database d WHERE d.oid = here.oid)), false));
END
$$;
