/*
 * Shows palloc's chunks to AddressSanitizer, which by itself sees only the blocks that they are cut
 * from. Linked into sanitized builds alone.
 *
 * It wraps the methods of the server's usual allocator, since the server allocates and frees most
 * of what we touch. Each allocation unpoisons what it hands out, so poison left elsewhere is
 * harmless.
 */
#include "core/compat.h"

#include <malloc.h>
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>
#include <unistd.h>

#include "utils/memutils.h"

#define RED_ZONE_BYTES 16

/* A context shares one malloc with its first block, and its own struct is no larger than this. */
#define CONTEXT_BYTES 256

#if PG_VERSION_NUM >= 160000
#define CHUNK_HEADER_BYTES 8
#define CHUNK_PARAMETERS void *chunk
#define CHUNK_ARGUMENTS chunk
#define CHUNK_CONTEXT GetMemoryChunkContext(chunk)
#else
#define CHUNK_HEADER_BYTES 16
#define CHUNK_PARAMETERS MemoryContext context, void *chunk
#define CHUNK_ARGUMENTS context, chunk
#define CHUNK_CONTEXT context
#endif

#if PG_VERSION_NUM >= 170000
#define SIZE_PARAMETERS Size size, int flags
#define SIZE_ARGUMENTS size, flags
#else
#define SIZE_PARAMETERS Size size
#define SIZE_ARGUMENTS size
#endif

static MemoryContextMethods stock;

static void *
guarded_alloc(MemoryContext context, SIZE_PARAMETERS)
{
	Size wanted = size;

	if (size <= MaxAllocSize - RED_ZONE_BYTES)
		size += RED_ZONE_BYTES;

	char *chunk = stock.alloc(context, SIZE_ARGUMENTS);

	if (chunk != NULL)
	{
		__asan_poison_memory_region(chunk, MAXALIGN(size));
		__asan_unpoison_memory_region(chunk, wanted);
	}
	return chunk;
}

static void
guarded_free(CHUNK_PARAMETERS)
{
	__asan_poison_memory_region(chunk, stock.get_chunk_space(CHUNK_ARGUMENTS) - CHUNK_HEADER_BYTES);
	stock.free_p(CHUNK_ARGUMENTS);
}

/* Always moves the chunk, which shows up any pointer to the old one. */
static void *
guarded_realloc(CHUNK_PARAMETERS, SIZE_PARAMETERS)
{
	Size old_size = stock.get_chunk_space(CHUNK_ARGUMENTS) - CHUNK_HEADER_BYTES;
	void *moved = guarded_alloc(CHUNK_CONTEXT, SIZE_ARGUMENTS);

	if (moved == NULL)
		return NULL;
	__asan_unpoison_memory_region(chunk, old_size);
	memcpy(moved, chunk, Min(old_size, size));
	guarded_free(CHUNK_ARGUMENTS);
	return moved;
}

/* The other blocks go back to malloc. */
static void
guarded_reset(MemoryContext context)
{
	stock.reset(context);
	__asan_poison_memory_region((char *) context + CONTEXT_BYTES,
								malloc_usable_size(context) - CONTEXT_BYTES);
}

__attribute__((constructor)) static void
guard_allocator(void)
{
	MemoryContextMethods *methods = unconstify(MemoryContextMethods *, TopMemoryContext->methods);
	Size offset = (uintptr_t) methods % sysconf(_SC_PAGESIZE);

	if (mprotect((char *) methods - offset, offset + sizeof(*methods), PROT_READ | PROT_WRITE) != 0)
		elog(FATAL, "could not wrap the allocator: %m");
	stock = *methods;
	methods->alloc = guarded_alloc;
	methods->free_p = guarded_free;
	methods->realloc = guarded_realloc;
	methods->reset = guarded_reset;
}
