-- Column lists.
CREATE FUNCTION canonical(list text) RETURNS text
RETURN (SELECT string_agg(format('%I %s%s', name, type, CASE WHEN is_required THEN ' not null' END), ', ')
		FROM dbqueue._parse_columns(list));

CREATE FUNCTION target(input bytea) RETURNS void
LANGUAGE plpgsql SET client_min_messages = error SET log_min_messages = fatal AS $$
DECLARE
	list text := canonical(as_text(input));
BEGIN
	PERFORM accepted();
	ASSERT canonical(list) = list, list;
END $$;

SELECT add_seeds(
	'name text not null, price numeric(8,2) null',
	'"A ""b""" pg_catalog.varchar(5)[], U&"\00e9" "char"',
	E'a interval day to second(3), /* b */ c timestamp(2) with time zone array -- d\n',
	'a bit varying(3), b float(10), c char, d int4multirange, e bpchar, f "bit"',
	'a int default 1, b text collate "C", c int check (c > 0), like t, primary key (a)',
	'a int, like t) inherits (b); select (1');
