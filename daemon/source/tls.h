/*
 * TLS on a database connection. Connector/C shakes hands, and checks the certificate and its name before it sends the
 * login. This adds what it lacks: a name other than the host's, waiting through wait_fd(), and reads in bulk.
 */
#pragma once

#include <sys/types.h>

#include "source/sql.h"

/* Call before mysql_real_connect() on every connection, with TLS or not. If it succeeds, tls_end_login() must follow.
 */
bool tls_begin_login(struct sql *sql, struct error *error);
/* Call after mysql_real_connect(), whatever its result. False, with the cause and the fix, if there is no connection.
 */
bool tls_end_login(struct sql *sql, bool connected, struct error *error);

/* From now on only tls_receive() reads, taking up to `size` bytes from the socket at once. Commands can still be sent.
 */
void tls_take_over_reads(struct sql *sql, size_t size);
/* Like recv() on a non-blocking socket. */
ssize_t tls_receive(struct sql *sql, char *room, size_t size);
