-- What a database knows of its domain. A "place" is the first two parts of an address.

-- The other databases that this one knows: at a catalog all of them, at a site those it sends to.
CREATE TABLE dbqueue._data_source (
	place text PRIMARY KEY,
	server text NOT NULL,
	owner regrole, -- see base/deeds.sql
	deed regtype
);
SELECT pg_catalog.pg_extension_config_dump('dbqueue._data_source', '');

CREATE FUNCTION dbqueue._here() RETURNS text
LANGUAGE sql STABLE
RETURN coalesce((SELECT s.domain || ':' || s.data_source FROM dbqueue._site s), 'default:local');

CREATE FUNCTION dbqueue._is_catalog() RETURNS boolean
LANGUAGE sql STABLE
RETURN EXISTS (SELECT FROM dbqueue._site s WHERE s.is_catalog);

CREATE FUNCTION dbqueue._place_of(address text) RETURNS text
LANGUAGE sql IMMUTABLE STRICT
RETURN split_part(address, ':', 1) || ':' || split_part(address, ':', 2);

-- A full address, without its place if that is this database.
CREATE FUNCTION dbqueue._short_address(address text) RETURNS text
LANGUAGE sql STABLE
RETURN CASE dbqueue._place_of(address) WHEN dbqueue._here() THEN split_part(address, ':', 3) ELSE address END;

-- A plan is the definition of an entity that dbqueue.implement() is to create, change or drop.
--
-- The plan of an entity of this database goes once that entity exists. Another site's plan stays. When
-- it is dropped, it stays until the site has confirmed the drop, even if it seems never to have been
-- implemented: the site may have committed while the catalog's transaction rolled back.
CREATE TABLE dbqueue._plan (
	id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
	place text, -- NULL for this database
	kind text NOT NULL,
	name text NOT NULL,
	owner regrole, -- see base/deeds.sql
	definition jsonb NOT NULL, -- a queue of the same place is known by its bare name
	revision bigint NOT NULL DEFAULT 1,
	is_dropped boolean NOT NULL DEFAULT false,
	is_forced boolean NOT NULL DEFAULT false,
	is_implemented boolean NOT NULL DEFAULT false,
	error text, -- of the last attempt
	written_at timestamptz NOT NULL DEFAULT clock_timestamp(),
	deed regtype
);
CREATE UNIQUE INDEX _plan_has_one_name ON dbqueue._plan (kind, name, coalesce(place, ''))
WHERE NOT is_dropped;
SELECT pg_catalog.pg_extension_config_dump('dbqueue._plan', '');

CREATE VIEW dbqueue._live_plan AS
SELECT p.id, p.place, p.kind, p.name, dbqueue._owner(p.owner, p.deed) AS owner, p.definition, p.revision,
	   p.is_dropped, p.is_forced, p.is_implemented, p.error, p.written_at,
	   coalesce(p.place, dbqueue._here()) || ':' || p.name AS address
FROM dbqueue._plan p WHERE NOT p.is_dropped;
