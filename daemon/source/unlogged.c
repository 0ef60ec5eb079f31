#include "source/unlogged.h"

#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

#include "base/clock.h"
#include "model/tuple.h"

enum { PAUSE_FACTOR = 20 }; /* a server with many tables spends a twentieth of the time on the search, at most */

static bool read_gtids(struct sql *sql, struct unlogged_signs *signs, uint64_t *executed, struct error *error)
{
    MYSQL_RES *result = sql_query(
        sql, "SELECT UNIX_TIMESTAMP() AS now, @@global.gtid_purged AS purged, @@global.gtid_executed AS executed",
        error);
    if (!result)
        return false;
    MYSQL_ROW row = mysql_fetch_row(result);
    struct slice text = slice_of(sql_field(result, row, "executed"));
    *executed = XXH3_64bits(text.data, text.size);
    signs->now = strtoll(sql_field(result, row, "now"), NULL, 10);
    bool parsed = gtid_set_parse(&signs->purged, sql_field(result, row, "purged"), false);
    mysql_free_result(result);
    return parsed || FAIL(error, "%s has a gtid_purged that stoker cannot read", sql->login.address.text);
}

bool unlogged_read_purged(struct sql *sql, struct unlogged_signs *signs, struct error *error)
{
    return read_gtids(sql, signs, &(uint64_t){0}, error);
}

static void add_span(struct buf *query, const char *column, int64_t since, int64_t until)
{
    buf_printf(query, "%s >= FROM_UNIXTIME(%" PRId64 ") AND %s < FROM_UNIXTIME(%" PRId64 ")", column, since, column,
               until);
}

/*
 * Times are in whole seconds, so the present one is left to the next search. A dump without CREATE TABLE shows only in
 * UPDATE_TIME, which is proof only for a time in which the server logged nothing.
 */
static bool find_tables(const struct unlogged_search *search, struct sql *sql, struct unlogged_signs *signs,
                        struct error *error)
{
    int64_t since = search->period.since;
    int64_t still_since = search->still_since < since ? since : search->still_since + 1;
    struct buf query = {0};
    buf_add_text(&query, "SELECT TABLE_SCHEMA, TABLE_NAME, IF(");
    add_span(&query, "UPDATE_TIME", still_since, signs->now);
    buf_add_text(&query, ", 0, UNIX_TIMESTAMP(CREATE_TIME)) FROM information_schema.TABLES WHERE TABLE_SCHEMA NOT IN "
                         "('information_schema', 'performance_schema', 'sys') AND (");
    add_span(&query, "CREATE_TIME", since, signs->now);
    if (still_since < signs->now) {
        buf_add_text(&query, " OR ");
        add_span(&query, "UPDATE_TIME", still_since, signs->now);
    }
    buf_add_char(&query, ')');
    MYSQL_RES *result = sql_query(sql, buf_text(&query), error);
    for (MYSQL_ROW row; result && (row = mysql_fetch_row(result));) {
        int64_t created = row[2] ? strtoll(row[2], NULL, 10) : 0;
        tuple_add(&signs->tables, slice_of(row[0]));
        tuple_add(&signs->tables, slice_of(row[1]));
        tuple_add(&signs->tables, (struct slice){(const char *)&created, sizeof created});
    }
    mysql_free_result(result);
    buf_free(&query);
    return result != NULL;
}

static bool search_if_due(struct unlogged_search *search, struct sql *sql, struct unlogged_signs *signs,
                          struct error *error)
{
    struct unlogged_period *period = &search->period;
    int64_t began_ms = clock_ms();
    if (period->since >= period->until || period->since >= signs->now || began_ms < search->next_ms)
        return true;
    bool found = find_tables(search, sql, signs, error);
    search->next_ms = began_ms + PAUSE_FACTOR * (clock_ms() - began_ms);
    if (found)
        period->since = signs->tables_until = signs->now;
    return found;
}

bool unlogged_look(struct unlogged_search *search, struct sql *sql, struct unlogged_signs *signs, struct error *error)
{
    uint64_t executed;
    bool read = read_gtids(sql, signs, &executed, error) && server_end_offset(sql, &signs->end, error);
    if (read && executed != search->executed) {
        search->executed = executed;
        search->still_since = signs->now;
    }
    return read && search_if_due(search, sql, signs, error);
}

bool unlogged_next_table(struct slice *rest, struct unlogged_table *table)
{
    struct slice created;
    if (!tuple_next(rest, &table->database) || !tuple_next(rest, &table->name) || !tuple_next(rest, &created))
        return false;
    memcpy(&table->created, created.data, sizeof table->created);
    return true;
}

void unlogged_merge(struct unlogged_signs *signs, struct unlogged_signs *later)
{
    signs->now = later->now;
    signs->end = later->end;
    gtid_set_copy(&signs->purged, &later->purged);
    buf_add_slice(&signs->tables, buf_slice(&later->tables));
    if (later->tables_until)
        signs->tables_until = later->tables_until;
    unlogged_free(later);
}

void unlogged_free(struct unlogged_signs *signs)
{
    gtid_set_free(&signs->purged);
    buf_free(&signs->tables);
    *signs = (struct unlogged_signs){0};
}
