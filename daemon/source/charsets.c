#include "source/charsets.h"

#include "base/alloc.h"
#include "sql/lexer.h"

/* Each of these is an expression for candidate characters, over a number `n` below `count`. */
static const struct candidates {
    const char *bytes;
    unsigned count;
    const char *only_for; /* names separated by spaces, or NULL for every multi-byte set */
} SINGLE = {"CHAR(n)", 256, NULL},
  LONGER[] = {
      {"CHAR(32768 + n)", 32768, NULL},
      {"CHAR(9404416 + n)", 32768, "ujis eucjpms"}, /* 0x8F8000 */
      {"CHAR(129 + n DIV 12600, 48 + n DIV 1260 % 10, 129 + n DIV 10 % 126, 48 + n % 10)", 39420, "gb18030"},
};

static void add_numbers(struct buf *query, unsigned count)
{
    unsigned digits = count > 256 ? 4 : 2;
    buf_add_text(query, digits == 2 ? "SELECT d0.n + 16 * d1.n AS n FROM "
                                    : "SELECT d0.n + 16 * d1.n + 256 * d2.n + 4096 * d3.n AS n FROM ");
    for (unsigned digit = 0; digit < digits; digit++) {
        buf_add_text(query, digit ? ", (SELECT 0 AS n" : "(SELECT 0 AS n");
        for (unsigned n = 1; n < 16; n++)
            buf_printf(query, " UNION ALL SELECT %u", n);
        buf_printf(query, ") d%u", digit);
    }
}

/* A candidate is a character if the server takes its bytes unchanged, as exactly one. */
static bool learn(struct charset *charset, struct sql *sql, const struct candidates *candidates, bool lead_bytes,
                  struct error *error)
{
    struct buf query = {0}, text = {0};
    sql_format(&text, "CONVERT(%s USING %I)", candidates->bytes, charset_name(charset));
    buf_printf(&query, "SELECT %s, CONVERT(%s USING utf8mb4) FROM (", candidates->bytes, buf_text(&text));
    add_numbers(&query, candidates->count);
    buf_printf(&query, ") numbers WHERE n < %u", candidates->count);
    if (lead_bytes)
        buf_printf(&query, " AND CHAR_LENGTH(%s) = 1 AND HEX(%s) = HEX(%s)", text.data, text.data, candidates->bytes);
    MYSQL_RES *result = sql_query(sql, buf_text(&query), error);
    for (MYSQL_ROW row; result && (row = mysql_fetch_row(result));) {
        const unsigned long *sizes = mysql_fetch_lengths(result);
        bool maybe_lead = lead_bytes && sizes[0] == 1 && row[0][0] != '?' && sizes[1] == 1 && row[1][0] == '?';
        if (!maybe_lead)
            charset_define(charset, (struct slice){row[0], sizes[0]}, (struct slice){row[1], sizes[1]});
    }
    mysql_free_result(result);
    buf_free(&query);
    buf_free(&text);
    return result != NULL;
}

static bool learn_all(struct charset *charset, struct sql *sql, struct error *error)
{
    struct buf width = {0};
    bool learnt = sql_valuef(sql, &width, error,
                             "SELECT MAXLEN FROM information_schema.CHARACTER_SETS WHERE CHARACTER_SET_NAME = %L",
                             charset_name(charset));
    bool multi_byte = !slice_is(buf_slice(&width), "1");
    learnt = learnt && learn(charset, sql, &SINGLE, multi_byte, error);
    for (size_t i = 0; learnt && multi_byte && i < COUNT(LONGER); i++)
        if (!LONGER[i].only_for || word_is_one_of(slice_of(charset_name(charset)), LONGER[i].only_for))
            learnt = learn(charset, sql, &LONGER[i], true, error);
    buf_free(&width);
    return learnt;
}

static const struct charset *find_or_learn(struct charsets *charsets, struct sql *sql, const char *name,
                                           struct error *error)
{
    for (size_t i = 0; i < charsets->count; i++)
        if (strcmp(charset_name(charsets->at[i]), name) == 0)
            return charsets->at[i];
    struct charset *charset = charset_new(name);
    if (!charset_needs_table(charset) || learn_all(charset, sql, error))
        return *APPEND(charsets->at, charsets->count) = charset;
    charset_free(charset);
    return NULL;
}

const struct charset *charsets_get(struct charsets *charsets, struct sql *sql, const char *name, struct error *error)
{
    pthread_mutex_lock(&charsets->lock);
    const struct charset *charset = find_or_learn(charsets, sql, name, error);
    pthread_mutex_unlock(&charsets->lock);
    return charset;
}

const struct charset *charsets_of_collation(const struct charsets *charsets, unsigned id)
{
    for (size_t i = 0; i < charsets->collation_count; i++)
        if (charsets->collations[i].id == id)
            return charsets->collations[i].charset;
    return NULL;
}

/* MariaDB lists no id for its newer collations, which are all of Unicode. A binary client's names are UTF-8 too. */
bool charsets_learn_collation(struct charsets *charsets, struct sql *sql, unsigned id, struct error *error)
{
    struct buf query = {0}, name = {0};
    const struct charset *charset = NULL;
    buf_printf(&query,
               "SELECT COALESCE(NULLIF(MIN(CHARACTER_SET_NAME), 'binary'), 'utf8mb4') "
               "FROM information_schema.COLLATIONS WHERE ID = %u",
               id);
    if (sql_value(sql, buf_text(&query), &name, error) &&
        (charset = charsets_get(charsets, sql, buf_text(&name), error)))
        *APPEND(charsets->collations, charsets->collation_count) = (struct known_collation){id, charset};
    buf_free(&query);
    buf_free(&name);
    return charset != NULL;
}

void charsets_free(struct charsets *charsets)
{
    for (size_t i = 0; i < charsets->count; i++)
        charset_free(charsets->at[i]);
    free(charsets->at);
    free(charsets->collations);
    *charsets = (struct charsets){0};
}
