/*
 * Comparing inventories, which are answers of queries/inventory.sql: objects that have an entry for
 * each thing in the database, under a key such as "queue jobs".
 */
#ifndef DBQUEUE_CONSOLE_INVENTORY_H
#define DBQUEUE_CONSOLE_INVENTORY_H

#include <stdbool.h>

#include <jansson.h>

/* Whether each expected entry is there, with the same value for each member that it has. */
bool inventory_meets(json_t *inventory, json_t *expected);

/*
 * Like inventory_meets, for an inventory that is taken after the calls. They may have dropped or
 * changed an entry, but they do not give it another id, nor commit messages to it.
 */
bool inventory_still_meets(json_t *inventory, json_t *expected);

/*
 * Returns {KEY: {"before": ENTRY, "after": ENTRY}} for each entry that has come, gone or got other
 * options, and for each that is expected. An entry that is absent is null.
 */
json_t *inventory_changes(json_t *before, json_t *after, json_t *expected);

/* Whether the array of keys has every one whose entry has gone or got other options. */
bool inventory_accepts(json_t *changes, json_t *accepted);

#endif
