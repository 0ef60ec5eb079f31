#include "source/cluster.h"

#include <stdio.h>

static const char MEMBERS[] =
    "SELECT MAX(MEMBER_ID = @@server_uuid AND MEMBER_STATE IN ('ONLINE', 'RECOVERING')) AS is_member, "
    "2 * SUM(MEMBER_STATE <> 'UNREACHABLE') > COUNT(*) AS has_majority "
    "FROM performance_schema.replication_group_members";

/* Percona XtraDB Cluster may have no global wsrep_on. */
bool cluster_is_galera(MYSQL_RES *variables)
{
    return sql_named(variables, "wsrep_provider")[0] && !sql_named_is(variables, "wsrep_provider", "none") &&
           !sql_named_is(variables, "wsrep_on", "OFF");
}

static bool describe_galera(struct sql *sql, MYSQL_RES *variables, MYSQL_RES *status, struct cluster *cluster,
                            struct error *error)
{
    cluster->kind = CLUSTER_GALERA;
    snprintf(cluster->id, sizeof cluster->id, "%s", sql_named(status, "wsrep_cluster_state_uuid"));
    cluster->has_local_gtids = sql_named_is(variables, "wsrep_gtid_mode", "OFF");
    cluster->is_cut_off =
        !sql_named_is(status, "wsrep_ready", "ON") || !sql_named_is(status, "wsrep_cluster_status", "Primary");
    return !cluster->is_cut_off ||
           FAIL(error, "%s is cut off from its Galera cluster (wsrep_ready is %s, wsrep_cluster_status is %s)",
                sql->login.address.text, sql_named(status, "wsrep_ready"), sql_named(status, "wsrep_cluster_status"));
}

/* A user whose SELECT has been narrowed may not see the members. The server then counts as one of them. */
static bool describe_group(struct sql *sql, const char *name, bool is_idle, struct cluster *cluster,
                           struct error *error)
{
    MYSQL_RES *members = sql_query(sql, MEMBERS, error);
    if (!members && error->kind != ERROR_REFUSED)
        return false;
    MYSQL_ROW row = members ? mysql_fetch_row(members) : NULL;
    bool is_member = !members || strcmp(sql_field(members, row, "is_member"), "1") == 0;
    bool has_majority = !members || strcmp(sql_field(members, row, "has_majority"), "1") == 0;
    mysql_free_result(members);
    if (!is_member && !is_idle)
        return true;
    cluster->kind = CLUSTER_GROUP;
    snprintf(cluster->id, sizeof cluster->id, "%s", name);
    cluster->is_cut_off = !is_member || !has_majority;
    return !cluster->is_cut_off || FAIL(error, "%s %s its replication group", sql->login.address.text,
                                        is_member ? "cannot reach the majority of" : "has left");
}

bool cluster_describe(struct sql *sql, MYSQL_RES *variables, MYSQL_RES *status, bool is_idle, struct cluster *cluster,
                      struct error *error)
{
    const char *group = sql_named(variables, "group_replication_group_name");
    *cluster = (struct cluster){0};
    if (cluster_is_galera(variables))
        return describe_galera(sql, variables, status, cluster, error);
    return !group[0] || describe_group(sql, group, is_idle, cluster, error);
}

/* With wsrep_sync_wait, a SELECT first waits for the node to catch up, unless dirty reads are allowed. */
bool cluster_await_galera(struct sql *sql, struct error *error)
{
    MYSQL_RES *result = sql_run(sql, "SET wsrep_sync_wait = 1, wsrep_dirty_reads = OFF", error)
                            ? sql_query(sql, "SELECT 1", error)
                            : NULL;
    mysql_free_result(result);
    return result || WRAP(error, "waiting for a Galera node to catch up with its cluster");
}
