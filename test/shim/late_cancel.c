/*
 * For LD_PRELOAD: every cancellation comes just after its operation has finished, and overwrites
 * the result, as it does in nng 1.12.
 */
#include <dlfcn.h>
#include <stddef.h>

#include <nng/nng.h>

#define REAL(function) ((__typeof__(&(function))) dlsym(RTLD_NEXT, #function))

static _Thread_local nng_aio *cancelled;
static _Thread_local int overwritten_result;

static void
forget(const nng_aio *aio)
{
	if (aio == cancelled)
		cancelled = NULL;
}

void
nng_aio_abort(nng_aio *aio, int result)
{
	REAL(nng_aio_abort)(aio, result);
	cancelled = aio;
	overwritten_result = result;
}

void
nng_aio_cancel(nng_aio *aio)
{
	nng_aio_abort(aio, NNG_ECANCELED);
}

int
nng_aio_result(nng_aio *aio)
{
	return aio == cancelled ? overwritten_result : REAL(nng_aio_result)(aio);
}

void
nng_ctx_send(nng_ctx context, nng_aio *aio)
{
	forget(aio);
	REAL(nng_ctx_send)(context, aio);
}

void
nng_ctx_recv(nng_ctx context, nng_aio *aio)
{
	forget(aio);
	REAL(nng_ctx_recv)(context, aio);
}

void
nng_aio_free(nng_aio *aio)
{
	forget(aio);
	REAL(nng_aio_free)(aio);
}
