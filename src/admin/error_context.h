/*
 * Keeps the extension's own call stack out of the CONTEXT of errors that are the caller's to mend.
 *
 * Administration is many layers of PL/pgSQL, and PostgreSQL adds a line or two for each. Every such
 * function has a SET clause, so fmgr_hook is called when an error leaves it. That covers them all,
 * with no subtransaction and no handler in each. The lines of the caller's own functions stay.
 */
#ifndef DBQUEUE_ERROR_CONTEXT_H
#define DBQUEUE_ERROR_CONTEXT_H

extern void error_context_install(void);

#endif
