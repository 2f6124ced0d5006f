-- DDL on queues that are in use. What would do harm is tried too, and the books show if it got through.

-- One statement for each queue, in a transaction of its own. A queue that is too busy is passed over.
CREATE PROCEDURE alter_queues(choice int) LANGUAGE plpgsql AS $$
DECLARE
    allowed text[] := ARRAY[
        'ALTER TABLE dbq.%1$I ADD COLUMN IF NOT EXISTS note text',
        'ALTER TABLE dbq.%1$I DROP COLUMN IF EXISTS note',
        'ALTER TABLE dbq.%1$I ADD COLUMN n int; ALTER TABLE dbq.%1$I ALTER n TYPE text; ALTER TABLE dbq.%1$I DROP n',
        'ALTER TABLE dbq.%1$I SET (fillfactor = 70), REPLICA IDENTITY FULL',
        'CREATE INDEX IF NOT EXISTS "%1$s_own" ON dbq.%1$I (msg_time)',
        'DROP INDEX IF EXISTS dbq."%1$s_own"',
        'CLUSTER dbq.%1$I USING "%1$s$no"',
        'REINDEX TABLE dbq.%1$I'];
    harmful text[] := ARRAY[
        'ALTER TABLE dbq.%1$I SET UNLOGGED',
        'ALTER TABLE dbq.%1$I ALTER msg_id TYPE bigint USING msg_id + 1',
        'ALTER TABLE dbq.%1$I DROP COLUMN body',
        'ALTER TABLE dbq.%1$I SET SCHEMA public'];
    queue name;
BEGIN
    FOR queue IN SELECT relname FROM pg_class WHERE relnamespace = 'dbq'::regnamespace AND relkind = 'r'
        AND relname !~ '[$]history' ORDER BY 1
    LOOP
        choice := choice + 1;
        SET LOCAL lock_timeout = '200 ms';
        SET LOCAL client_min_messages = warning;
        BEGIN
            EXECUTE format(harmful[1 + choice % cardinality(harmful)], queue);
        EXCEPTION WHEN feature_not_supported OR lock_not_available THEN
        END;
        BEGIN
            EXECUTE format(allowed[1 + choice % cardinality(allowed)], queue);
        EXCEPTION WHEN lock_not_available THEN
        END;
        COMMIT;
    END LOOP;
END $$;
