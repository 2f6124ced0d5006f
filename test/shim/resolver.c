/*
 * For LD_PRELOAD: looks up a name in the directory RESOLVER_FILES, and never asks DNS. The name's
 * file has its addresses, one to a line. If that is a FIFO, the lookup waits for a writer.
 */
#include <dlfcn.h>
#include <limits.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef int (*Resolver)(const char *, const char *, const struct addrinfo *, struct addrinfo **);

int
getaddrinfo(const char *name, const char *service, const struct addrinfo *req,
			struct addrinfo **pai)
{
	Resolver resolve = (Resolver) dlsym(RTLD_NEXT, "getaddrinfo");
	struct addrinfo numeric = req != NULL ? *req : (struct addrinfo){0};
	char text[PATH_MAX];

	numeric.ai_flags |= AI_NUMERICHOST;

	int failure = resolve(name, service, &numeric, pai);

	if (failure == 0 || (req != NULL && (req->ai_flags & AI_NUMERICHOST) != 0))
		return failure;
	(void) snprintf(text, sizeof(text), "%s/%s", getenv("RESOLVER_FILES"), name);

	FILE *file = fopen(text, "r");

	if (file == NULL)
		return EAI_NONAME;
	while (fgets(text, sizeof(text), file) != NULL)
	{
		text[strcspn(text, "\n")] = '\0';
		failure = resolve(text, service, &numeric, pai);
		if (failure != 0)
			break;
		pai = &(*pai)->ai_next;
	}
	(void) fclose(file);
	return failure;
}
