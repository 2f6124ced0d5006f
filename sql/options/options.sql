-- Every option of every kind of entity, described once. define(), the create_ functions, set_option(),
-- plans, the views, the reference and the console's forms all read this list, in this order.
--
-- name, kinds     The option, and the kinds that have it.
-- type            The SQL type as which a value is read. In a plan, a regclass is only a name.
-- help            One line for the reference and the console.
-- default         As text. It applies when an entity is created without the option.
-- required        There is no default, and an entity cannot be created without it.
-- fixed           It cannot change once the entity exists.
-- may_be_null     By default, only an option that is not required and has no default may be null.
--
-- A value is checked by these, in this order. The two expressions can name `value`, and the entity's
-- `kind`, `name` and `place`. The place is NULL unless the entity is a plan.
--
-- normal          An SQL expression that gives the value's one spelling, or NULL if it is invalid.
-- most            A larger integer is past a limit, which is an error of its own.
-- choices         The values that it may have, or that its elements may have.
-- holds           An SQL condition on the normal value.
-- rule            The hint of the error for a value that fails any of these.
--
-- Rules that involve two options or another entity are not here, but with the code of each kind.
--
-- filled_in_when  An SQL condition on all the `options`. While it holds, dbqueue replaces a null by a value
--                 of its own, so a null does not differ from that value.
-- stored          "in milliseconds", as NAME_ms; "with 0 for null"; or "not at all", if it only steers the creation.
-- since           The release that brought it, unless that is the first. Such an option is no argument of the
--                 create_ function. It is not stored while it has its default, so older sites can take the rest.
CREATE VIEW dbqueue._option AS
SELECT k.kind, o.position::integer, o.name, o.type, o.help, o.default_value,
	   o.required IS TRUE AS is_required, o.fixed IS TRUE AS is_fixed,
	   coalesce(o.may_be_null, o.required IS NULL AND o.default_value IS NULL) AS may_be_null,
	   o.normal, o.most, o.choices, o.holds, o.rule, o.filled_in_when, o.stored, o.since
