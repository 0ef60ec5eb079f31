/*
 * Every blocking socket call in stoker, those inside Connector/C too, ends in wait_fd(). A thread chooses what happens
 * meanwhile by installing a waiter: a background thread or a worker watches for being told to stop. The waiter is per
 * thread because Connector/C's hook carries no context.
 */
#pragma once

#include <stdbool.h>

/* True once `fd` has one of the poll `events`; false after the timeout, or when the thread should stop. */
typedef bool wait_fn(void *context, int fd, short events, int timeout_ms);

/* Sets the calling thread's waiter; NULL restores a plain poll(). */
void wait_install(wait_fn *waiter, void *context);

/* A waiter that gives up once a wakeup (wakeup.h) is signalled. Its context points to that descriptor. */
wait_fn wait_unless_signalled;

bool wait_fd(int fd, short events, int timeout_ms);

/* Sleeps through the waiter. Returns false, early, when the thread should stop. */
bool wait_ms(int duration_ms);
