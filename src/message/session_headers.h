/*
 * The setting dbqueue.headers, whose members go into the headers of what the session enqueues.
 * Messages that a service makes, or that the engine only moves, do not get them.
 */
#ifndef DBQUEUE_SESSION_HEADERS_H
#define DBQUEUE_SESSION_HEADERS_H

#include "message/message.h"

/* Must come before settings_define(), which drops the values of settings that it does not know. */
extern void session_headers_define(void);

/* Adds the members that the message's headers lack. False if the setting has none. */
extern bool session_headers_merge(Message *message);

#endif
