-- The library that this session has loaded, which after a package upgrade may not be the one on disk.

CREATE FUNCTION dbqueue._is_preloaded() RETURNS boolean
LANGUAGE c STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'dbqueue_is_preloaded';

CREATE FUNCTION dbqueue._library_version() RETURNS text
LANGUAGE c STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'dbqueue_library_version';

-- An older library refuses every call in a database that is ahead of it.
DO $$
DECLARE
	wanted text := (SELECT extversion FROM pg_extension WHERE extname = 'dbqueue');
BEGIN
	IF dbqueue._library_version() <> wanted THEN
		RAISE object_not_in_prerequisite_state USING
			MESSAGE = format('restart the server before installing dbqueue %s in a database', wanted),
			DETAIL = format('It still runs version %s of the library.', dbqueue._library_version());
	END IF;
END
$$;

-- Raises an error if other sessions run another build of the library.
CREATE FUNCTION dbqueue._attach() RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_attach';

DO 'BEGIN PERFORM dbqueue._attach(); END';
