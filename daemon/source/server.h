/* What a database server says of itself. */
#pragma once

#include "binlog/position.h"
#include "config/config.h"
#include "source/sql.h"

enum { SERVER_IDENTITY_SIZE = 48 };

struct server {
    struct login login;
    char identity[SERVER_IDENTITY_SIZE]; /* its UUID, or MariaDB's server_id */
    uint32_t server_id;
    int64_t started; /* Unix time, give or take a second */
    bool mariadb, gtids, checksums;
    bool read_only, replicating;
    bool durable;       /* a crash loses no commit */
    bool folds_names;   /* table names ignore case */
    bool logs_cascades; /* foreign-key cascades appear as rows */
    bool log_bin, logs_updates;
    char binlog_format[16];
    int64_t semi_sync_ms; /* how long a commit can stay invisible while it waits for a replica */
};

bool server_describe(struct sql *sql, struct server *server, struct error *error);

/* Connects, and fails if the address now leads to another server. */
struct sql *server_connect(const struct server *server, unsigned timeout_s, struct error *error);

/*
 * Connects to the configured host that is best to follow, and describes it: a writable server that is no replica, else
 * the next best. Among equals, the one with the identity `current` wins.
 */
struct sql *server_choose(const struct source_config *source, const char *current, struct server *server,
                          struct error *error);
/* Higher is better to follow. */
int server_rank(const struct server *server);

/* Refuses, with the setting to change, a server whose binlog would miss rows of the rules' tables. */
bool server_check(struct sql *sql, const struct server *server, const struct config *config, struct error *error);

/* The end of the binlog. Its GTIDs are read first, so they may lag its coordinate, but never lead it. */
bool server_end(struct sql *sql, const struct server *server, struct position *end, struct error *error);

/* The result of SHOW BINARY LOG STATUS under its name on this server. */
MYSQL_RES *server_binlog_status(struct sql *sql, struct error *error);
/* The result of SHOW REPLICA STATUS under its name on this server. MySQL only: MariaDB's takes a further grant. */
MYSQL_RES *server_replica_status(struct sql *sql, struct error *error);
