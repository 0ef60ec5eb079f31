/* Addresses and sockets. Every socket is non-blocking and close-on-exec. */
#pragma once

#include "base/error.h"

struct address {
    char host[256];
    unsigned port;
    char text[272]; /* host:port, for messages */
};

/* Reads "host", "host:port" or "[v6]:port". With a `default_port` of 0, the port is required. */
bool address_parse(struct address *address, const char *text, unsigned default_port, struct error *error);

/* A Unix socket, to connect to. Its port is 0. */
bool address_of_socket(struct address *address, const char *path, struct error *error);

static inline bool address_is_socket(const struct address *address)
{
    return address->host[0] == '/';
}

/* A listening socket, or -1. */
int net_listen(const struct address *address, struct error *error);

/* A connected socket, or -1. Resolves the name anew, and blocks through wait_fd() for up to `timeout_ms` an address. */
int net_connect(const struct address *address, int timeout_ms, struct error *error);
