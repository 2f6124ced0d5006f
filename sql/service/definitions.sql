-- The options of the services that this database has or plans, in the form in which they are given.

-- The bodies of planned crons, which are as secret as messages, whereas anyone may read a plan.
CREATE TABLE dbqueue._plan_body (
	plan uuid PRIMARY KEY,
	body jsonb NOT NULL
);
SELECT pg_catalog.pg_extension_config_dump('dbqueue._plan_body', '');

CREATE VIEW dbqueue._own_plan_bodies WITH (security_barrier) AS
SELECT b.plan, b.body FROM dbqueue._plan_body b JOIN dbqueue._live_plan p ON p.id = b.plan
WHERE pg_has_role(p.owner::oid, 'USAGE');

CREATE FUNCTION dbqueue._forget_plan_body() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	DELETE FROM dbqueue._plan_body b WHERE b.plan = OLD.id;
	RETURN NULL;
END
$$;

CREATE TRIGGER forget_body AFTER DELETE ON dbqueue._plan
FOR EACH ROW WHEN (OLD.kind = 'cron') EXECUTE FUNCTION dbqueue._forget_plan_body();

-- {"body": ...} if the plan has one that the current role may see, and otherwise {}.
CREATE FUNCTION dbqueue._body_of_plan(plan_id uuid) RETURNS jsonb
LANGUAGE sql STABLE
RETURN coalesce((SELECT jsonb_build_object('body', b.body) FROM dbqueue._own_plan_bodies b WHERE b.plan = plan_id), '{}');

-- Every option of a plan, as define() takes it. A service's queues are given by their addresses.
CREATE FUNCTION dbqueue._options_of_plan(plan dbqueue._live_plan) RETURNS jsonb
LANGUAGE sql STABLE
BEGIN ATOMIC
	SELECT dbqueue._with_unstored_defaults((plan).kind, dbqueue._described_options((plan).kind, (plan).definition) - 'body')
		|| CASE (plan).kind WHEN 'cron' THEN '{"body": null}' || dbqueue._body_of_plan((plan).id) ELSE '{}' END
		|| coalesce(jsonb_object_agg(q.key, dbqueue._place_of((plan).address) || ':' || q.value), '{}')
	FROM jsonb_each_text((plan).definition) q WHERE q.key IN ('queue', 'source', 'target') AND strpos(q.value, ':') = 0;
END;

-- The plans of services and of captures, each with the address of the queue to which it belongs.
CREATE VIEW dbqueue._planned_services AS
SELECT p.id, p.kind, p.name, p.address, dbqueue._place_of(p.address) AS place, p.owner, p.definition,
	   dbqueue._place_of(p.address) || ':' || (p.definition ->> k.queue_option) AS queue,
	   p.definition ->> 'qtm' AS qtm, k.reads_source IS TRUE AS reads_source
FROM dbqueue._live_plan p JOIN dbqueue._kind k ON k.name = p.kind WHERE k.queue_option IS NOT NULL;

-- Each service that this database has or plans, with all its options. The place is NULL unless it is a plan.
-- A cron's body is as secret as the messages that it becomes, and is null for those who may not read them.
CREATE VIEW dbqueue._service_definitions AS
SELECT s.name, s.kind, NULL AS place, dbqueue._options_of_service(s.kind, s.queue, s.qtm, CASE
		   WHEN has_table_privilege(s.queue::oid, 'SELECT') AND NOT row_security_active(s.queue::oid) THEN s.options
		   ELSE s.options - 'body' END) AS options
FROM dbqueue._live_services s
UNION ALL
SELECT p.name, p.kind, dbqueue._place_of(p.address),
	   CASE WHEN k.is_attachment THEN dbqueue._options_of_plan(p) ELSE dbqueue._described_options(p.kind, p.definition) END
FROM dbqueue._live_plan p JOIN dbqueue._kind k ON k.name = p.kind AND k.family = 'service';

CREATE VIEW dbqueue.service_options AS
SELECT s.name, s.kind, split_part(coalesce(s.place, dbqueue._here()), ':', 2) AS data_source,
	   s.options - ARRAY(SELECT o.name FROM dbqueue._option o WHERE o.kind = s.kind AND o.is_fixed) AS options
FROM dbqueue._service_definitions s;

COMMENT ON VIEW dbqueue.service_options IS 'the options of each service that dbqueue.set_option() can change';
