-- A token group is a sequence, dbq."NAME$tokens". See src/service/adapter/token_group.c.

CREATE FUNCTION dbqueue.acquire_token(token_group text, instance text, wait interval DEFAULT '0')
RETURNS bigint
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_acquire_token';
COMMENT ON FUNCTION dbqueue.acquire_token IS
	'take a token for this connection; returns a fencing number, or NULL if none came free';

CREATE FUNCTION dbqueue.release_token(token_group text) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_release_token';
COMMENT ON FUNCTION dbqueue.release_token IS 'give up this connection''s token, if it has one';

CREATE FUNCTION dbqueue._token_holders()
RETURNS TABLE (sequence regclass, instance text, pid integer, fence bigint, since timestamptz)
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'dbqueue_token_holders';

CREATE VIEW dbqueue.token_groups AS
SELECT left(c.relname, -length('$tokens')) COLLATE "default" AS name,
	   s.seqstart AS tokens,
	   (SELECT count(*) FROM dbqueue._token_holders() h WHERE h.sequence = c.oid) AS held,
	   c.relowner::regrole AS owner,
	   c.oid::regclass AS sequence
FROM pg_catalog.pg_sequence s JOIN pg_catalog.pg_class c ON c.oid = s.seqrelid
WHERE c.relnamespace = 'dbq'::regnamespace AND c.relname LIKE '%$tokens'
ORDER BY c.relname;

COMMENT ON VIEW dbqueue.token_groups IS 'token groups, and how many of their tokens are held';
COMMENT ON COLUMN dbqueue.token_groups.sequence IS 'USAGE on it allows acquiring a token';

CREATE VIEW dbqueue.tokens AS
SELECT g.name AS token_group, h.instance, h.pid, h.fence, h.since
FROM dbqueue._token_holders() h JOIN dbqueue.token_groups g USING (sequence)
ORDER BY g.name COLLATE "C", h.fence;

COMMENT ON VIEW dbqueue.tokens IS 'the tokens that connections hold';
COMMENT ON COLUMN dbqueue.tokens.fence IS 'the fencing number that acquire_token returned';

-- Returns whether it has created the group, and not found it.
CREATE FUNCTION dbqueue._create_token_group(name text, options jsonb, if_not_exists boolean) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._require_creator(quote_ident(current_user)::regrole, 'token group', name);
	options := dbqueue._checked_options('token_group', name, options);
	BEGIN
		EXECUTE format('CREATE SEQUENCE dbq.%I START WITH %s', name || '$tokens', options -> 'tokens');
		RETURN true;
	EXCEPTION WHEN duplicate_table OR unique_violation THEN
		PERFORM dbqueue._report_duplicate('token group', name, if_not_exists);
		RETURN false;
	END;
END
$$;

-- For its owner. Keeps tokens from being acquired until the transaction ends.
CREATE FUNCTION dbqueue._hold_token_group(name text, missing_ok boolean) RETURNS regclass
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	sequence regclass;
BEGIN
	BEGIN
		sequence := dbqueue._lock_queue_table(name || '$tokens', 'alter');
	EXCEPTION WHEN insufficient_privilege THEN
		RAISE insufficient_privilege USING MESSAGE = format('must be owner of token group "%s"', name),
			HINT = 'Ask its owner to make the change.';
	END;
	IF sequence IS NULL AND missing_ok IS NOT TRUE THEN
		RAISE undefined_object USING MESSAGE = format('token group "%s" does not exist', name),
			HINT = 'See dbqueue.token_groups, or call dbqueue.create_token_group().';
	END IF;
	RETURN sequence;
END
$$;

CREATE FUNCTION dbqueue._change_token_group(name text, changes jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	sequence regclass := dbqueue._hold_token_group(name, false);
BEGIN
	EXECUTE format('ALTER SEQUENCE %s START WITH %s', sequence,
				   dbqueue._checked_changes('token_group', name, changes) -> 'tokens');
END
$$;

CREATE FUNCTION dbqueue.drop_token_group(name text, if_exists boolean DEFAULT false,
										 force boolean DEFAULT false)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	group_name text := dbqueue._local_name('token group', name);
	doomed regclass := dbqueue._hold_token_group(group_name, if_exists);
BEGIN
	IF doomed IS NULL THEN
		RETURN;
	ELSIF force IS NOT TRUE AND EXISTS (SELECT FROM dbqueue._token_holders() h WHERE h.sequence = doomed) THEN
		RAISE dependent_objects_still_exist USING
			MESSAGE = format('a token of token group "%s" is still held', group_name),
			HINT = 'See dbqueue.tokens for its holder, or pass force => true.';
	END IF;
	EXECUTE format('DROP SEQUENCE %s', doomed);
END
$$;
COMMENT ON FUNCTION dbqueue.drop_token_group IS 'drop a token group; with force, even while a token is held';
