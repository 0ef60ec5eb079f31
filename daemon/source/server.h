/* What a database server says of itself. */
#pragma once

#include "config/config.h"
#include "model/position.h"
#include "source/cluster.h"

enum { SERVER_IDENTITY_SIZE = 48, SERVER_BEST_RANK = 7 };

struct server {
    struct login login;
    char identity[SERVER_IDENTITY_SIZE]; /* its UUID, or MariaDB's server_id, to which a Galera node adds "/NODE" */
    uint32_t server_id;
    int64_t started;         /* Unix time, give or take a second */
    int64_t clock_offset_ms; /* its Unix time is ahead of clock_ms() by at least this much */
    bool mariadb, gtids, checksums;
    bool read_only, replicating;
    bool storage_read_only; /* as on an Aurora reader, which gets a binlog when it becomes the writer */
    bool durable;           /* a crash loses no commit */
    bool folds_names;       /* table names ignore case */
    bool logs_cascades;     /* foreign-key cascades appear as rows */
    bool log_bin, logs_updates;
    bool binlog_in_engine; /* MariaDB's binlog_storage_engine */
    char binlog_format[16];
    int64_t semi_sync_ms; /* how long a commit can stay invisible while it waits for a replica */
    struct cluster cluster;

    bool is_suitable;     /* from server_assess(): server_check() accepts it */
    bool another_is_down; /* from server_choose(): a host that could not be asked may yet prove better */
};

/* A server that is cut off from its cluster counts as down: this fails, with `cluster.is_cut_off` set. */
bool server_describe(struct sql *sql, struct server *server, struct error *error);
/* Describes and checks. It succeeds for an unsuitable server too, with the refusal in `error`. */
bool server_assess(struct sql *sql, const struct config *config, struct server *server, struct error *error);
/* Whether a saved identity is this server's. One that names no Galera node fits any node with its server_id. */
bool server_is(const struct server *server, const char *identity);

/* The least time that has passed since the server's clock showed `unix_ms`; 0 if that is 0, for unknown. */
static inline int64_t server_age_ms(const struct server *server, int64_t unix_ms, int64_t now_ms)
{
    return unix_ms ? now_ms + server->clock_offset_ms - unix_ms : 0;
}

/* Whether the server has restarted since it was described as `before`. */
bool server_has_restarted(const struct server *server, const struct server *before);

/* Connects, and fails if the address now leads to another server. */
struct sql *server_connect(const struct server *server, unsigned timeout_s, struct error *error);

/*
 * Connects to the configured host that is best to follow, and assesses it: a writable server that is no replica, else
 * the next best. Among equals a suitable one wins, and then the one with the identity `current`.
 */
struct sql *server_choose(const struct config *config, const char *current, struct server *server, struct error *error);
/* What makes one host better than another, for server_choose_by(). */
struct server_preference {
    /* Of a server that has been assessed. Higher is better; -1 sets the error, and counts the host as down. */
    int (*score)(const void *context, struct sql *sql, const struct server *server, struct error *error);
    const void *context;
    int enough; /* no further host is tried once one has this score */
};
struct sql *server_choose_by(const struct config *config, struct server_preference preference, struct server *server,
                             struct error *error);

/* Higher is nearer to where the application writes. */
int server_role(const struct server *server);
/* Of an assessed server. Higher is better to follow. */
int server_rank(const struct server *server);

/* Refuses, with the setting to change, a server whose binlog would miss rows of the rules' tables. */
bool server_check(struct sql *sql, const struct server *server, const struct config *config, struct error *error);

/* The end of the binlog. Its GTIDs are read first, so they may lag its offset, but never lead it. */
bool server_end(struct sql *sql, const struct server *server, struct position *end, struct error *error);

/* Only its offset, which takes one query. */
bool server_end_offset(struct sql *sql, struct binlog_offset *end, struct error *error);
bool server_is_read_only(struct sql *sql, bool *is_read_only, struct error *error);

/* The result of SHOW BINARY LOG STATUS under its name on this server. */
MYSQL_RES *server_binlog_status(struct sql *sql, struct error *error);
/* The result of SHOW REPLICA STATUS under its name on this server. MySQL only: MariaDB's takes a further grant. */
MYSQL_RES *server_replica_status(struct sql *sql, struct error *error);
