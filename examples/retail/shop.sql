-- What a superuser runs once in each of the three databases of docs/head-office.md.
CREATE EXTENSION dbqueue;
GRANT CREATE ON SCHEMA dbq TO ops;
GRANT USAGE ON FOREIGN DATA WRAPPER dbqueue TO ops;
GRANT EXECUTE ON FUNCTION dbqueue.accept_transfer, dbqueue.start_qtm, dbqueue.stop_qtm TO ops;

CREATE TABLE prices (item text PRIMARY KEY, price numeric(8,2) NOT NULL);
ALTER TABLE prices OWNER TO ops;

-- A branch applies each change as an upsert.
CREATE FUNCTION apply_price(m dbqueue.message) RETURNS void LANGUAGE sql AS $$
    DELETE FROM public.prices WHERE item IN (m.body #>> '{old,item}', m.body #>> '{new,item}');
    INSERT INTO public.prices
    SELECT * FROM jsonb_populate_record(NULL::public.prices, m.body -> 'new') WHERE m.body ? 'new';
$$;
