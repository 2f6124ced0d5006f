/* Comparing inventories. See inventory.h. */
#include <string.h>

#include "console/actions/inventory.h"
#include "console/routes/reply.h"

static bool
agree_on(json_t *entry, json_t *other, const char *member)
{
	return json_equal(json_object_get(entry, member), json_object_get(other, member));
}

bool
inventory_meets(json_t *inventory, json_t *expected)
{
	const char *key;
	const char *member;
	json_t *wanted;
	json_t *value;

	json_object_foreach(expected, key, wanted)
	{
		json_t *entry = json_object_get(inventory, key);

		if (entry == NULL)
			return false;
		json_object_foreach(wanted, member, value)
		{
			if (!agree_on(entry, wanted, member))
				return false;
		}
	}
	return true;
}

bool
inventory_still_meets(json_t *inventory, json_t *expected)
{
	static const char *const lasting[] = {"id", "arrivals"};
	const char *key;
	json_t *wanted;

	json_object_foreach(expected, key, wanted)
	{
		json_t *entry = json_object_get(inventory, key);

		for (size_t i = 0; entry != NULL && i < sizeof lasting / sizeof *lasting; i++)
			if (json_object_get(wanted, lasting[i]) != NULL && !agree_on(entry, wanted, lasting[i]))
				return false;
	}
	return true;
}

static void
add_change(json_t *changes, const char *key, json_t *before, json_t *after)
{
	json_object_set_new(changes, key,
						must(json_pack("{s:O?, s:O?}", "before", before, "after", after)));
}

json_t *
inventory_changes(json_t *before, json_t *after, json_t *expected)
{
	json_t *changes = must(json_object());
	const char *key;
	json_t *entry;

	json_object_foreach(before, key, entry)
	{
		json_t *later = json_object_get(after, key);

		if (!agree_on(entry, later, "options") || json_object_get(expected, key) != NULL)
			add_change(changes, key, entry, later);
	}
	json_object_foreach(after, key, entry)
	{
		if (json_object_get(before, key) == NULL)
			add_change(changes, key, NULL, entry);
	}
	return changes;
}

static bool
has_key(json_t *keys, const char *key)
{
	for (size_t i = 0; i < json_array_size(keys); i++)
	{
		const char *listed = json_string_value(json_array_get(keys, i));

		if (listed != NULL && strcmp(listed, key) == 0)
			return true;
	}
	return false;
}

bool
inventory_accepts(json_t *changes, json_t *accepted)
{
	const char *key;
	json_t *change;

	json_object_foreach(changes, key, change)
	{
		json_t *before = json_object_get(change, "before");

		if (!json_is_null(before) &&
			!agree_on(before, json_object_get(change, "after"), "options") &&
			!has_key(accepted, key))
			return false;
	}
	return true;
}
