-- Finding the place that an address names, and whether this database administers it.

CREATE FUNCTION dbqueue._is_foreign(place text) RETURNS boolean
LANGUAGE sql STABLE STRICT
RETURN split_part(place, ':', 1) <> split_part(dbqueue._here(), ':', 1);

CREATE FUNCTION dbqueue._data_source_name(place text) RETURNS text
LANGUAGE sql STABLE STRICT
RETURN CASE WHEN dbqueue._is_foreign(place) THEN place ELSE split_part(place, ':', 2) END;

CREATE FUNCTION dbqueue._parse_place(name text) RETURNS text
LANGUAGE sql STABLE
RETURN CASE WHEN strpos(name, ':') > 0
	THEN dbqueue._fold_name('domain', split_part(name, ':', 1)) || ':'
		|| dbqueue._fold_name('data source', substr(name, strpos(name, ':') + 1))
	ELSE split_part(dbqueue._here(), ':', 1) || ':' || dbqueue._fold_name('data source', name) END;

CREATE FUNCTION dbqueue._find_data_source(place text) RETURNS dbqueue._data_source
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	known dbqueue._data_source;
BEGIN
	SELECT * INTO known FROM dbqueue._data_source d WHERE d.place = _find_data_source.place;
	IF NOT FOUND THEN
		RAISE undefined_object USING
			MESSAGE = format('data source "%s" does not exist', dbqueue._data_source_name(place)),
			DETAIL = format('This database is "%s".', dbqueue._here()),
			HINT = 'See dbqueue.data_sources, or call dbqueue.create_data_source().';
	END IF;
	known.owner := dbqueue._owner(known.owner, known.deed);
	RETURN known;
END
$$;

-- The name of an entity that must be at a place. A bare name means that place.
CREATE FUNCTION dbqueue._name_at(place text, kind text, address text) RETURNS text
LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	full_address text := dbqueue._full_address(kind, address);
BEGIN
	IF strpos(address, ':') > 0 AND dbqueue._place_of(full_address) <> place THEN
		RAISE invalid_parameter_value USING
			MESSAGE = format('%s "%s" is not at data source "%s"', kind, address,
							 dbqueue._data_source_name(place)),
			HINT = 'A queue''s dead-letter queue, its services and their QTMs are at its own data source.';
	END IF;
	RETURN split_part(full_address, ':', 3);
END
$$;

CREATE FUNCTION dbqueue._require_administered(kind text, address text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	place text := dbqueue._place_of(address);
BEGIN
	IF place = dbqueue._here() THEN
		RETURN;
	END IF;
	PERFORM dbqueue._find_data_source(place);
	IF dbqueue._is_foreign(place) OR NOT dbqueue._is_catalog() THEN
		RAISE wrong_object_type USING
			MESSAGE = format('%s "%s" is not administered from this database', kind, address),
			HINT = format('Connect to the catalog of domain "%s".', split_part(place, ':', 1));
	END IF;
END
$$;

-- Whether a call about this queue or QTM concerns a plan, and not an entity of this database.
CREATE FUNCTION dbqueue._is_planned(kind text, address text) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	full_address text := dbqueue._full_address(CASE kind WHEN 'qtm' THEN 'QTM' ELSE kind END, address);
BEGIN
	IF dbqueue._place_of(full_address) <> dbqueue._here() THEN
		RETURN dbqueue._is_catalog();
	END IF;
	RETURN EXISTS (SELECT FROM dbqueue._plan p
				   WHERE p.place IS NULL AND p.kind = _is_planned.kind
					 AND p.name = split_part(full_address, ':', 3));
END
$$;

-- For an entity of this database, it is the turn that its services take.
CREATE FUNCTION dbqueue._take_plan_turn(kind text, address text) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
	SELECT dbqueue._take_turn(CASE kind WHEN 'queue' THEN 'services of' ELSE kind END
							  || ' ' || dbqueue._short_address(address));
END;