FROM ROWS FROM (jsonb_to_recordset($$[
	{
		"name": "data_source", "kinds": ["domain"], "type": "text", "required": true, "fixed": true,
		"help": "The name that this database has in the domain.",
		"normal": "dbqueue._fold_name('data source', value)"
	},
	{
		"name": "server", "kinds": ["domain"], "type": "text", "may_be_null": false,
		"help": "The foreign server by which the sites reach this database; by default, it has the name of the data source.",
		"normal": "coalesce(value, split_part(dbqueue._here(), ':', 2))::name"
	},
	{
		"name": "server", "kinds": ["data_source"], "type": "text", "may_be_null": false,
		"help": "The foreign server that leads to the database; by default, it has the name of the data source.",
		"normal": "coalesce(value, dbqueue._data_source_name(dbqueue._parse_place(name)))::name"
	},
	{
		"name": "columns", "kinds": ["message_type"], "type": "text", "required": true, "fixed": true,
		"help": "The fields of a message, written as in CREATE TABLE. Nullable ones can be added at the end.",
		"normal": "dbqueue._column_list(value)"
	},

	{
		"name": "message_types", "kinds": ["queue"], "type": "text[]", "default": "{json}",
		"help": "The types of message that the queue takes. A visible queue has one, which cannot change.",
		"normal": "dbqueue._type_names(value)", "holds": "cardinality(value) > 0",
		"rule": "Name at least one message type, such as '{json}'."
	},
	{
		"name": "layout", "kinds": ["queue"], "type": "text", "default": "packaged", "fixed": true,
		"help": "A packaged queue keeps each body as JSON, and a visible one has a column for each field.",
		"choices": ["packaged", "visible"], "rule": "The layout is \"packaged\" or \"visible\"."
	},
	{
		"name": "role", "kinds": ["queue"], "type": "text", "default": "target", "fixed": true,
		"help": "Consumers take messages from a target queue, and services read those of a source queue.",
		"choices": ["target", "source"], "rule": "The role is \"target\" or \"source\"."
	},
	{
		"name": "ordering", "kinds": ["queue"], "type": "text", "default": "fifo",
		"help": "Whether messages are handed out in commit order, or those of the highest priority first.",
		"choices": ["fifo", "priority"], "rule": "The ordering is \"fifo\" or \"priority\"."
	},
	{
		"name": "capacity", "kinds": ["queue"], "type": "bigint",
		"help": "The most messages that the queue holds before it refuses more.",
		"holds": "value > 0", "rule": "The capacity is at least 1, or NULL for no limit."
	},
	{
		"name": "max_attempts", "kinds": ["queue"], "type": "integer",
		"help": "How often a message may be leased before it becomes a dead letter. It needs a dead_letter queue.",
		"holds": "value > 0", "rule": "max_attempts is at least 1, or NULL for no limit."
	},
	{
		"name": "dead_letter", "kinds": ["queue"], "type": "text",
		"help": "The queue that gets the messages which expire, are rejected or use up their attempts.",
		"normal": "dbqueue._name_beside(place, 'queue', value)"
	},
	{
		"name": "key", "kinds": ["queue"], "type": "text", "since": "0.2.0",
		"help": "Where a message's key is: subject, id, sender, origin, headers.NAME, body.FIELD, or queue for one key for all.",
		"holds": "octet_length(value) <= 1024 AND value ~ '^(subject|id|sender|origin|queue|(headers|body)([.][^.]+)+)$'",
		"rule": "The key is subject, id, sender, origin, queue, headers.NAME or body.FIELD, with more .FIELDs for nested objects, in at most 1024 bytes; or NULL for none."
	},
	{
		"name": "key_concurrency", "kinds": ["queue"], "type": "integer", "since": "0.2.0", "default": "1",
		"may_be_null": true, "stored": "with 0 for null",
		"help": "The most messages of one key that are in flight at once. At 1 they go in order, and null is no limit.",
		"holds": "value > 0", "rule": "Give an integer from 1 to 2147483647, or NULL for no limit."
	},
	{
		"name": "concurrency", "kinds": ["queue"], "type": "integer", "since": "0.2.0",
		"help": "The most messages of the queue that are in flight at once.",
		"holds": "value > 0", "rule": "Give an integer from 1 to 2147483647, or NULL for no limit."
	},
	{
		"name": "key_rate", "kinds": ["queue"], "type": "text", "since": "0.2.0",
		"help": "The most messages of one key that are handed out in a period, such as 10/min.",
		"normal": "dbqueue._normal_rate(value)",
		"rule": "Give 'N/s', 'N/min', 'N/h' or 'N/INTERVAL', such as '5/10 s', with N from 1 to 2147483647 and a period from 1 ms to a day; or NULL for no limit."
	},
	{
		"name": "rate", "kinds": ["queue"], "type": "text", "since": "0.2.0",
		"help": "The most messages of the queue that are handed out in a period, such as 200/s.",
		"normal": "dbqueue._normal_rate(value)",
		"rule": "Give 'N/s', 'N/min', 'N/h' or 'N/INTERVAL', such as '5/10 s', with N from 1 to 2147483647 and a period from 1 ms to a day; or NULL for no limit."
	},
	{
		"name": "backoff", "kinds": ["queue"], "type": "interval[]", "since": "0.2.0",
		"help": "The waits after a message's first, second and later failures. The last repeats, and up to a tenth is added at random.",
		"normal": "dbqueue._normal_backoff(value)",
		"rule": "Give 1 to 100 waits of 0 to 100 years, such as [\"10 s\", \"5 min\"] or '{10 s, 5 min}'; or NULL for waits that double from 1 s."
	},
	{
		"name": "history", "kinds": ["queue"], "type": "interval", "since": "0.2.0",
		"help": "How long a message is kept, with its outcome and result, after it has left the queue.",
		"holds": "dbqueue._is_period(value, '1 ms')",
		"rule": "Give an interval from 1 ms to 100 years, such as '7 days'; or NULL to keep none, which drops what has been kept."
	},
	{
		"name": "alert_after", "kinds": ["queue"], "type": "interval", "since": "0.2.0",
		"help": "How long its messages may wait, fail or be held before health reports it, in place of dbqueue.health_max_age.",
		"holds": "dbqueue._is_period(value, '0')",
		"rule": "Give an interval from 0 to 100 years, such as '1 h'; or NULL to go by dbqueue.health_max_age."
	},
	{
		"name": "implement", "kinds": ["queue"], "type": "boolean", "default": "true", "fixed": true,
		"help": "If false, a new queue is only defined, until implement() creates it.",
		"normal": "value IS NOT FALSE", "stored": "not at all"
	},

	{
		"name": "instances", "kinds": ["qtm"], "type": "integer", "default": "1",
		"help": "How many processes the QTM has, up to 64.",
		"normal": "coalesce(value, 0)", "rule": "Give a positive integer."
	},
	{
		"name": "tokens", "kinds": ["qtm"], "type": "integer", "default": "1",
		"help": "How many of the instances run services at once. The others stand by.",
		"normal": "coalesce(value, 0)", "rule": "Give a positive integer."
	},

	{
		"name": "source", "kinds": ["transfer"], "type": "text", "required": true, "fixed": true,
		"help": "The source queue whose messages are sent.",
		"normal": "dbqueue._full_address('queue', value)"
	},
	{
		"name": "target", "kinds": ["transfer"], "type": "text", "required": true,
		"help": "The queue that gets them, in this database or another.",
		"normal": "dbqueue._full_address('queue', value)"
	},
	{
		"name": "queue", "kinds": ["publisher"], "type": "text", "required": true, "fixed": true,
		"help": "The source queue whose messages are published.",
		"normal": "dbqueue._local_name('queue', value)"
	},
	{
		"name": "queue", "kinds": ["subscription"], "type": "text", "required": true, "fixed": true,
		"help": "The source queue whose messages are read.",
		"normal": "dbqueue._name_beside(place, 'queue', value)"
	},
	{
		"name": "start", "kinds": ["subscription"], "type": "text", "default": "oldest", "fixed": true,
		"help": "Whether it begins with the oldest message that the queue has, or only with those to come.",
		"choices": ["oldest", "newest"], "rule": "The start is \"oldest\" or \"newest\"."
	},
	{
		"name": "queue", "kinds": ["handler", "worker_group"], "type": "text", "required": true, "fixed": true,
		"help": "The target queue whose messages are worked on.",
		"normal": "dbqueue._name_beside(place, 'queue', value)"
	},
	{
		"name": "url", "kinds": ["publisher", "worker_group"], "type": "text", "required": true,
		"help": "Where its nng socket listens, such as tcp://127.0.0.1:5555.",
		"holds": "dbqueue._is_valid_url(value)",
		"rule": "Give ipc:///PATH (up to 107 bytes), tcp://HOST:PORT, tls+tcp://HOST:PORT, ws://HOST:PORT/PATH or wss://HOST:PORT/PATH."
	},
	{
		"name": "retention", "kinds": ["transfer", "publisher", "subscription"], "type": "interval", "default": "0",
		"help": "How long the source keeps a message after it has been sent, so that it can be sent again.",
		"holds": "dbqueue._is_period(value, '0')", "rule": "Give an interval from 0 to 100 years."
	},
	{
		"name": "subject", "kinds": ["transfer", "publisher", "subscription"], "type": "text",
		"help": "Only messages whose subject matches this pattern, such as orders.*, are sent.",
		"holds": "dbqueue._is_subject_pattern(kind, name, value)",
		"rule": "Give words with dots between them. A word may be \"*\", and the last one \">\"."
	},
	{
		"name": "message_types", "kinds": ["transfer", "publisher", "subscription"], "type": "text[]",
		"help": "Only messages of these types are sent.",
		"normal": "ARRAY(SELECT DISTINCT dbqueue._fold_name('message type', t) FROM unnest(value) t ORDER BY 1)",
		"holds": "cardinality(value) > 0", "rule": "Give an array of one or more names, or NULL for all types."
	},
	{
		"name": "starts_at", "kinds": ["transfer"], "type": "timestamptz",
		"help": "When the first window of its schedule opens; by default, when the schedule is set.",
		"holds": "value BETWEEN '1970-01-01 UTC' AND '9000-01-01 UTC'",
		"rule": "Give a time from the year 1970 to 9000.",
		"filled_in_when": "coalesce(options ->> 'every', options ->> 'duration') IS NOT NULL"
	},
	{
		"name": "every", "kinds": ["transfer"], "type": "interval",
		"help": "The time from the opening of one window to that of the next.",
		"holds": "dbqueue._is_period(value, '100 ms')", "rule": "Give an interval from 100 ms to 100 years."
	},
	{
		"name": "duration", "kinds": ["transfer"], "type": "interval",
		"help": "How long a window stays open; by default, until the backlog has been sent.",
		"holds": "dbqueue._is_period(value, '100 ms')", "rule": "Give an interval from 100 ms to 100 years."
	},
	{
		"name": "time_zone", "kinds": ["transfer"], "type": "text",
		"help": "The zone in which the schedule's days and months are counted; by default, that of the caller.",
		"holds": "dbqueue._is_time_zone(value)", "rule": "Give a name from pg_timezone_names.",
		"filled_in_when": "coalesce(options ->> 'every', options ->> 'duration', options ->> 'starts_at') IS NOT NULL"
	},
	{
		"name": "certified", "kinds": ["publisher"], "type": "boolean", "default": "false",
		"help": "Whether named listeners fetch and confirm each message, so that none of them misses one.",
		"normal": "value IS TRUE", "rule": "Give true or false."
	},
	{
		"name": "time_limit", "kinds": ["publisher"], "type": "interval",
		"help": "How long a certified publisher waits for a listener to confirm a message; by default, for ever.",
		"holds": "dbqueue._is_period(value, '1 ms')", "rule": "Give an interval from 1 ms to 100 years."
	},
	{
		"name": "complete_time", "kinds": ["worker_group"], "type": "interval", "default": "30 s",
		"help": "How long a worker may hold a message before it goes to another.",
		"holds": "dbqueue._is_period(value, '1 ms')", "rule": "Give an interval from 1 ms to 100 years."
	},
	{
		"name": "function", "kinds": ["handler"], "type": "text", "required": true,
		"help": "The function that is called for each message. Its one argument is a dbqueue.message.",
		"normal": "dbqueue._function_beside(place, value)", "rule": "Name a function that takes a dbqueue.message."
	},
	{
		"name": "timeout", "kinds": ["handler"], "type": "interval", "default": "10 min", "may_be_null": true,
		"help": "How long one call may run before it counts as failed.",
		"normal": "dbqueue._in_whole_milliseconds(value)", "rule": "Give an interval from 1 ms to 7 days.",
		"stored": "in milliseconds"
	},

	{
		"name": "source_table", "kinds": ["poller"], "type": "regclass", "required": true,
		"help": "The table whose unread rows are enqueued.",
		"rule": "Name a table that exists."
	},
	{
		"name": "queue", "kinds": ["poller"], "type": "text", "required": true, "fixed": true,
		"help": "The queue that gets the rows.",
		"normal": "dbqueue._name_beside(place, 'queue', value)"
	},
	{
		"name": "strategy", "kinds": ["poller"], "type": "text", "default": "logical_delete",
		"help": "Whether a row that has been enqueued is marked as read, or deleted.",
		"choices": ["logical_delete", "delete"], "rule": "The strategy is \"logical_delete\" or \"delete\"."
	},
	{
		"name": "status_column", "kinds": ["poller"], "type": "text",
		"help": "The column that tells unread rows from read ones."
	},
	{
		"name": "unread_value", "kinds": ["poller"], "type": "text",
		"help": "The value of the status column in a row that is still to be enqueued."
	},
	{
		"name": "read_value", "kinds": ["poller"], "type": "text",
		"help": "The value that the status column is given once its row has been enqueued."
	},
	{
		"name": "order_by", "kinds": ["poller"], "type": "text[]", "may_be_null": false,
		"help": "The columns in whose order rows are taken. Each may be followed by asc or desc.",
		"normal": "dbqueue._sort_keys(name, value)"
	},
	{
		"name": "polling_interval", "kinds": ["poller"], "type": "interval", "default": "1 s",
		"help": "How long the poller waits before it looks for rows again.",
		"normal": "dbqueue._in_whole_milliseconds(value)", "rule": "Give an interval from 1 ms to 7 days.",
		"stored": "in milliseconds"
	},
	{
		"name": "max_transaction_size", "kinds": ["poller"], "type": "integer", "default": "100",
		"help": "The most rows that one transaction takes.",
		"most": 100000, "holds": "value > 0", "rule": "Give an integer from 1 to 100000."
	},
	{
		"name": "max_raise_size", "kinds": ["poller"], "type": "integer", "default": "1",
		"help": "The most rows in one message. Above 1, a body is an array of rows.",
		"most": 100000, "holds": "value > 0", "rule": "Give an integer from 1 to 100000."
	},
	{
		"name": "rows_per_interval", "kinds": ["poller"], "type": "integer",
		"help": "The most rows that are taken in one polling interval.",
		"most": 2147483647, "holds": "value > 0", "rule": "Give an integer from 1 to 2147483647."
	},

	{
		"name": "queue", "kinds": ["cron"], "type": "text", "required": true, "fixed": true,
		"help": "The queue that gets a message at each tick.",
		"normal": "dbqueue._name_beside(place, 'queue', value)"
	},
	{
		"name": "cron", "kinds": ["cron"], "type": "text", "required": true,
		"help": "When it ticks: the five fields of a crontab, a word such as @daily, or an interval.",
		"rule": "Give five fields such as '30 2 * * mon', a word such as '@daily', or an interval such as '30 s'."
	},
	{
		"name": "body", "kinds": ["cron"], "type": "jsonb", "default": "{}",
		"help": "The body of each message. A string is read as the text of a JSON value.",
		"normal": "dbqueue._normal_json(value)",
		"rule": "Give a JSON value, or the text of one. For a string or a null, give its text, as in '\"hello\"'."
	},
	{
		"name": "time_zone", "kinds": ["cron"], "type": "text",
		"help": "The zone whose clock and calendar it follows; by default, that of the caller.",
		"holds": "dbqueue._is_time_zone(value)", "rule": "Give a name from pg_timezone_names.", "filled_in_when": "true"
	},
	{
		"name": "missed", "kinds": ["cron"], "type": "text", "default": "once",
		"help": "Which of the ticks that it has missed it sends: once for the latest, all up to 10,000, or none.",
		"choices": ["once", "all", "none"], "rule": "Give \"once\", \"all\" or \"none\"."
	},

	{
		"name": "subject", "kinds": ["poller", "cron"], "type": "text",
		"help": "The subject that its messages get."
	},
	{
		"name": "message_type", "kinds": ["poller", "cron"], "type": "text",
		"help": "The type of its messages. It can be left out if the queue takes only one.",
		"normal": "dbqueue._local_name('message type', value)", "filled_in_when": "true"
	},

	{
		"name": "qtm", "kinds": ["transfer", "publisher", "handler", "worker_group", "cron", "subscription"], "type": "text",
		"default": "default",
		"help": "The QTM that runs the service.",
		"normal": "dbqueue._name_beside(place, 'QTM', value)"
	},
	{
		"name": "qtm", "kinds": ["poller"], "type": "text", "default": "default", "may_be_null": true,
		"help": "The QTM that runs the poller. With none, it polls only when poll() is called.",
		"normal": "dbqueue._name_beside(place, 'QTM', value)"
	},

	{
		"name": "source_table", "kinds": ["capture"], "type": "regclass", "required": true, "fixed": true,
		"help": "The table whose changes are enqueued.",
		"rule": "Name a table that exists."
	},
	{
		"name": "queue", "kinds": ["capture"], "type": "text", "required": true,
		"help": "The queue that gets the changes. It must take the message type json.",
		"normal": "dbqueue._name_beside(place, 'queue', value)"
	},
	{
		"name": "operations", "kinds": ["capture"], "type": "text[]", "default": "{insert,update,delete}",
		"help": "The kinds of change that are enqueued.",
		"normal": "ARRAY(SELECT DISTINCT lower(o) FROM unnest(value) o ORDER BY 1)",
		"choices": ["insert", "update", "delete", "truncate"], "holds": "cardinality(value) > 0",
		"rule": "Name one or more of insert, update, delete and truncate."
	},
	{
		"name": "columns", "kinds": ["capture"], "type": "text[]",
		"help": "The columns that a message has; by default, all that the table has.",
		"normal": "ARRAY(SELECT unnest(value))", "holds": "cardinality(value) BETWEEN 1 AND 1600",
		"rule": "Name 1 to 1600 columns, or pass NULL for all."
	},
	{
		"name": "key_columns", "kinds": ["capture"], "type": "text[]", "since": "0.2.0",
		"help": "The columns that identify a row. Their values go into the header key, for a queue whose key is headers.key.",
		"normal": "ARRAY(SELECT unnest(value))", "holds": "cardinality(value) BETWEEN 1 AND 32",
		"rule": "Name 1 to 32 columns, or pass NULL for none."
	},
	{
		"name": "condition", "kinds": ["capture"], "type": "text", "since": "0.2.0",
		"help": "An immutable SQL condition on the table's columns, such as amount > 100. Only rows that meet it are sent.",
		"holds": "value ~ '[^[:space:]]'", "rule": "Give a boolean expression, such as amount > 100; or NULL for all rows."
	},
	{
		"name": "skip_unchanged", "kinds": ["capture"], "type": "boolean", "default": "false", "since": "0.2.0",
		"help": "Whether an update that changes none of the captured columns goes without a message.",
		"normal": "value IS TRUE", "rule": "Give true or false."
	},
	{
		"name": "transaction_header", "kinds": ["capture"], "type": "boolean", "default": "false", "since": "0.2.0",
		"help": "Whether each message has the header transaction, which is the same for all of one transaction's changes.",
		"normal": "value IS TRUE", "rule": "Give true or false."
	},

	{
		"name": "tokens", "kinds": ["token_group"], "type": "integer", "default": "1",
		"help": "How many connections may hold a token at once.",
		"holds": "value > 0", "rule": "A group has at least 1 token."
	}
]$$) AS (name text, kinds text[], type text, help text, "default" text, required boolean, fixed boolean,
		 may_be_null boolean, normal text, most bigint, choices text[], holds text, rule text,
		 filled_in_when text, stored text, since text)) WITH ORDINALITY
	o (name, kinds, type, help, default_value, required, fixed, may_be_null, normal, most, choices, holds, rule,
	   filled_in_when, stored, since, position),
	unnest(o.kinds) k (kind);

CREATE VIEW dbqueue.options AS
SELECT o.kind, o.name, o.type, o.default_value, o.choices, o.is_required AS required,
	   NOT o.is_fixed AS changeable, o.help, o.may_be_null AS nullable
FROM dbqueue._option o JOIN dbqueue._kind k ON k.name = o.kind
ORDER BY k.position, o.position;

COMMENT ON VIEW dbqueue.options IS 'the options that dbqueue.define() takes for each kind of entity';
COMMENT ON COLUMN dbqueue.options.default_value IS 'what a new entity gets if the option is left out';
COMMENT ON COLUMN dbqueue.options.choices IS 'the values that it or its elements may have; NULL if there is no such list';
COMMENT ON COLUMN dbqueue.options.required IS 'whether a new entity must be given it';
COMMENT ON COLUMN dbqueue.options.changeable IS 'whether dbqueue.set_option() can change it';
COMMENT ON COLUMN dbqueue.options.nullable IS 'whether it can be null, which turns off what it does';
