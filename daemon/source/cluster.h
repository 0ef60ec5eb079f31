/*
 * Galera and Group Replication, whose servers get each other's writes without being replicas. A member that has lost
 * its cluster still answers and sends heartbeats, but hears of no more writes.
 */
#pragma once

#include "source/sql.h"

enum cluster_kind { CLUSTER_NONE, CLUSTER_GALERA, CLUSTER_GROUP };

struct cluster {
    enum cluster_kind kind;
    char id[40];          /* the same on all members */
    bool has_local_gtids; /* each member numbers the transactions by itself */
    bool is_cut_off;
};

static inline bool cluster_is_same(const struct cluster *a, const struct cluster *b)
{
    return a->kind != CLUSTER_NONE && a->kind == b->kind && strcmp(a->id, b->id) == 0;
}

/* The names that cluster_describe() needs, for an SQL list. */
#define CLUSTER_VARIABLES "'wsrep_on', 'wsrep_provider', 'wsrep_gtid_mode', 'group_replication_group_name'"
#define CLUSTER_STATUS "'wsrep_ready', 'wsrep_cluster_status', 'wsrep_cluster_state_uuid'"

/* Whether these global variables are those of a Galera node. */
bool cluster_is_galera(MYSQL_RES *variables);

/*
 * Fails, with `is_cut_off` set, for a member that has lost its cluster. `is_idle` means that the server is read-only
 * and no replica: one that has left its group, but is written to in another way, is in no cluster.
 */
bool cluster_describe(struct sql *sql, MYSQL_RES *variables, MYSQL_RES *status, bool is_idle, struct cluster *cluster,
                      struct error *error);

/* Returns once a Galera node shows every transaction that any node had committed before the call. */
bool cluster_await_galera(struct sql *sql, struct error *error);
