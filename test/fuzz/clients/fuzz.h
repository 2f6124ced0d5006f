/* What the fuzzers of the clients share. */
#ifndef DBQUEUE_FUZZ_H
#define DBQUEUE_FUZZ_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition) \
	((condition) ? (void) 0 : (fprintf(stderr, "Fault: %s is false\n", #condition), abort()))

extern int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Counts the inputs that the parser did not refuse. */
static long accepted;

__attribute__((destructor)) static void
print_accepted(void)
{
	fprintf(stderr, "Accepted %ld\n", accepted);
}

#endif
