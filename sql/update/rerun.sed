# Turns the install script into one that can run over an installed extension.

/^\\echo /d
s/^CREATE (FUNCTION|VIEW|TRIGGER|TRUSTED LANGUAGE) /CREATE OR REPLACE \1 /
s/^CREATE (SCHEMA|TABLE|INDEX|UNIQUE INDEX) /&IF NOT EXISTS /

# These have neither form, so those that are released are left out.
/^CREATE (FOREIGN DATA WRAPPER|TYPE dbqueue\.(message|_entity_status|_figures|_finding|_transfer_arguments)) /{
	:statement
	/;$/d
	N
	b statement
}
