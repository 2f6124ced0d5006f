-- Every kind of entity, and every option at a value other than its default. The server "away" must exist.

SELECT define('domain', 'retail', '{"data_source": "hq", "server": "home"}');
SELECT define('data_source', 'boston', '{"server": "away"}'), define('data_source', 'bank:vault', '{"server": "away"}');
SELECT define('message_type', 'line', '{"columns": "item text not null, \"Price; -- €\" numeric(8,2), tags text[]"}');
SELECT add_message_column('line', 'colour text');

SELECT define('qtm', 'night', '{"instances": 3, "tokens": 2}'), define('qtm', 'day'), define('qtm', 'default', '{"instances": 2}');
SELECT define('qtm', 'boston:late', '{"instances": 2}'), stop_qtm('boston:default');
SELECT define('token_group', 'leaders', '{"tokens": 3}');

-- In the order of their names, each would come before its dead-letter queue.
SELECT define('queue', 'z_last'), define('queue', 'm_dead', '{"dead_letter": "z_last"}');
SELECT define('queue', 'a_jobs', '{
	"message_types": ["line", "json"], "capacity": 9007199254740993, "max_attempts": 3, "dead_letter": "m_dead",
	"key": "headers.o''brien", "key_concurrency": null, "concurrency": 7, "key_rate": "5/10 s", "rate": "200/s",
	"backoff": ["0", "1.5 s", "1 day 2 h"], "history": "1 year 2 mons", "alert_after": "90 s"}');
SELECT define('queue', 'lines', '{"message_types": ["line"], "layout": "visible", "ordering": "priority"}');
SELECT define('queue', 'orders', '{"role": "source", "message_types": ["json", "line"]}');
SELECT define('queue', 'later', '{"implement": false}');
SELECT define('queue', 'boston:z_dead'), define('queue', 'boston:inbox', '{"dead_letter": "z_dead", "key": "subject"}');
SELECT define('queue', 'boston:till', '{"role": "source"}');

SELECT define('transfer', 'nightly', '{
	"source": "orders", "target": "a_jobs", "qtm": "day", "retention": "7 days", "subject": "eu.*",
	"message_types": ["line"], "starts_at": "2999-01-01 02:00 Asia/Tokyo", "every": "1 mon", "duration": "90 min",
	"time_zone": "Asia/Tokyo"}');
SELECT define('transfer', 'outward', '{"source": "orders", "target": "boston:inbox", "qtm": "day", "message_types": ["json"]}');
SELECT define('transfer', 'abroad', '{"source": "orders", "target": "bank:vault:payments", "qtm": "day"}');
SELECT define('transfer', 'inward', '{"source": "boston:till", "target": "z_last", "qtm": "late"}');
SELECT define('transfer', 'within', '{"source": "boston:till", "target": "boston:inbox", "qtm": "late"}');
SELECT define('transfer', 'waiting', '{"source": "orders", "target": "later", "qtm": "day", "message_types": ["json"]}');

SELECT define('publisher', 'feed', '{
	"queue": "orders", "url": "ipc:///nonexistent/feed", "certified": true, "time_limit": "1 h", "retention": "1 s",
	"subject": "eu.>", "message_types": ["json"], "qtm": "day"}');
SELECT define('publisher', 'plain', '{"queue": "orders", "url": "ipc:///nonexistent/plain", "qtm": "day"}');
SELECT add_listener('feed', 'billing'), add_listener('feed', 'audit');
SELECT define('subscription', 'search', '{
	"queue": "orders", "start": "newest", "retention": "1 h", "subject": "*", "message_types": ["line"], "qtm": "day"}');
SELECT define('worker_group', 'pool', '{"queue": "a_jobs", "url": "ipc:///nonexistent/pool", "complete_time": "2 min", "qtm": "night"}');
SELECT add_scheduler('pool', 'day', 5);

SELECT define('handler', 'shipping', '{"queue": "a_jobs", "function": "\"Ship it\"", "timeout": "1500 ms", "qtm": "night"}');
SELECT define('handler', 'patient', '{"queue": "z_last", "function": "\"Ship it\"", "timeout": null}');
SELECT define('poller', 'drain', '{
	"source_table": "\"Sales\"", "queue": "a_jobs", "status_column": "state", "unread_value": "it''s \\ new", "read_value": "gelesen ✓",
	"order_by": ["id desc"], "polling_interval": "1 day", "max_transaction_size": 10, "max_raise_size": 2,
	"rows_per_interval": 50, "subject": "sales", "message_type": "json", "qtm": "night"}');
SELECT define('poller', 'by_hand', '{"source_table": "\"Sales\"", "queue": "z_last", "strategy": "delete", "qtm": null}');
SELECT define('cron', 'report', '{
	"queue": "a_jobs", "cron": "30 2 29 2 *", "body": {"item": "a\nb''c\\ $$ :name"}, "time_zone": "Europe/Berlin",
	"missed": "all", "subject": "report", "message_type": "line", "qtm": "night"}');
SELECT define('cron', 'text_body', '{"queue": "z_last", "cron": "100 days", "body": "\"null\""}');
SELECT define('cron', 'null_body', '{"queue": "z_last", "cron": "@yearly", "body": "null"}');
SELECT define('capture', 'watch', '{
	"source_table": "\"Sales\"", "queue": "orders", "operations": ["insert", "delete"], "columns": ["state", "id"],
	"key_columns": ["id"], "condition": "state <> ''it''''s'' AND id > 5", "skip_unchanged": true, "transaction_header": true}');
SELECT define('capture', 'wipes', '{"source_table": "\"Sales\"", "queue": "z_last", "operations": ["truncate"]}');

-- A site's tables and functions are not looked up here.
SELECT define('handler', 'boston:applying', '{"queue": "inbox", "function": "shop.\"Apply\"", "timeout": null, "qtm": "late"}');
SELECT define('poller', 'boston:sweeping', '{"source_table": "shop.outbox", "queue": "inbox", "strategy": "delete"}');
SELECT define('cron', 'boston:closing', '{"queue": "inbox", "cron": "0 22 * * *", "body": {"till": 1}}');
SELECT define('subscription', 'boston:books', '{"queue": "till", "start": "newest", "qtm": "late"}');
SELECT define('capture', 'boston:watch', '{"source_table": "shop.sales", "queue": "till", "condition": "amount>100"}');
