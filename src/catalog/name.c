#include "core/compat.h"

#include "access/table.h"
#include "access/tableam.h"
#include "executor/tuptable.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "catalog/extension.h"
#include "catalog/letters.h"
#include "catalog/name.h"
#include "core/arguments.h"

#define ADDRESS_PARTS 3

/* As much of a bad name as an error repeats. */
#define QUOTED_BYTES 160

static void
refuse_name(const char *kind, const char *name, const char *reason)
{
	int shown = pg_mbcliplen(name, (int) strnlen(name, QUOTED_BYTES + MAX_MULTIBYTE_CHAR_LEN),
							 QUOTED_BYTES);

	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid %s name \"%.*s\"", kind, shown, name), errdetail_internal("%s", reason),
			errhint("A name is 1 to %d bytes of letters, digits, \"_\", \"-\" and \".\".",
					NAME_MAX_BYTES));
}

static bool
has_only_letters_beyond_ascii(const char *name)
{
	int length = (int) strlen(name);
	const unsigned char *at = (unsigned char *) pg_server_to_any(name, length, PG_UTF8);

	for (; *at != '\0'; at += pg_utf_mblen(at))
	{
		if (IS_HIGHBIT_SET(*at) && !is_letter(utf8_to_unicode(at)))
			return false;
	}
	return true;
}

char *
name_fold(const char *kind, const char *name)
{
	size_t length = strnlen(name, NAME_MAX_BYTES + 1);
	bool is_ascii = true;

	if (length == 0)
		refuse_name(kind, name, "It is empty.");
	if (length > NAME_MAX_BYTES)
		refuse_name(kind, name, "It is too long.");

	char *folded = pstrdup(name);

	for (char *at = folded; *at != '\0'; at++)
	{
		*at = (char) pg_ascii_tolower(*at);
		if (IS_HIGHBIT_SET(*at))
			is_ascii = false;
		else if (!(*at >= 'a' && *at <= 'z') && !(*at >= '0' && *at <= '9') &&
				 strchr("_-.", *at) == NULL)
			refuse_name(kind, name, "It contains a character that is not allowed.");
	}
	if (!is_ascii && !has_only_letters_beyond_ascii(folded))
		refuse_name(kind, name, "It contains a character that is not a letter.");
	return folded;
}

Address
address_parse(const char *kind, const char *address)
{
	char *parts[ADDRESS_PARTS] = {NULL};
	const char *start = address;
	const char *colon;
	int count = 0;

	while ((colon = strchr(start, ':')) != NULL)
	{
		if (count == ADDRESS_PARTS - 1)
			refuse_name(kind, address,
						"An address has at most three parts: domain:data_source:name.");
		parts[count++] = pnstrdup(start, colon - start);
		start = colon + 1;
	}

	return (Address){
		.domain = count == 2 ? name_fold("domain", parts[0]) : NULL,
		.data_source = count > 0 ? name_fold("data source", parts[count - 1]) : NULL,
		.name = name_fold(kind, start),
	};
}

Address
address_of_site(void)
{
	Address site = {.domain = "default", .data_source = "local"};
	Relation table = table_open(extension_relation(CATALOG_SCHEMA, "_site"), AccessShareLock);
	Snapshot snapshot = RegisterSnapshot(GetActiveSnapshot());
	TableScanDesc scan = table_beginscan(table, snapshot, 0, NULL);
	TupleTableSlot *row = table_slot_create(table, NULL);

	if (table_scan_getnextslot(scan, ForwardScanDirection, row))
	{
		slot_getsomeattrs(row, 2);
		site.domain = TextDatumGetCString(row->tts_values[0]);
		site.data_source = TextDatumGetCString(row->tts_values[1]);
	}
	ExecDropSingleTupleTableSlot(row);
	table_endscan(scan);
	UnregisterSnapshot(snapshot);
	table_close(table, AccessShareLock);
	return site;
}

char *
address_local_name(const char *kind, const char *address)
{
	Address parsed = address_parse(kind, address);

	if (parsed.data_source == NULL)
		return parsed.name;

	Address site = address_of_site();

	if (strcmp(parsed.data_source, site.data_source) != 0 ||
		(parsed.domain != NULL && strcmp(parsed.domain, site.domain) != 0))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("%s \"%s\" is not in this database", kind, address),
				errdetail("This database is \"%s:%s\".", site.domain, site.data_source),
				errhint("Connect to the database of data source \"%s\", or correct the address.",
						parsed.data_source));
	return parsed.name;
}

char *
address_in_full(const char *name)
{
	Address site = address_of_site();

	return psprintf("%s:%s:%s", site.domain, site.data_source, name);
}

PG_FUNCTION_INFO_V1(dbqueue_fold_name);

Datum
dbqueue_fold_name(PG_FUNCTION_ARGS)
{
	char *kind = argument_required_text(fcinfo, 0, "kind");
	char *name = argument_required_text(fcinfo, 1, psprintf("%s name", kind));

	PG_RETURN_TEXT_P(cstring_to_text(name_fold(kind, name)));
}

PG_FUNCTION_INFO_V1(dbqueue_local_name);

Datum
dbqueue_local_name(PG_FUNCTION_ARGS)
{
	char *kind = argument_required_text(fcinfo, 0, "kind");
	char *address = argument_required_text(fcinfo, 1, psprintf("%s name", kind));

	PG_RETURN_TEXT_P(cstring_to_text(address_local_name(kind, address)));
}

PG_FUNCTION_INFO_V1(dbqueue_full_address);

/* Fills in the parts that an address leaves out with this database's. */
Datum
dbqueue_full_address(PG_FUNCTION_ARGS)
{
	char *kind = argument_required_text(fcinfo, 0, "kind");
	Address parsed =
		address_parse(kind, argument_required_text(fcinfo, 1, psprintf("%s name", kind)));
	Address site = address_of_site();

	PG_RETURN_TEXT_P(cstring_to_text(
		psprintf("%s:%s:%s", parsed.domain != NULL ? parsed.domain : site.domain,
				 parsed.data_source != NULL ? parsed.data_source : site.data_source, parsed.name)));
}
