-- The kinds of entity, each described once.
--
-- name          The kind as define() and set_option() take it. Its function is dbqueue.create_NAME().
-- noun          What error messages call it.
-- family        How it is stored. api/dispatch.sql has one branch for each family.
--
-- The rest is for services, which share one family. A new kind of service needs a row here, its entries in
-- options.sql, a ServiceKind in C, and a function _check_NAME(caller regrole, service _service). That
-- function checks the options against each other and against other entities, and returns any that it
-- fills in.
--
-- queue_option     The option that names the queue to which the service, or a capture, belongs.
-- reads_source     It has a cursor in a source queue, so it must run in one process at a time.
-- fills_queue      It puts messages into its queue rather than taking them, so it has no backlog.
-- reaches_outside  It acts outside the database, or sets off users' code that may. A copy holds it.
--
-- These two are for what a catalog can define at a site.
--
-- is_attachment    It belongs to one queue and names no other, and is planned by domain/planned_attachments.sql.
-- needs_owner      It runs code or touches a table, so only its definition's owner implements it.
CREATE VIEW dbqueue._kind (position, name, noun, family, queue_option, reads_source, fills_queue, reaches_outside,
						   is_attachment, needs_owner)
AS VALUES
	(1,  'domain',       'domain',       'domain',       NULL,     NULL,  NULL,  NULL,  false, false),
	(2,  'data_source',  'data source',  'data source',  NULL,     NULL,  NULL,  NULL,  false, false),
	(3,  'message_type', 'message type', 'message type', NULL,     NULL,  NULL,  NULL,  false, false),
	(4,  'queue',        'queue',        'queue',        NULL,     NULL,  NULL,  NULL,  false, false),
	(5,  'qtm',          'QTM',          'qtm',          NULL,     NULL,  NULL,  NULL,  false, false),
	(6,  'transfer',     'transfer',     'service',      'source', true,  false, false, false, false),
	(7,  'publisher',    'publisher',    'service',      'queue',  true,  false, true,  false, false),
	(8,  'poller',       'poller',       'service',      'queue',  false, true,  true,  true,  true),
	(9,  'handler',      'handler',      'service',      'queue',  false, false, true,  true,  true),
	(10, 'worker_group', 'worker_group', 'service',      'queue',  false, false, true,  false, false),
	(11, 'cron',         'cron',         'service',      'queue',  false, true,  true,  true,  false),
	(12, 'subscription', 'subscription', 'service',      'queue',  true,  false, false, true,  false),
	(13, 'capture',      'capture',      'capture',      'queue',  NULL,  NULL,  NULL,  true,  true),
	(14, 'token_group',  'token group',  'token group',  NULL,     NULL,  NULL,  NULL,  false, false);

-- "a, b and c"
CREATE FUNCTION dbqueue._in_words(items text[]) RETURNS text
LANGUAGE sql IMMUTABLE
RETURN coalesce(nullif(array_to_string(items[:cardinality(items) - 1], ', '), '') || ' and ', '')
	|| items[cardinality(items)];

CREATE FUNCTION dbqueue._noun(kind text) RETURNS text
LANGUAGE sql STABLE
RETURN (SELECT k.noun FROM dbqueue._kind k WHERE k.name = _noun.kind);

CREATE FUNCTION dbqueue._family(kind text) RETURNS text
LANGUAGE sql STABLE
RETURN (SELECT k.family FROM dbqueue._kind k WHERE k.name = _family.kind);

CREATE FUNCTION dbqueue._is_attachment(kind text) RETURNS boolean
LANGUAGE sql STABLE
RETURN EXISTS (SELECT FROM dbqueue._kind k WHERE k.name = _is_attachment.kind AND k.is_attachment);

CREATE FUNCTION dbqueue._needs_owner(kind text) RETURNS boolean
LANGUAGE sql STABLE
RETURN EXISTS (SELECT FROM dbqueue._kind k WHERE k.name = _needs_owner.kind AND k.needs_owner);

-- Refuses an unknown kind. The hint leaves out those that the calling function has no use for.
CREATE FUNCTION dbqueue._require_kind(kind text, left_out text[] DEFAULT '{}') RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	-- This may be a session's first call, and only the loaded library keeps an error's CONTEXT short.
	PERFORM dbqueue._library_version();
	IF dbqueue._family(kind) IS NULL THEN
		RAISE invalid_parameter_value USING
			MESSAGE = format('there is no kind of entity "%s"', left(kind, 64)),
			HINT = format('The kinds are %s.', dbqueue._in_words(ARRAY(
				SELECT k.name FROM dbqueue._kind k WHERE k.name <> ALL (left_out) ORDER BY k.position)));
	END IF;
END
$$;
