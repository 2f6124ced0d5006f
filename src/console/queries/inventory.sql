-- GET /api/inventory?keys&scope
--
-- What exists, as an object with an entry under each key such as "queue jobs". actions/act.h says what it is for.
--
-- "keys" is a JSON array. Those entries also get their figures. The scope "keys" adds only their parts, "entities"
-- everything of dbqueue, and "dependents" also the other objects that a CASCADE could reach.
--
-- An entry's "id" changes if the thing is dropped and made again. What has no OID is known by the time of its creation,
-- and a message by the time at which it was enqueued or replaced. No value is a number, which a browser might round.
WITH RECURSIVE asked (key) AS (
	SELECT jsonb_array_elements_text($1::jsonb)
), queue AS MATERIALIZED (
	SELECT * FROM dbqueue._queues()
), named (key, family, queue, number) AS MATERIALIZED (
	-- "message QUEUE MSG_NO" and "job QUEUE MSG_ID". The queue may be another data source's.
	SELECT a.key, w[1], w[2], w[3]::bigint FROM asked a, string_to_array(a.key, ' ') w
	WHERE w[1] IN ('message', 'job') AND (strpos(w[2], ':') > 0 OR w[2] IN (SELECT name FROM queue))
), head AS MATERIALIZED (
	-- Another data source tells the states only of its first messages.
	SELECT n.queue, i.msg_no, i.state
	FROM (SELECT DISTINCT queue FROM named WHERE strpos(queue, ':') > 0) n, dbqueue.inspect(n.queue, 10000) i
), server AS (
	SELECT s.* FROM pg_foreign_server s JOIN pg_foreign_data_wrapper w ON w.oid = s.srvfdw AND w.fdwname = 'dbqueue'
), own (classid, objid) AS MATERIALIZED (
	SELECT tableoid, oid FROM pg_class
	WHERE relnamespace IN ('dbq'::regnamespace, 'dbq_type'::regnamespace) AND relkind IN ('r', 'S', 'c') AND $2::text = 'dependents'
	UNION ALL
	SELECT tableoid, oid FROM pg_type
	WHERE typnamespace IN ('dbq'::regnamespace, 'dbq_type'::regnamespace) AND $2 = 'dependents'
	UNION ALL
	SELECT tableoid, oid FROM pg_proc
	WHERE pronamespace = 'dbq'::regnamespace AND proname ~ '^(enq|deq|qar)_' AND $2 = 'dependents'
), dependent (classid, objid, objsubid, is_listed) AS (
	SELECT classid, objid, 0, false FROM own
	UNION
	-- A view depends through its rule.
	SELECT CASE WHEN v.ev_class IS NULL THEN d.classid ELSE 'pg_class'::regclass::oid END, coalesce(v.ev_class, d.objid),
		   d.objsubid, d.deptype = 'n'
	FROM dependent p
	JOIN pg_depend d ON d.refclassid = p.classid AND d.refobjid = p.objid AND p.objsubid IN (0, d.refobjsubid)
	LEFT JOIN pg_rewrite v ON d.classid = v.tableoid AND v.oid = d.objid AND v.rulename = '_RETURN'
	WHERE d.deptype IN ('n', 'i')
), entry (key, kind, id, part_of, options, figures) AS (
	SELECT 'queue ' || q.name, 'queue', q.queue::oid::text, NULL,
\if :is_updated
		   CASE WHEN a.key IS NULL THEN q.options ELSE dbqueue._described_options('queue', q.options) END,
\else
		   q.options,
\endif
		   (SELECT jsonb_build_object('messages', (c.ready + c.delayed + c.leased + c.lapsed)::text, 'leased', c.leased::text,
									  'is_estimated', c.estimated, 'arrivals', c.enqueued::text)
			FROM dbqueue._census(q.queue) c WHERE a.key IS NOT NULL)
	FROM queue q LEFT JOIN asked a ON a.key = 'queue ' || q.name

	UNION ALL
	SELECT k.key, p.kind, p.id::text, NULL,
\if :is_updated
		   CASE WHEN k.key IN (TABLE asked) THEN dbqueue._described_options(p.kind, p.definition) ELSE p.definition END,
\else
		   p.definition,
\endif
		   jsonb_build_object('is_plan', true, 'is_elsewhere', p.place IS NOT NULL, 'is_pending', NOT p.is_implemented,
							  'is_paused', p.definition -> 'is_paused' = 'true')
	FROM dbqueue._live_plan p,
		 concat(CASE WHEN p.kind IN ('queue', 'qtm', 'capture') THEN p.kind ELSE 'service' END, ' ',
				split_part(p.place, ':', 2) || ':', p.name) k (key)

	UNION ALL
	SELECT 'service ' || s.name, s.kind,
		   concat_ws(' ', s.kind, to_regclass('dbq.' || quote_ident(coalesce(s.options ->> 'queue', s.options ->> 'source')))::oid),
		   NULL, s.options,
		   (SELECT jsonb_build_object('backlog', l.backlog::text, 'is_paused', l.state IN ('paused', 'held'))
			FROM dbqueue.services l WHERE l.name = s.name AND l.state IS NOT NULL AND 'service ' || s.name IN (TABLE asked))
\if :is_updated
	FROM dbqueue._service_definitions s WHERE s.place IS NULL
\else
	FROM dbqueue.service_options s
	WHERE NOT EXISTS (SELECT FROM dbqueue._live_plan p WHERE p.kind = 'transfer' AND p.name = s.name)
\endif

	UNION ALL
	SELECT concat_ws(' ', 'listener', l.publisher, l.listener), 'listener', '', 'service ' || l.publisher, '{}',
		   jsonb_build_object('backlog', l.backlog::text)
	FROM dbqueue.listeners l WHERE $2 <> 'keys' OR $1::jsonb::text ~ '"(listener|service) '

	UNION ALL
	SELECT concat_ws(' ', 'scheduler', s.worker_group, s.qtm), 'scheduler', '', 'service ' || s.worker_group,
		   jsonb_build_object('weight', s.weight), NULL
	FROM dbqueue.schedulers s
	WHERE s.qtm <> (SELECT o.options ->> 'qtm' FROM dbqueue.service_options o WHERE o.name = s.worker_group LIMIT 1)

	UNION ALL
	SELECT 'capture ' || c.name, 'capture', t.oid::text, NULL,
		   to_jsonb(c) - '{name,enabled,owner,trigger_name}'::text[], NULL
	FROM dbqueue.captures c JOIN pg_trigger t ON t.tgrelid = c.source_table AND t.tgname = c.trigger_name

	UNION ALL
	SELECT 'message_type ' || t.name, 'message_type', to_regclass('dbq_type.' || quote_ident(t.name))::oid::text, NULL,
		   jsonb_build_object('columns', t.columns), NULL
	FROM dbqueue.message_types t WHERE t.name <> 'json'

	UNION ALL
	SELECT 'qtm ' || q.name, 'qtm', '', NULL, jsonb_build_object('instances', q.instances, 'tokens', q.tokens),
		   jsonb_build_object('is_paused', q.is_stopped)
	FROM dbqueue._all_qtms q

	UNION ALL
	SELECT 'token_group ' || g.name, 'token_group', g.sequence::oid::text, NULL, jsonb_build_object('tokens', g.tokens),
		   jsonb_build_object('held', g.held::text)
	FROM dbqueue.token_groups g

	UNION ALL
	SELECT CASE WHEN d.is_local THEN 'domain ' || d.domain ELSE 'data_source ' || d.name END,
		   CASE WHEN d.is_local THEN 'domain' ELSE 'data_source' END, '', NULL, jsonb_build_object('server', d.server), NULL
	FROM dbqueue.data_sources d WHERE NOT d.is_local OR EXISTS (SELECT FROM dbqueue._site)

	UNION ALL
	SELECT 'server ' || s.srvname, 'server', s.oid::text, NULL,
		   (SELECT jsonb_object_agg(o.option_name, o.option_value) FROM pg_options_to_table(s.srvoptions) o
			WHERE o.option_name !~ 'password'), NULL
	FROM server s

	UNION ALL
	SELECT concat_ws(' ', 'user_mapping', s.srvname, m.usename), 'user_mapping', m.umid::text, 'server ' || s.srvname,
		   (SELECT jsonb_object_agg(o.option_name, CASE o.option_name WHEN 'user' THEN o.option_value ELSE '(hidden)' END)
			FROM pg_options_to_table(m.umoptions) o), NULL
	FROM server s JOIN pg_user_mappings m ON m.srvid = s.oid

	-- All that waits for implement().
	UNION ALL
	SELECT a.key, 'plans', '', NULL,
		   (SELECT jsonb_object_agg(p.id, ARRAY[split_part(coalesce(p.place, dbqueue._here()), ':', 2), p.kind, p.name,
												p.is_dropped::text, p.is_forced::text, p.revision::text])
			FROM dbqueue._plan p WHERE NOT p.is_implemented), NULL
	FROM asked a WHERE a.key = 'plans'

	UNION ALL
	SELECT DISTINCT 'object ' || o.description, 'object', d.objid::text, NULL, '{}'::jsonb, NULL::jsonb
	FROM dependent d, pg_describe_object(d.classid, d.objid, d.objsubid) o (description)
	WHERE d.is_listed AND o.description IS NOT NULL
	  AND NOT EXISTS (SELECT FROM own WHERE own.classid = d.classid AND own.objid = d.objid)
	  -- Nor the triggers and constraints that are part of a queue's table.
	  AND NOT EXISTS (SELECT FROM pg_depend a JOIN pg_class c ON c.tableoid = a.refclassid AND c.oid = a.refobjid
					  WHERE a.classid = d.classid AND a.objid = d.objid AND a.deptype = 'a'
						AND c.relnamespace = 'dbq'::regnamespace)

\if :is_updated
	-- The count takes a query of its own, which only query_to_xml can run from here.
	UNION ALL
	SELECT 'history ' || q.name, 'history', h.history::oid::text, 'queue ' || q.name, '{}', jsonb_build_object(
		'messages', CASE WHEN 'history ' || q.name IN (TABLE asked) AND has_table_privilege(h.history::oid, 'SELECT') THEN
			substring(query_to_xml(format('SELECT count(*) AS n FROM %s', h.history), false, true, '')::text
					  FROM '<n>([0-9]+)') END)
	FROM queue q, dbqueue._history_of(q.queue) h (history) WHERE q.options ? 'history' AND h.history IS NOT NULL

	-- What resume_capture() would have dbqueue.health forget.
	UNION ALL
	SELECT a.key, 'gaps', '', NULL, jsonb_build_object('problems', ARRAY(
		SELECT p.problem FROM dbqueue._capture_problems p
		WHERE p.entity = 'capture ' || split_part(a.key, ' ', 2) AND strpos(p.remedy, 'resume_capture') > 0 ORDER BY 1)), NULL
	FROM asked a WHERE starts_with(a.key, 'gaps ')

	-- A lease shows in the attempts, also where no state is known.
	UNION ALL
	SELECT n.key, 'message', to_jsonb(m.msg_time) #>> '{}', NULL, (
		SELECT coalesce(jsonb_object_agg('state', CASE WHEN i.state IN ('leased', 'taken') THEN 'in flight' ELSE 'waiting' END),
						jsonb_build_object('attempts', m.msg_attempts))
		FROM (SELECT state FROM head WHERE (head.queue, head.msg_no) = (n.queue, n.number)
			  UNION ALL
			  SELECT state FROM dbqueue._inspect_from(n.queue, n.number) WHERE strpos(n.queue, ':') = 0) i), NULL
	FROM (SELECT * FROM named WHERE family = 'message' OFFSET 0) n
	JOIN LATERAL dbqueue.browse(n.queue, 1, n.number - 1) m ON m.msg_no = n.number

	-- The messages that cancel() and reschedule() would reach. Once one has been tried, each failure moves its due time.
	UNION ALL
	SELECT n.key, 'job', '', NULL, jsonb_build_object('waiting', coalesce(j.waiting, '{}'), 'times', hashtextextended(j.times, 0)),
		   jsonb_build_object('first', coalesce(j.shown, '[]'))
	FROM (SELECT * FROM named WHERE family = 'job' OFFSET 0) n, LATERAL (
		SELECT array_agg(m.msg_no::text ORDER BY m.msg_no),
			   jsonb_agg(ARRAY[m.msg_time, CASE m.msg_attempts WHEN 0 THEN m.msg_due END] ORDER BY m.msg_no)::text,
			   jsonb_agg(jsonb_build_object('msg_no', m.msg_no::text, 'due', m.msg_due, 'body', left(m.body::text, 200))
						 ORDER BY m.msg_no) FILTER (WHERE m.ordinality <= 20)
		FROM dbqueue.browse(n.queue, 2147483647, id => n.number) WITH ORDINALITY m
		WHERE NOT EXISTS (SELECT FROM dbqueue._inspect_from(n.queue, m.msg_no) i
						  WHERE strpos(n.queue, ':') = 0 AND i.state IN ('leased', 'taken'))
		  AND m.msg_no NOT IN (SELECT msg_no FROM head WHERE head.queue = n.queue AND state IN ('leased', 'taken'))) j (waiting, times, shown)
\endif
)
SELECT coalesce(jsonb_object_agg(e.key, jsonb_strip_nulls(coalesce(e.figures, '{}') || jsonb_build_object(
	'kind', e.kind, 'part_of', e.part_of,
\if :is_updated
	'id', concat_ws(' ', e.id, CASE WHEN e.key ~ '^(service|listener|qtm|domain|data_source) ' THEN (
		SELECT extract(epoch FROM max(c.at)) FROM dbqueue._creations c
		WHERE c.entity = concat_ws(' ', e.kind, nullif(split_part(e.key, ' ', 3), '') || ' of', split_part(e.key, ' ', 2))) END),
\else
	'id', e.id,
\endif
	'options', (SELECT coalesce(jsonb_object_agg(o.key, CASE WHEN jsonb_typeof(o.value) IN ('array', 'boolean') AND o.key <> 'body'
															 THEN o.value ELSE to_jsonb(o.value #>> '{}') END), '{}')
				FROM jsonb_each(e.options) o)))), '{}')
FROM entry e
WHERE $2 <> 'keys' OR e.key IN (TABLE asked) OR e.part_of IN (TABLE asked)
