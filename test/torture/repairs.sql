-- Dropping services and making them again. Each must go on where it was, which the books then show.

-- Every other transfer, so that the readers of one source meet in all combinations.
CREATE PROCEDURE remake_transfers(choice int) LANGUAGE plpgsql
SET lock_timeout = '1 s' SET client_min_messages = warning AS $$
DECLARE
    s record;
BEGIN
    FOR s IN SELECT *, row_number() OVER (ORDER BY name) AS place FROM dbqueue.services
             WHERE kind = 'transfer' AND state IS NOT NULL
    LOOP
        CONTINUE WHEN (choice >> (s.place % 8)::int) % 2 = 0;
        PERFORM dbqueue.drop_service(s.name, force => true);
        PERFORM dbqueue.create_transfer(s.name, s.source, s.target, s.qtm);
    END LOOP;
END $$;

-- The programs keep their secrets, so the old hashes are put back. A cron that is made again starts afresh, so it stays.
CREATE PROCEDURE remake_others() LANGUAGE plpgsql
SET lock_timeout = '1 s' SET client_min_messages = warning AS $$
DECLARE
    listeners dbqueue._listener[] := ARRAY(SELECT l FROM dbqueue._listener l);
    group_secret bytea := (SELECT secret_hash FROM dbqueue._group_secret);
    s record;
BEGIN
    FOR s IN SELECT * FROM dbqueue.services WHERE kind NOT IN ('transfer', 'cron') ORDER BY name LOOP
        PERFORM dbqueue.drop_service(s.name, force => true);
        CASE s.kind
            WHEN 'publisher' THEN
                PERFORM dbqueue.create_publisher(s.name, s.source, s.target, s.name = 'certified', s.qtm);
                PERFORM dbqueue.add_listener(s.name, l.name) FROM unnest(listeners) l WHERE s.name = 'certified';
            WHEN 'worker_group' THEN
                PERFORM dbqueue.create_worker_group(s.name, s.source, s.target, '2 s');
                PERFORM dbqueue.add_scheduler(s.name, 'hub', 0);
            WHEN 'subscription' THEN
                PERFORM dbqueue.create_subscription(s.name, s.source, qtm => s.qtm);
            WHEN 'handler' THEN
                PERFORM dbqueue.create_handler(s.name, s.source, s.target, s.qtm);
            WHEN 'poller' THEN
                PERFORM dbqueue.create_poller(s.name, 'polled', s.target, qtm => s.qtm,
                    status_column => 'is_read', unread_value => 'false', read_value => 'true',
                    polling_interval => '250 ms', max_transaction_size => 7);
        END CASE;
    END LOOP;
    UPDATE dbqueue._listener n SET secret_hash = o.secret_hash FROM unnest(listeners) o WHERE o.name = n.name;
    UPDATE dbqueue._group_secret SET secret_hash = group_secret;

    IF EXISTS (SELECT FROM dbqueue.captures) THEN
        PERFORM dbqueue.drop_capture('capture');
        PERFORM dbqueue.create_capture('capture', 'captured', 'north_changes', '{insert}');
    END IF;
END $$;
