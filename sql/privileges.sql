-- What PUBLIC may do with the extension's objects. Only the database's owner gets more, whatever ALTER
-- DEFAULT PRIVILEGES has asked for.

-- PUBLIC may execute the other functions.
CREATE FUNCTION dbqueue._is_closed(function_name name) RETURNS boolean
LANGUAGE sql IMMUTABLE
RETURN function_name ~ '^_(act|do|record)(_|$)' OR function_name = ANY ('{
	accept_transfer, add_scheduler, create_publisher, create_qtm, create_worker_group, drop_qtm, start_qtm,
	stop_qtm,

	_add_plan, _administers, _advance, _align_triggers, _arrive, _begin_backfill, _begin_epoch,
	_captures_of_changed_table, _catalog_changed, _change_plan, _check_cron,
	_check_ddl, _check_drop, _check_handler, _check_no_cycle, _check_planned_qtm,
	_check_poller, _check_publisher, _check_queue_plan,
	_check_route, _check_subscription, _check_transfer, _check_worker_group, _checked_attachment,
	_checked_certification,
	_checked_local_target, _checked_remote_target, _checked_service, _checked_transfer_plan, _checked_url,
	_claim_address, _claim_service_name,
	_clear_gaps, _close_cursor, _close_ledger, _create_cursor_sequence, _dead_letter_next,
	_deed_of, _dropped_from_captures, _finish_backfill, _finish_run, _first_message_since, _follow_ddl,
	_follow_drops, _follow_new_partitions, _follow_partition, _follow_rewrite, _forget_cursor, _forget_group_secret,
	_forget_listeners,
	_forget_lost_deeds, _forget_unique_keys, _go_back, _guard_ddl, _has_rows, _highest_cursor, _hold_cursor,
	_hold_for_rewind, _hold_in_copy, _hold_qtm, _hold_service, _inherit_arrival, _latest_places, _leave_bookmark,
	_lock_cursor, _lock_retention, _move_cursor, _move_listener, _move_planned_readers,
	_move_service, _name_arrivals, _newest_place,
	_note_backfill, _note_capture_gap, _note_failure, _note_lost_captures, _note_lost_ticks, _note_restore,
	_note_rival, _omitted, _open_cursor, _own_domain,
	_own_message_type, _own_plan, _pass_ticks, _places, _position, _prune_bookmarks, _prune_progress,
	_prune_turns, _redefine_plan, _release_qtm_plans, _release_queue_plans, _release_schedulers,
	_remove_data_source, _remove_listener, _remove_route, _remove_service, _require_queue, _reread_queue,
	_reroute, _resume_point, _retention_cutoff, _retire_plan, _rewind_listener_places, _rewind_listeners, _schedule,
	_set_cursor, _settle_first_place, _settle_handover, _settle_here, _skip_for_listeners, _store_group_secret,
	_store_qtm, _take_bookmark, _take_plan_turn, _take_queue_turn, _take_turn, _trim_bound, _trim_events}'::name[]);

-- Only the objects that this script has created are touched: an update keeps the grants that
-- administrators have made or revoked.
DO $$
DECLARE
	-- So are all the views whose names have no leading "_".
	readable_relations CONSTANT regclass[] := ARRAY(SELECT ('dbqueue.' || name)::regclass FROM unnest('{
		_all_qtms, _backfill, _capture_problems, _creations, _cron_places, _data_source, _gaps, _implemented, _live_plan, _plan,
		_routes,
		_draining_transfers, _omissions, _possessions, _rivals, _standing, _kind, _option, _service_definitions,
		_own_plan_bodies, _paused_services, _planned_services,
		_site, _subscription_holders, _lapses, _service_facts, _uncaptured_tables}'::text[]) name);
	command text;
BEGIN
	FOR command IN
		WITH created AS (
			-- The extension's own row has been written by the same command.
			SELECT d.classid, d.objid FROM pg_depend d JOIN pg_extension e ON e.oid = d.refobjid
			WHERE d.refclassid = 'pg_extension'::regclass AND d.deptype = 'e' AND e.extname = 'dbqueue'
				AND d.xmin = e.xmin
		), object (name, owner, grants, public_right) AS (
			SELECT 'ROUTINE ' || oid::regprocedure, proowner, coalesce(proacl, acldefault('f', proowner)),
				   CASE WHEN NOT dbqueue._is_closed(proname) THEN 'EXECUTE' END
			FROM pg_proc WHERE (tableoid, oid) IN (TABLE created)
			UNION ALL
			SELECT 'TABLE ' || oid::regclass, relowner, relacl,
				   CASE WHEN oid = ANY (readable_relations) OR relname !~ '^_' THEN 'SELECT' END
			FROM pg_class WHERE (tableoid, oid) IN (TABLE created)
			UNION ALL
			SELECT 'SCHEMA ' || oid::regnamespace, nspowner, nspacl, 'USAGE'
			FROM pg_namespace WHERE (tableoid, oid) IN (TABLE created)
			UNION ALL
			SELECT 'TYPE ' || oid::regtype, typowner, typacl, 'USAGE'
			FROM pg_type WHERE (tableoid, oid) IN (TABLE created) AND typacl IS NOT NULL
		), change (step, command) AS (
			SELECT 1, format('REVOKE %s ON %s FROM %s', a.privilege_type, o.name,
							 CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END)
			FROM object o, aclexplode(o.grants) a
			WHERE a.grantee <> o.owner AND (a.grantee, a.privilege_type) IS DISTINCT FROM (0, o.public_right)
			UNION ALL
			SELECT 2, format('GRANT %s ON %s TO PUBLIC', o.public_right, o.name)
			FROM object o
			WHERE o.public_right IS NOT NULL AND NOT EXISTS (
				SELECT FROM aclexplode(o.grants) a WHERE a.grantee = 0 AND a.privilege_type = o.public_right)
			UNION ALL
			-- For pg_dump. The owner can drop the whole database, and these hold no password, and of messages
			-- only the crons' bodies and what an error in an event quotes.
			SELECT 3, format('GRANT SELECT ON %s TO pg_database_owner', c.objid::regclass)
			FROM created c JOIN pg_extension e ON e.extname = 'dbqueue' AND c.objid = ANY (e.extconfig)
			WHERE c.classid = 'pg_class'::regclass
		)
		SELECT c.command FROM change c ORDER BY c.step
	LOOP
		EXECUTE command;
	END LOOP;
END
$$;
