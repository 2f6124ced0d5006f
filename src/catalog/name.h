/* Names, and the addresses domain:data_source:name made of them. */
#ifndef DBQUEUE_NAME_H
#define DBQUEUE_NAME_H

#define NAME_MAX_BYTES 48

/* Parts that were left out are NULL. */
typedef struct Address
{
	char *domain;
	char *data_source;
	char *name;
} Address;

/* Checks a name and returns it folded. `kind` names the entity in the error. */
extern char *name_fold(const char *kind, const char *name);

extern Address address_parse(const char *kind, const char *address);

/* This database's domain and data source; the name is NULL. */
extern Address address_of_site(void);

/* The name in an address of this database. Any other address is an error. */
extern char *address_local_name(const char *kind, const char *address);

/* The full address of an entity of this database. */
extern char *address_in_full(const char *name);

#endif
