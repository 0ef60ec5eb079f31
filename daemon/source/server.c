#include "source/server.h"

#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "source/filters.h"

static const char VARIABLES[] =
    "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('server_id', 'gtid_mode', 'binlog_checksum', 'read_only', "
    "'innodb_read_only', 'log_bin', 'binlog_storage_engine', "
    "'sync_binlog', 'innodb_flush_log_at_trx_commit', 'lower_case_table_names', 'innodb_native_foreign_keys', "
    "'log_slave_updates', 'log_replica_updates', 'binlog_format', 'rpl_semi_sync_master_enabled', "
    "'rpl_semi_sync_master_timeout', 'rpl_semi_sync_source_enabled', 'rpl_semi_sync_source_timeout', " CLUSTER_VARIABLES
    ")";
static const char STATUS[] =
    "SHOW GLOBAL STATUS WHERE Variable_name IN ('Uptime', 'Slaves_running', " CLUSTER_STATUS ")";
static const char MARIADB_IDENTITY[] =
    "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('server_id', 'hostname', 'port', 'wsrep_node_name', "
    "'wsrep_node_address', " CLUSTER_VARIABLES ")";

static int64_t number(MYSQL_RES *result, const char *name)
{
    long long value = strtoll(sql_named(result, name), NULL, 10);
    return value < UINT32_MAX ? value : UINT32_MAX;
}

static void read_variables(struct server *server, MYSQL_RES *variables)
{
    server->server_id = (uint32_t)number(variables, "server_id");
    server->gtids = server->mariadb || sql_named_is(variables, "gtid_mode", "ON");
    server->checksums = !sql_named_is(variables, "binlog_checksum", "NONE");
    server->storage_read_only = sql_named_is(variables, "innodb_read_only", "ON");
    server->read_only = server->storage_read_only || !sql_named_is(variables, "read_only", "OFF");
    server->durable =
        sql_named_is(variables, "sync_binlog", "1") && sql_named_is(variables, "innodb_flush_log_at_trx_commit", "1");
    server->folds_names = !sql_named_is(variables, "lower_case_table_names", "0");
    server->logs_cascades = sql_named_is(variables, "innodb_native_foreign_keys", "OFF") && !server->replicating;
    server->log_bin = sql_named_is(variables, "log_bin", "ON");
    server->binlog_in_engine = sql_named(variables, "binlog_storage_engine")[0];
    server->logs_updates =
        sql_named_is(variables, "log_slave_updates", "ON") || sql_named_is(variables, "log_replica_updates", "ON");
    if (cluster_is_galera(variables) && !server->logs_updates) /* a Galera node applies the others' writes */
        server->replicating = true;
    snprintf(server->binlog_format, sizeof server->binlog_format, "%s", sql_named(variables, "binlog_format"));
    if (sql_named_is(variables, "rpl_semi_sync_master_enabled", "ON"))
        server->semi_sync_ms = number(variables, "rpl_semi_sync_master_timeout");
    if (sql_named_is(variables, "rpl_semi_sync_source_enabled", "ON"))
        server->semi_sync_ms = number(variables, "rpl_semi_sync_source_timeout");
}

MYSQL_RES *server_replica_status(struct sql *sql, struct error *error)
{
    return sql_query(sql, sql->version >= 80022 ? "SHOW REPLICA STATUS" : "SHOW SLAVE STATUS", error);
}

static bool read_replicating(struct sql *sql, struct server *server, struct error *error)
{
    MYSQL_RES *channels = server_replica_status(sql, error);
    if (!channels)
        return false;
    for (MYSQL_ROW row; (row = mysql_fetch_row(channels));)
        if (strcmp(sql_field(channels, row, sql->version >= 80022 ? "Replica_SQL_Running" : "Slave_SQL_Running"),
                   "Yes") == 0)
            server->replicating = true;
    mysql_free_result(channels);
    return true;
}

