-- The secrets by which listeners and workers are let in. Only their hashes are stored.

-- 244 random bits, so a fast hash is enough.
CREATE FUNCTION dbqueue._new_secret(OUT secret text, OUT hash bytea)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	secret := replace(gen_random_uuid()::text || gen_random_uuid()::text, '-', '');
	hash := sha256(convert_to(secret, 'UTF8'));
END
$$;

CREATE TABLE dbqueue._group_secret (
	service uuid PRIMARY KEY,
	secret_hash bytea NOT NULL
);
SELECT pg_catalog.pg_extension_config_dump('dbqueue._group_secret',
	$$WHERE service IN (SELECT s.id FROM dbqueue._service s JOIN pg_catalog.pg_class c ON c.oid = s.queue
						WHERE c.relnamespace = 'dbq'::regnamespace)$$);

CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON dbqueue._group_secret
EXECUTE FUNCTION dbqueue._catalog_changed();
ALTER TABLE dbqueue._group_secret ENABLE ALWAYS TRIGGER changed;

CREATE FUNCTION dbqueue._store_group_secret(service_id uuid, hash bytea) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
	INSERT INTO dbqueue._group_secret VALUES (service_id, hash)
	ON CONFLICT (service) DO UPDATE SET secret_hash = excluded.secret_hash;
END;

CREATE FUNCTION dbqueue._forget_group_secret() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	DELETE FROM dbqueue._group_secret g WHERE g.service = OLD.id;
	RETURN NULL;
END
$$;

CREATE TRIGGER forget_group_secret AFTER DELETE ON dbqueue._service
FOR EACH ROW WHEN (OLD.kind = 'worker_group') EXECUTE FUNCTION dbqueue._forget_group_secret();
