/* Questions to the source's hosts: which is best, and how one stands now. */
#pragma once

#include "source/server.h"

/* What makes one host better than another, for server_choose_by(). */
struct server_preference {
    /* Of a server that has been assessed. Higher is better; -1 sets the error, and counts the host as down. */
    int (*score)(const void *context, struct sql *sql, const struct server *server, struct error *error);
    const void *context;
    int enough; /* no further host is tried once one has this score */
};
struct sql *server_choose_by(const struct config *config, struct server_preference preference, struct server *server,
                             struct error *error);

/* The offset of the binlog's end, which takes one query. */
bool server_end_offset(struct sql *sql, struct binlog_offset *end, struct error *error);
bool server_is_read_only(struct sql *sql, bool *is_read_only, struct error *error);
