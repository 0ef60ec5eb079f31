#include "check/servers.h"

#include "base/alloc.h"
#include "base/parallel.h"
#include "check/grants.h"
#include "check/settings.h"
#include "source/replicas.h"
#include "source/semisync.h"
#include "state/state_dir.h"

enum { THOROUGH_MS = 30000, QUICK_MS = 1000 };

/* One server, checked on a thread of its own. */
struct visit {
    const struct inspection *inspection;
    const struct reader_config *reader; /* or NULL */
    struct login login;
    struct server server;
    bool is_described;
    struct problems problems, advice;
};

static struct sql *reach(struct visit *visit, const struct origin *origin)
{
    struct error error;
    struct sql *sql = sql_connect(&visit->login, SQL_QUICK_TIMEOUT_S, &error);
    if ((visit->is_described = sql && settings_describe(sql, &visit->server, &error)))
        return sql;
    problems_add(&visit->problems, error.kind, origin_line(origin, error.kind == ERROR_REFUSED ? "user" : "host"), "%s",
                 error.text);
    sql_close(sql);
    return NULL;
}

/* One semi-synchronous replica may be this config's own daemon: here, or with `standby` on another host. */
static void check_sync(struct visit *visit, struct sql *sql)
{
    const struct config *config = visit->inspection->config;
    bool may_be_attached = config->standby || (config->state_dir && state_dir_has_daemon(config->state_dir));
    struct semisync_state state = {0};
    struct error error;
    const struct error *found = semisync_ask(sql, may_be_attached, &state, &error) ? &state.refusal : &error;
    if (found->text[0])
        problems_add(&visit->problems, found->kind, origin_line(&config->origin, "sync"), "%s", found->text);
}

/* SELECT is left to the catalog, which knows every table. */
static void visit_source(void *context)
{
    struct visit *visit = context;
    const struct config *config = visit->inspection->config;
    const struct origin *origin = &config->source.origin;
    struct sql *sql = reach(visit, origin);
    if (!sql)
        return;
    unsigned denied =
        grants_find_denied(sql, config, GRANT_SHOW_VIEW | GRANT_REPLICATION_SLAVE | GRANT_REPLICATION_CLIENT);
    if (denied & ~GRANT_SHOW_VIEW)
        grants_blame(&visit->problems, origin_line(origin, "user"), sql, denied, "to follow the binlog");
    else if (denied)
        grants_blame(&visit->advice, origin_line(origin, "user"), sql, denied, "once a query reads a view")
            ->is_warning = true;
    visit->server.is_suitable = server_check(sql, &visit->server, config, &(struct error){0});
    settings_check(sql, &visit->server, config, &visit->problems);
    if (config->sync)
        check_sync(visit, sql);
    if (visit->server.log_bin)
        settings_advise(sql, &visit->server, origin_line(origin, "host"), &visit->advice);
    sql_close(sql);
}

static void take_problems(struct problems *all, struct problems *found, const char *caveat)
{
    for (const struct problem *p = found->at; p < found->at + found->count; p++) {
        struct problem *copy = problems_add(all, p->kind, p->line, "%s%s", caveat ? caveat : "", p->text);
        copy->is_warning = p->is_warning || caveat;
        if (p->sql)
            problem_set_sql(copy, p->sql);
    }
    problems_free(found);
}

static struct visit *choose(struct visit *visits, size_t count)
{
    struct visit *best = NULL;
    for (struct visit *visit = visits; visit < visits + count; visit++)
        if (visit->is_described && (!best || server_rank(&visit->server) > server_rank(&best->server)))
            best = visit;
    return best;
}

/* It is no warning, as a replica may serve only for backups or failover. */
static void note_replicas(const struct inspection *inspection, struct sql *sql)
{
    size_t replicas = replicas_count(sql);
    if (replicas > inspection->config->reader_count)
        problems_note(inspection->problems,
                      "the source has more replicas (%zu) than readers lists (%zu): list each that the application "
                      "reads, or an old row from one that lags can stay in the cache",
                      replicas, inspection->config->reader_count);
}

