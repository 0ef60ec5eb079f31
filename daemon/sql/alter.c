#include "sql/alter.h"

#include "sql/lexer.h"

struct reader {
    struct lexer lexer;
    struct buf name, new_name;
    alter_fn *report;
    void *context;
};

static bool accept(struct reader *r, const char *choices)
{
    return lexer_accept(&r->lexer, choices);
}

/* Steps to the end of the clause. Returns whether one of `words` is on the way, outside parentheses. */
static bool pass_clause(struct lexer *lexer, const char *words)
{
    bool found = false;
    for (int depth = 0; lexer->token.kind != TOKEN_END && (depth > 0 || !lexer_at(lexer, ",")); lexer_advance(lexer)) {
        found = found || (depth == 0 && lexer_at(lexer, words));
        depth += lexer_at(lexer, "(") - lexer_at(lexer, ")");
    }
    return found;
}

static bool clause_has(const struct reader *r, const char *words)
{
    struct lexer ahead = r->lexer;
    return pass_clause(&ahead, words);
}

/* The partitions may be redefined after the last clause, with no comma. */
static bool finish_clause(struct reader *r)
{
    if (clause_has(r, "PRIMARY"))
        r->report(r->context, ALTER_ADDS_PRIMARY_KEY, NULL);
    if (clause_has(r, "FIRST AFTER"))
        r->report(r->context, ALTER_MOVES, NULL);
    return !pass_clause(&r->lexer, "PARTITION PARTITIONING VERSIONING");
}

/* Only the server knows which names beyond ASCII are the same. */
static bool read_column(struct reader *r, struct buf *name)
{
    accept(r, "COLUMN");
    if (accept(r, "IF"))
        accept(r, "EXISTS");
    return lexer_name(&r->lexer, name) && slice_is_ascii(buf_slice(name)) && !lexer_at(&r->lexer, ".");
}

static bool read_add(struct reader *r)
{
    if (accept(r, "PARTITION"))
        return !pass_clause(&r->lexer, "PARTITION");
    return !lexer_at(&r->lexer, "SYSTEM PERIOD") && finish_clause(r);
}

static bool read_drop(struct reader *r)
{
    if (accept(r, "FOREIGN CONSTRAINT")) {
        r->report(r->context, ALTER_DROPS_FOREIGN_KEY, NULL);
    } else if (!accept(r, "INDEX KEY PRIMARY CHECK")) {
        if (lexer_at(&r->lexer, "PARTITION SYSTEM PERIOD") || !read_column(r, &r->name))
            return false;
        r->report(r->context, ALTER_REPLACES, buf_text(&r->name));
        r->report(r->context, ALTER_MOVES, NULL);
    }
    return finish_clause(r);
}

static bool report_rename(struct reader *r)
{
    r->report(r->context, ALTER_REPLACES, buf_text(&r->name));
    r->report(r->context, ALTER_REPLACES, buf_text(&r->new_name));
    r->report(r->context, ALTER_MOVES, NULL); /* to a rule that looks for a column by its name */
    return finish_clause(r);
}

/* AUTO_INCREMENT renumbers zeros, and a generated column's expression can change while its type stays. */
static bool read_modify(struct reader *r, bool has_new_name)
{
    if (!read_column(r, &r->name) || (has_new_name && !read_column(r, &r->new_name)))
        return false;
    if (has_new_name && !slice_equal(buf_slice(&r->name), buf_slice(&r->new_name)))
        return report_rename(r);
    r->report(r->context, clause_has(r, "AUTO_INCREMENT SERIAL AS") ? ALTER_REPLACES : ALTER_MODIFIES,
              buf_text(&r->name));
    return finish_clause(r);
}

static bool read_rename(struct reader *r)
{
    if (accept(r, "INDEX KEY"))
        return finish_clause(r);
    return lexer_at(&r->lexer, "COLUMN") && read_column(r, &r->name) && accept(r, "TO") &&
           read_column(r, &r->new_name) && report_rename(r);
}

static bool read_alter(struct reader *r)
{
    return (accept(r, "INDEX KEY CHECK CONSTRAINT") ||
            (read_column(r, &r->name) && accept(r, "SET DROP") && accept(r, "DEFAULT"))) &&
           finish_clause(r);
}

/* A default character set is only for columns that are added later. Other engines than InnoDB may keep no rows. */
static bool read_option(struct reader *r)
{
    if (accept(r, "ENABLE DISABLE WITH WITHOUT"))
        return accept(r, "KEYS VALIDATION");
    if (accept(r, "FORCE"))
        return true;
    if (accept(r, "ENGINE")) {
        accept(r, "=");
        return accept(r, "InnoDB");
    }
    accept(r, "DEFAULT");
    if (!accept(r, "COMMENT AUTO_INCREMENT ROW_FORMAT KEY_BLOCK_SIZE STATS_PERSISTENT STATS_AUTO_RECALC "
                   "STATS_SAMPLE_PAGES ALGORITHM LOCK CHARSET COLLATE") &&
        !(accept(r, "CHARACTER") && accept(r, "SET")))
        return false;
    accept(r, "=");
    lexer_advance(&r->lexer);
    return true;
}

static bool read_clause(struct reader *r)
{
    if (accept(r, "ADD"))
        return read_add(r);
    if (accept(r, "DROP"))
        return read_drop(r);
    if (accept(r, "MODIFY"))
        return read_modify(r, false);
    if (accept(r, "CHANGE"))
        return read_modify(r, true);
    if (accept(r, "RENAME"))
        return read_rename(r);
    if (accept(r, "ALTER"))
        return read_alter(r);
    bool is_known = true;
    while (is_known && r->lexer.token.kind != TOKEN_END && !lexer_at(&r->lexer, ","))
        is_known = read_option(r);
    return is_known;
}

bool alter_read(const struct statement *statement, alter_fn *report, void *context)
{
    struct reader r = {statement_start_lexer(statement), .report = report, .context = context};
    bool is_known = accept(&r, "ALTER");
    accept(&r, "ONLINE");
    is_known = is_known && accept(&r, "TABLE") && !lexer_at(&r.lexer, "IF") &&
               lexer_table(&r.lexer, statement->database, &r.name, &r.new_name);
    do
        is_known = is_known && read_clause(&r);
    while (is_known && accept(&r, ","));
    buf_free(&r.name);
    buf_free(&r.new_name);
    return is_known;
}
