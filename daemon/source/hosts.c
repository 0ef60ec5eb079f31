#include "source/hosts.h"

#include <stdlib.h>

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
