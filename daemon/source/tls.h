/*
 * TLS on a database connection. Connector/C shakes hands, but its checks vary with its version: 3.4 accepts any name on
 * loopback. So this module checks the certificate and its name during the handshake, before the login is sent. It also
 * waits through wait_fd(), and reads in bulk. Connector/C does not expose its session; OpenSSL's callbacks do.
 */
#pragma once

#include <sys/types.h>

#include "source/sql.h"

/* Call it before every mysql_real_connect(), with TLS or not. If it succeeds, tls_end_login() must follow. */
bool tls_begin_login(struct sql *sql, struct error *error);
/* Call it after mysql_real_connect(), whatever its result. Fails, with the cause and the fix, if that did. */
bool tls_end_login(struct sql *sql, bool connected, struct error *error);

/* From now on only tls_receive() reads, up to `size` bytes from the socket at once. Commands can still be sent. */
void tls_take_over_reads(struct sql *sql, size_t size);
/* Like recv() on a non-blocking socket. */
ssize_t tls_receive(struct sql *sql, char *room, size_t size);
