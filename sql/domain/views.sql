-- What the catalog defines. Anyone may read these, and none of them asks a site.

CREATE VIEW dbqueue.domain_definitions AS
SELECT split_part(p.address, ':', 2) AS data_source, p.kind, p.name, p.address, dbqueue._options_of_plan(p) AS options,
	   p.definition @> '{"is_paused": true}' AS paused, p.owner, p.is_implemented AS implemented, p.error
FROM dbqueue._live_plan p JOIN dbqueue._kind k ON k.name = p.kind
ORDER BY dbqueue._place_of(p.address) COLLATE "C", k.position, p.name COLLATE "C";

COMMENT ON VIEW dbqueue.domain_definitions IS 'each queue, QTM, service and capture that the catalog defines, with its options';
COMMENT ON COLUMN dbqueue.domain_definitions.data_source IS 'where it is, or is to be';
COMMENT ON COLUMN dbqueue.domain_definitions.kind IS 'queue, qtm, transfer, poller, handler, cron, subscription or capture';
COMMENT ON COLUMN dbqueue.domain_definitions.name IS 'its name there';
COMMENT ON COLUMN dbqueue.domain_definitions.address IS 'its full address';
COMMENT ON COLUMN dbqueue.domain_definitions.options IS
	'every option, as dbqueue.define() takes it; a cron''s body is null without the rights of its owner';
COMMENT ON COLUMN dbqueue.domain_definitions.paused IS 'whether the catalog has it paused or, if it is a QTM, stopped';
COMMENT ON COLUMN dbqueue.domain_definitions.owner IS 'the role that owns the definition';
COMMENT ON COLUMN dbqueue.domain_definitions.implemented IS 'false while the definition waits for dbqueue.implement()';
COMMENT ON COLUMN dbqueue.domain_definitions.error IS 'why the last dbqueue.implement() failed to carry it out';

CREATE VIEW dbqueue.domain_qtms AS
SELECT d.data_source, d.name, d.address, o.instances, o.tokens, d.paused AS stopped, d.implemented
FROM dbqueue.domain_definitions d, jsonb_to_record(d.options) o (instances integer, tokens integer)
WHERE d.kind = 'qtm';

COMMENT ON VIEW dbqueue.domain_qtms IS 'the QTMs that the catalog defines for its sites';
COMMENT ON COLUMN dbqueue.domain_qtms.data_source IS 'the site';
COMMENT ON COLUMN dbqueue.domain_qtms.name IS 'the QTM; "default" is listed once the catalog has changed it';
COMMENT ON COLUMN dbqueue.domain_qtms.address IS 'its full address';
COMMENT ON COLUMN dbqueue.domain_qtms.instances IS 'how many processes it has';
COMMENT ON COLUMN dbqueue.domain_qtms.tokens IS 'how many of them run services at once';
COMMENT ON COLUMN dbqueue.domain_qtms.stopped IS 'whether the catalog has it stopped';
COMMENT ON COLUMN dbqueue.domain_qtms.implemented IS 'false while its definition waits for dbqueue.implement()';

CREATE VIEW dbqueue.domain_queue_options AS
SELECT d.data_source, d.name, d.address, d.owner, d.implemented, o.*
FROM dbqueue.domain_definitions d, jsonb_to_record(d.options) o (
	ordering text, capacity bigint, max_attempts integer, dead_letter text, key text, key_concurrency integer,
	concurrency integer, key_rate text, rate text, backoff interval[], history interval, alert_after interval)
WHERE d.kind = 'queue';

COMMENT ON VIEW dbqueue.domain_queue_options IS 'the options of each queue that the catalog defines';
COMMENT ON COLUMN dbqueue.domain_queue_options.data_source IS 'where it is, or is to be';
COMMENT ON COLUMN dbqueue.domain_queue_options.name IS 'the queue';
COMMENT ON COLUMN dbqueue.domain_queue_options.address IS 'its full address';
COMMENT ON COLUMN dbqueue.domain_queue_options.owner IS 'the role that owns the definition';
COMMENT ON COLUMN dbqueue.domain_queue_options.implemented IS 'false while its definition waits for dbqueue.implement()';
