-- Other databases are reached through foreign servers and user mappings of this wrapper. It has no
-- foreign tables.

CREATE FUNCTION dbqueue._validate_options(options text[], catalog oid)
RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'dbqueue_validate_options';

CREATE FOREIGN DATA WRAPPER dbqueue VALIDATOR dbqueue._validate_options;

COMMENT ON FOREIGN DATA WRAPPER dbqueue IS 'Connections to the other data sources of a domain.';

-- Needs USAGE on the server, and a user mapping.
CREATE FUNCTION dbqueue._ask_site(server name, request jsonb)
RETURNS jsonb
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'dbqueue_ask_site';

-- For a remedy. The role's name is already quoted.
CREATE FUNCTION dbqueue._mapping_statement(role text, server text) RETURNS text
LANGUAGE sql STABLE
RETURN format('CREATE USER MAPPING FOR %s SERVER %I OPTIONS (user ''...'', password ''...'')', role, server);
