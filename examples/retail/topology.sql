CREATE EXTENSION IF NOT EXISTS dbqueue;
CREATE SERVER IF NOT EXISTS boston FOREIGN DATA WRAPPER dbqueue
    OPTIONS (dbname 'shop', host 'boston.example');
CREATE SERVER IF NOT EXISTS denver FOREIGN DATA WRAPPER dbqueue
    OPTIONS (dbname 'shop', host 'denver.example');
SELECT dbqueue.define('domain', 'retail', '{
    "data_source": "hq",
    "server": "hq"
}');
SELECT dbqueue.define('data_source', 'boston', '{
    "server": "boston"
}');
SELECT dbqueue.define('data_source', 'denver', '{
    "server": "denver"
}');
SELECT dbqueue.define('queue', 'price_changes', '{
    "message_types": ["json"],
    "layout": "packaged",
    "role": "source",
    "ordering": "fifo",
    "capacity": null,
    "max_attempts": null,
    "dead_letter": null,
    "key": null,
    "key_concurrency": 1,
    "concurrency": null,
    "key_rate": null,
    "rate": null,
    "backoff": null,
    "history": null,
    "alert_after": null
}');
SELECT dbqueue.define('queue', 'boston:prices', '{
    "message_types": ["json"],
    "layout": "packaged",
    "role": "target",
    "ordering": "fifo",
    "capacity": null,
    "max_attempts": null,
    "dead_letter": null,
    "key": "queue",
    "key_concurrency": 1,
    "concurrency": null,
    "key_rate": null,
    "rate": null,
    "backoff": null,
    "history": null,
    "alert_after": "5 secs"
}');
SELECT dbqueue.define('queue', 'denver:prices', '{
    "message_types": ["json"],
    "layout": "packaged",
    "role": "target",
    "ordering": "fifo",
    "capacity": null,
    "max_attempts": null,
    "dead_letter": null,
    "key": "queue",
    "key_concurrency": 1,
    "concurrency": null,
    "key_rate": null,
    "rate": null,
    "backoff": null,
    "history": null,
    "alert_after": "5 secs"
}');
SELECT dbqueue.define('transfer', 'to_boston', '{
    "source": "price_changes",
    "target": "boston:prices",
    "retention": "1 day",
    "subject": null,
    "message_types": null,
    "starts_at": null,
    "every": null,
    "duration": null,
    "time_zone": null,
    "qtm": "default"
}');
SELECT dbqueue.define('transfer', 'to_denver', '{
    "source": "price_changes",
    "target": "denver:prices",
    "retention": "1 day",
    "subject": null,
    "message_types": null,
    "starts_at": null,
    "every": null,
    "duration": null,
    "time_zone": null,
    "qtm": "default"
}');
SELECT dbqueue.define('handler', 'boston:boston_prices', '{
    "queue": "boston:prices",
    "function": "public.apply_price",
    "timeout": "10 mins",
    "qtm": "default"
}');
SELECT dbqueue.define('handler', 'denver:denver_prices', '{
    "queue": "denver:prices",
    "function": "public.apply_price",
    "timeout": "10 mins",
    "qtm": "default"
}');
SELECT dbqueue.define('capture', 'prices', '{
    "source_table": "public.prices",
    "queue": "price_changes",
    "operations": ["insert", "update", "delete"],
    "columns": null,
    "key_columns": null,
    "condition": null,
    "skip_unchanged": true,
    "transaction_header": false
}');
