-- Checking the values of options against their description.

CREATE FUNCTION dbqueue._refuse_option(service dbqueue._service, option text, hint text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	RAISE invalid_parameter_value USING
		MESSAGE = format('invalid %s for %s "%s"', option, service.kind, service.name), HINT = hint;
END
$$;