/* The nodes of a Galera cluster often share one server_id, but each has a binlog of its own. */
static bool read_mariadb_identity(struct sql *sql, char *identity, struct error *error)
{
    static const char *const parts[] = {"hostname", "port", "wsrep_node_name", "wsrep_node_address"};
    MYSQL_RES *variables = sql_query(sql, MARIADB_IDENTITY, error);
    if (!variables)
        return false;
    unsigned long long node = 0;
    for (size_t i = 0; i < COUNT(parts); i++) {
        const char *part = sql_named(variables, parts[i]);
        node = XXH3_64bits_withSeed(part, strlen(part), node);
    }
    if (cluster_is_galera(variables))
        snprintf(identity, SERVER_IDENTITY_SIZE, "%s/%016llx", sql_named(variables, "server_id"), node);
    else
        snprintf(identity, SERVER_IDENTITY_SIZE, "%s", sql_named(variables, "server_id"));
    mysql_free_result(variables);
    return true;
}

static bool read_identity(struct sql *sql, char *identity, struct error *error)
{
    if (sql->mariadb)
        return read_mariadb_identity(sql, identity, error);
    struct buf text = {0};
    bool read = sql_value(sql, "SELECT @@server_uuid", &text, error);
    snprintf(identity, SERVER_IDENTITY_SIZE, "%s", buf_text(&text));
    buf_free(&text);
    return read;
}

bool server_describe(struct sql *sql, struct server *server, struct error *error)
{
    *server = (struct server){.login = sql->login, .mariadb = sql->mariadb};
    if (!read_identity(sql, server->identity, error) || (!sql->mariadb && !read_replicating(sql, server, error)))
        return false;
    struct buf now = {0};
    MYSQL_RES *status = sql_value(sql, "SELECT FLOOR(UNIX_TIMESTAMP(NOW(3)) * 1000)", &now, error)
                            ? sql_query(sql, STATUS, error)
                            : NULL;
    MYSQL_RES *variables = status ? sql_query(sql, VARIABLES, error) : NULL;
    if (variables) {
        int64_t unix_ms = strtoll(buf_text(&now), NULL, 10);
        server->started = unix_ms / 1000 - number(status, "Uptime");
        server->clock_offset_ms = unix_ms - clock_ms() - 1;
        server->replicating = server->replicating || number(status, "Slaves_running") > 0;
        read_variables(server, variables);
    }
    bool described = variables && cluster_describe(sql, variables, status, server->read_only && !server->replicating,
                                                   &server->cluster, error);
    buf_free(&now);
    mysql_free_result(status);
    mysql_free_result(variables);
    return described;
}

bool server_assess(struct sql *sql, const struct config *config, struct server *server, struct error *error)
{
    if (!server_describe(sql, server, error))
        return false;
    server->is_suitable = server_check(sql, server, config, error);
    return server->is_suitable || error->kind == ERROR_REFUSED;
}

bool server_is(const struct server *server, const char *identity)
{
    return strcmp(server->identity, identity) == 0 ||
           slice_is((struct slice){server->identity, strcspn(server->identity, "/")}, identity);
}

bool server_has_restarted(const struct server *server, const struct server *before)
{
    return llabs(server->started - before->started) > 1;
}

struct sql *server_connect(const struct server *server, unsigned timeout_s, struct error *error)
{
    char identity[SERVER_IDENTITY_SIZE];
    struct sql *sql = sql_connect(&server->login, timeout_s, error);
    if (sql && read_identity(sql, identity, error) &&
        (strcmp(identity, server->identity) == 0 ||
         FAIL(error, "%s now leads to another server", server->login.address.text)))
        return sql;
    sql_close(sql);
    return NULL;
}

int server_role(const struct server *server)
{
    return 2 * !server->read_only + !server->replicating;
}

/* The role comes first, since a replica of an unsuitable server can lack the same rows as that server's binlog. */
int server_rank(const struct server *server)
{
    return 2 * server_role(server) + server->is_suitable;
}

struct sql *server_choose_by(const struct config *config, struct server_preference preference, struct server *server,
                             struct error *error)
{
    const struct source_config *source = &config->source;
    struct sql *best = NULL;
    int best_score = -1;
    bool any_is_down = false;
    for (size_t i = 0; i < source->hosts.count && best_score < preference.enough; i++) {
        struct server candidate;
        struct login login = login_of_source(source, i);
        struct sql *sql = sql_connect(&login, SQL_QUICK_TIMEOUT_S, error);
        bool is_assessed = sql && server_assess(sql, config, &candidate, error);
        int score = is_assessed ? preference.score(preference.context, sql, &candidate, error) : -1;
        any_is_down = any_is_down || (score < 0 && error->kind == ERROR_TRANSIENT);
        sql_close(score > best_score ? best : sql);
        if (score > best_score) {
            best = sql;
            best_score = score;
            *server = candidate;
        }
    }
    if (best)
        server->another_is_down = any_is_down;
    else if (any_is_down)
        error->kind = ERROR_TRANSIENT;
    return best;
}

