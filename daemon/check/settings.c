#include "check/settings.h"

#include <stdio.h>

#include "base/alloc.h"

#define IN_PARAMETER_GROUP "on Amazon RDS set it in the DB parameter group, and on Aurora in the cluster's"

enum { SHORT_RETENTION_S = 3600 };

/* Empty if the server has no such variable. */
struct variable {
    char text[256];
};

static struct variable variable(struct sql *sql, const char *name)
{
    struct variable value = {0};
    struct buf text = {0};
    if (sql_valuef(sql, &text, &(struct error){0}, "SELECT @@global.%s", name))
        snprintf(value.text, sizeof value.text, "%s", buf_text(&text));
    buf_free(&text);
    return value;
}

static bool is(struct sql *sql, const char *name, const char *text)
{
    return strcasecmp(variable(sql, name).text, text) == 0;
}

bool settings_describe(struct sql *sql, struct server *server, struct error *error)
{
    if (server_describe(sql, server, error))
        return true;
    if (error->kind != ERROR_REFUSED)
        return false;
    server->server_id = (uint32_t)strtoul(variable(sql, "server_id").text, NULL, 10);
    server->log_bin = is(sql, "log_bin", "1");
    server->gtids = is(sql, "gtid_mode", "ON");
    server->durable = is(sql, "sync_binlog", "1") && is(sql, "innodb_flush_log_at_trx_commit", "1");
    server->folds_names = !is(sql, "lower_case_table_names", "0");
    server->logs_cascades = is(sql, "innodb_native_foreign_keys", "0");
    snprintf(server->binlog_format, sizeof server->binlog_format, "%.15s", variable(sql, "binlog_format").text);
    return true;
}

/* Each setting that is wrong is put right in a copy of the description, so that server_check() gets to the next. */
void settings_check(struct sql *sql, const struct server *server, const struct config *config,
                    struct problems *problems)
{
    unsigned line = origin_line(&config->source.origin, "host");
    struct server mended = *server;
    struct config tableless = *config;
    tableless.rule_count = 0;
    for (struct error error; !server_check(sql, &mended, &tableless, &error) && !error.code;) {
        if (!mended.log_bin) {
            problems_add(problems, error.kind, line,
                         "%s. On Amazon RDS, set the backup retention period to a day or more; on Aurora, set "
                         "binlog_format to ROW in the cluster's parameter group, and reboot the writer",
                         error.text);
            mended.log_bin = true;
        } else if (mended.binlog_format[0] && strcmp(mended.binlog_format, "ROW") != 0) {
            problems_add(problems, error.kind, line, "%s; " IN_PARAMETER_GROUP ", and reboot the writer", error.text);
            mended.binlog_format[0] = '\0';
        } else {
            problems_add(problems, error.kind, line, "%s", error.text);
            if (!mended.replicating || mended.logs_updates)
                return;
            mended.logs_updates = true;
        }
    }
}

/* RDS ignores the server's own expiry. Its table is readable with SELECT ON *.*, which its procedure is not. */
static bool advise_on_rds_retention(struct sql *sql, unsigned line, struct problems *problems)
{
    struct buf hours = {0};
    bool is_known = sql_value(sql, "SELECT value FROM mysql.rds_configuration WHERE name = 'binlog retention hours'",
                              &hours, &(struct error){0});
    bool is_rds = is_known || slice_starts(slice_of(variable(sql, "basedir").text), slice_of("/rdsdbbin/"));
    if (is_rds && hours.size == 0)
        problem_set_sql(problems_warn(problems, line,
                                      "%s is on Amazon RDS or Aurora, and its binlog retention hours %s. Without them "
                                      "binlogs are purged early, and a short stop of stoker can cost a resync of "
                                      "every rule; as an administrator there, run",
                                      sql->login.address.text, is_known ? "are not set" : "cannot be read"),
                        "CALL mysql.rds_set_configuration('binlog retention hours', 24);");
    buf_free(&hours);
    return is_rds;
}

static void advise_on_retention(struct sql *sql, unsigned line, struct problems *problems)
{
    long seconds = strtol(variable(sql, "binlog_expire_logs_seconds").text, NULL, 10);
    if (!advise_on_rds_retention(sql, line, problems) && seconds > 0 && seconds < SHORT_RETENTION_S)
        problems_warn(problems, line,
                      "%s keeps binlogs for only %ld s, and a longer stop of stoker costs a resync of every rule: set "
                      "binlog_expire_logs_seconds=86400 or more",
                      sql->login.address.text, seconds);
}

void settings_advise(struct sql *sql, const struct server *server, unsigned line, struct problems *problems)
{
    const char *address = server->login.address.text;
    struct variable image = variable(sql, "binlog_row_image");
    if (image.text[0] && !slice_starts(slice_of(image.text), slice_of("FULL")))
        problems_warn(problems, line,
                      "%s has binlog_row_image=%s, so values are read again, and a key that lacks a column costs a "
                      "resync: set binlog_row_image=FULL; " IN_PARAMETER_GROUP,
                      address, image.text);
    if (!server->gtids)
        problems_warn(problems, line,
                      "%s has no GTIDs, so second passes come a second later, and a failover takes longer: set "
                      "gtid_mode=ON and enforce_gtid_consistency=ON; " IN_PARAMETER_GROUP,
                      address);
    if (!server->durable)
        problems_warn(problems, line,
                      "a crash of %s can lose commits, so each of its restarts costs a resync of every rule: set "
                      "sync_binlog=1 and innodb_flush_log_at_trx_commit=1",
                      address);
    if (sql->is_proxied)
        problems_warn(problems, line,
                      "%s announces another version than the server has, so it is a proxy: " SQL_PROXY_ADVICE, address);
    advise_on_retention(sql, line, problems);
}
