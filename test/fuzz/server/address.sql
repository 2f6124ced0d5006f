-- Names and addresses.
CREATE FUNCTION target(input bytea) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
	address text := dbqueue._full_address('queue', as_text(input));
BEGIN
	PERFORM accepted();
	ASSERT address ~ '^([-_.a-z0-9\u00aa-\U0010ffff]+(:|$)){3}$', address;
	ASSERT 48 >= ALL (SELECT octet_length(string_to_table(address, ':'))), address;
	ASSERT right(address, length(as_text(input))) = lower(as_text(input) COLLATE "C"), address;
	ASSERT dbqueue._full_address('queue', address) = address, address;
	IF starts_with(address, 'default:local:') THEN
		ASSERT dbqueue._local_name('queue', as_text(input)) = split_part(address, ':', 3), address;
	END IF;
END $$;

SELECT add_seeds('Orders', 'local:a-1.b_2', 'default:local:größe', 'shop:東京:𐐀', repeat('é', 24));
