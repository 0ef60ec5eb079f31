/* A connected, non-blocking socket to a cache server, with or without TLS. For one thread at a time. */
#pragma once

#include <openssl/types.h>
#include <sys/types.h>

#include "cache/setup.h"

enum { CHANNEL_TIMEOUT_MS = 3000 };

struct channel {
    int fd; /* -1 if closed */
    SSL *ssl;
};

/* Certificates are always verified. */
SSL_CTX *channel_new_tls(const struct tls_config *config, struct error *error);

/* Blocks, through wait_fd(). On failure the channel is closed. */
bool channel_open(struct channel *channel, const struct cache_setup *setup, const struct address *address,
                  struct error *error);
/* Drops what the kernel has not yet sent, which could otherwise arrive after newer writes. */
void channel_abort(struct channel *channel);
void channel_close(struct channel *channel);

/* As send() and recv(). After EAGAIN, a send must be repeated with the same bytes first. */
ssize_t channel_send(struct channel *channel, struct slice bytes);
ssize_t channel_receive(struct channel *channel, char *room, size_t size);