struct sql *servers_check_source(const struct inspection *inspection, struct server *server)
{
    const struct source_config *source = &inspection->config->source;
    struct visit *visits = xcalloc(source->hosts.count, sizeof *visits);
    for (size_t i = 0; i < source->hosts.count; i++)
        visits[i] = (struct visit){inspection, .login = login_of_source(source, i)};
    run_in_parallel(visit_source, visits, source->hosts.count, sizeof *visits, THOROUGH_MS);
    struct visit *best = choose(visits, source->hosts.count);
    for (struct visit *visit = visits; visit < visits + source->hosts.count; visit++) {
        if (visit != best && visit->server.storage_read_only) /* its settings change when it is promoted */
            problems_free(&visit->problems);
        else
            take_problems(inspection->problems, &visit->problems,
                          best && visit != best ? "a failover would fail: " : NULL);
        if (visit == best)
            take_problems(inspection->problems, &visit->advice, NULL);
        problems_free(&visit->advice);
    }
    struct error error;
    struct sql *sql = best ? server_connect(&best->server, SQL_READ_TIMEOUT_S, &error) : NULL;
    if (sql) {
        *server = best->server;
        note_replicas(inspection, sql);
    } else if (best) {
        problems_add(inspection->problems, error.kind, origin_line(&source->origin, "host"), "%s", error.text);
    }
    free(visits);
    return sql;
}

static bool replicates_from(struct sql *sql, const struct server *source)
{
    MYSQL_RES *channels = sql->mariadb ? NULL : server_replica_status(sql, &(struct error){0});
    const char *heading = sql->version >= 80022 ? "Source_Server_Id" : "Master_Server_Id";
    bool found = false;
    for (MYSQL_ROW row; channels && (row = mysql_fetch_row(channels));)
        found = found || strtoul(sql_field(channels, row, heading), NULL, 10) == source->server_id;
    mysql_free_result(channels);
    return found;
}

/* Either can be put right on the server while the daemon runs, and the daemon is unhealthy until it is. */
static void check_replication(struct visit *visit, struct sql *sql)
{
    const struct server *source = visit->inspection->server, *reader = &visit->server;
    unsigned line = origin_line(&visit->reader->origin, "host");
    if (!visit->inspection->sql || strcmp(source->identity, reader->identity) == 0 ||
        cluster_is_same(&source->cluster, &reader->cluster))
        return;
    if (!(source->gtids && reader->gtids) && !replicates_from(sql, source))
        problems_add(&visit->problems, ERROR_TRANSIENT, line,
                     "reader %s does not replicate straight from the source, and there are no GTIDs to compare: give "
                     "it a lag in place of a host",
                     reader->login.address.text);
    else if (!reader->replicating)
        problems_warn(&visit->problems, line,
                      "reader %s is not replicating, and second passes wait for it: start its replication, or take it "
                      "off the list",
                      reader->login.address.text);
}

/* A reader is only asked how far it is, which takes REPLICATION CLIENT on MySQL and no grant on MariaDB. */
static void visit_reader(void *context)
{
    struct visit *visit = context;
    const struct config *config = visit->inspection->config;
    const struct origin *origin = &visit->reader->origin;
    struct sql *sql = reach(visit, origin);
    if (!sql)
        return;
    unsigned needed = sql->mariadb ? 0 : GRANT_REPLICATION_CLIENT;
    bool is_source_account = visit->inspection->is_thorough && strcmp(visit->login.user, config->source.user) == 0;
    unsigned denied = grants_find_denied(sql, config, is_source_account ? ~0U : needed);
    if (denied & needed)
        grants_blame(&visit->problems, origin_line(origin, "user"), sql, needed, "to ask how far this reader is");
    else if (visit->inspection->is_thorough)
        check_replication(visit, sql);
    if (denied & ~needed)
        grants_blame(&visit->problems, origin_line(origin, "user"), sql, denied & ~needed,
                     "should this reader become the source")
            ->is_warning = true;
    sql_close(sql);
}

/* A reader that is down does not hold up a restart, as first passes can be sent without it. */
void servers_check_readers(const struct inspection *inspection)
{
    const struct config *config = inspection->config;
    if (!inspection->is_thorough && !inspection_has_new_rule(inspection))
        return;
    struct visit *visits = NULL;
    size_t count = 0;
    for (const struct reader_config *reader = config->readers; reader < config->readers + config->reader_count;
         reader++)
        if (reader->host.count > 0)
            *APPEND(visits, count) = (struct visit){inspection, reader, .login = login_of_reader(reader)};
    run_in_parallel(visit_reader, visits, count, sizeof *visits, inspection->is_thorough ? THOROUGH_MS : QUICK_MS);
    for (size_t i = 0; i < count; i++) {
        struct problems *found = &visits[i].problems;
        if (inspection->is_thorough || (found->count > 0 && found->at->kind != ERROR_TRANSIENT))
            take_problems(inspection->problems, found, NULL);
        problems_free(found);
    }
    free(visits);
}