static int score_by_rank(const void *context, struct sql *sql, const struct server *server, struct error *error)
{
    const char *current = context;
    (void)sql, (void)error;
    return 2 * server_rank(server) + (!current[0] || server_is(server, current));
}

struct sql *server_choose(const struct config *config, const char *current, struct server *server, struct error *error)
{
    return server_choose_by(config, (struct server_preference){score_by_rank, current, 2 * SERVER_BEST_RANK + 1},
                            server, error);
}

MYSQL_RES *server_binlog_status(struct sql *sql, struct error *error)
{
    return sql_query(sql, !sql->mariadb && sql->version >= 80200 ? "SHOW BINARY LOG STATUS" : "SHOW MASTER STATUS",
                     error);
}

bool server_check(struct sql *sql, const struct server *server, const struct config *config, struct error *error)
{
    const char *address = server->login.address.text;
    if (!server->log_bin)
        return REFUSE(error,
                      "%s keeps no binlog: put log_bin, server_id and binlog_format=ROW in its config, and "
                      "restart it",
                      address);
    if (server->binlog_format[0] && strcmp(server->binlog_format, "ROW") != 0)
        return REFUSE(error,
                      "%s has binlog_format=%s, which does not log rows: run SET GLOBAL binlog_format=ROW, and "
                      "put binlog_format=ROW in its config",
                      address, server->binlog_format);
    if (server->replicating && !server->logs_updates)
        return REFUSE(error,
                      "%s is a replica that does not log its updates: put log_slave_updates=ON "
                      "(log_replica_updates from MySQL 8.0.26) in its config and restart it, or attach stoker "
                      "to the primary",
                      address);
    if (server->binlog_in_engine)
        return REFUSE(error,
                      "%s has binlog_storage_engine set, and stoker cannot follow such a binlog, whose events have no "
                      "offsets: remove binlog_storage_engine from its config, and restart it",
                      address);
    struct filters filters;
    bool logged = filters_read(&filters, sql, server, error);
    if (!logged)
        return false;
    for (const struct rule_config *rule = config->rules; rule < config->rules + config->rule_count; rule++)
        for (const struct watch_config *watch = rule->watches; watch < rule->watches + rule->watch_count; watch++)
            logged = logged && (table_name_is_pattern(&watch->table) || filters_pass(&filters, &watch->table, error));
    filters_free(&filters);
    return logged;
}

static bool read_end(struct sql *sql, struct position *end, struct error *error)
{
    MYSQL_RES *status = server_binlog_status(sql, error);
    if (!status)
        return false;
    MYSQL_ROW row = mysql_fetch_row(status);
    position_move(end, slice_of(sql_field(status, row, "File")),
                  strtoull(sql_field(status, row, "Position"), NULL, 10));
    mysql_free_result(status);
    return end->file[0] || FAIL(error, "%s has no binlog", sql->login.address.text);
}

bool server_end(struct sql *sql, const struct server *server, struct position *end, struct error *error)
{
    struct buf gtids = {0};
    const char *query = server->mariadb ? "SELECT @@global.gtid_binlog_pos" : "SELECT @@global.gtid_executed";
    bool read = !server->gtids || sql_value(sql, query, &gtids, error);
    position_free(end);
    end->has_gtids = server->gtids && gtid_set_parse(&end->gtids, buf_text(&gtids), server->mariadb);
    buf_free(&gtids);
    return read && read_end(sql, end, error);
}

bool server_end_offset(struct sql *sql, struct binlog_offset *end, struct error *error)
{
    struct position position = {0};
    bool read = read_end(sql, &position, error);
    *end = position.at;
    return read;
}

/* The variable is a number on some servers, and a word on others. */
bool server_is_read_only(struct sql *sql, bool *is_read_only, struct error *error)
{
    struct buf is_writable = {0};
    bool read = sql_value(sql, "SELECT CONCAT(@@global.read_only) IN ('0', 'OFF')", &is_writable, error);
    *is_read_only = slice_is(buf_slice(&is_writable), "0");
    buf_free(&is_writable);
    return read;
}
