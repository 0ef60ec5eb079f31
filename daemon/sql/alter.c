#include "sql/alter.h"

#include <xxhash.h>

#include "base/alloc.h"

struct reader {
    struct lexer lexer;
    struct buf name;
    struct alter *alter;
};

static bool accept(struct reader *r, const char *choices)
{
    return lexer_accept(&r->lexer, choices);
}

static bool ends_clause(const struct lexer *lexer)
{
    return lexer->token.kind == TOKEN_END || lexer_at(lexer, ", )");
}

/* Whether one of `words` is in the rest of the clause, outside parentheses. */
static bool clause_has(const struct reader *r, const char *words)
{
    struct lexer ahead = r->lexer;
    while (!ends_clause(&ahead) && !lexer_at(&ahead, words))
        lexer_skip_term(&ahead);
    return !ends_clause(&ahead);
}

static bool pass_clause(struct reader *r)
{
    while (!ends_clause(&r->lexer))
        lexer_skip_term(&r->lexer);
    return true;
}

/* The partitions may be redefined after the last clause, with no comma. System versioning brings hidden columns. */
static bool finish_clause(struct reader *r)
{
    struct alter *alter = r->alter;
    alter->adds_primary_key |= clause_has(r, "PRIMARY");
    alter->adds_cascade |= clause_has(r, "REFERENCES") && clause_has(r, "CASCADE SET");
    alter->changes_rows |= clause_has(r, "PARTITION PARTITIONING");
    return !clause_has(r, "VERSIONING") && pass_clause(r);
}

static bool read_unknown(struct reader *r)
{
    r->alter->changes_rows = true;
    return finish_clause(r);
}

static void skip_column_prefix(struct reader *r)
{
    accept(r, "COLUMN");
    lexer_skip_condition(&r->lexer);
}

static bool read_name(struct reader *r, char **name)
{
    if (!lexer_name(&r->lexer, &r->name) || lexer_at(&r->lexer, "."))
        return false;
    free(*name);
    *name = xstrdup(buf_text(&r->name));
    return true;
}

/* Starts a clause about a column that exists. Only the server knows which names beyond ASCII are the same. */
static struct column_clause *read_old_name(struct reader *r)
{
    struct column_clause *column = APPEND(r->alter->columns, r->alter->column_count);
    skip_column_prefix(r);
    return read_name(r, &column->name) && slice_is_ascii(slice_of(column->name)) ? column : NULL;
}

/* Reads what follows a column's name. In "REFERENCES first (id)" a table has the keyword's name. */
static bool read_definition(struct reader *r, struct column_clause *column)
{
    struct reader ahead = {.lexer = r->lexer};
    while (!ends_clause(&ahead.lexer)) {
        const char *start = ahead.lexer.token.text.data;
        if (accept(&ahead, "DEFAULT COMMENT REFERENCES")) {
            if (!ends_clause(&ahead.lexer)) /* as it does in ON DELETE SET DEFAULT */
                lexer_skip_term(&ahead.lexer);
        } else if (accept(&ahead, "AFTER")) {
            read_name(&ahead, &column->after);
        } else if (accept(&ahead, "FIRST")) {
            free(column->after);
            column->after = xstrdup("");
        } else {
            lexer_skip_term(&ahead.lexer);
            struct slice term = {start, (size_t)(ahead.lexer.token.text.data - start)};
            term.size -= term.data[term.size - 1] == ' ';
            column->type = XXH3_64bits_withSeed(term.data, term.size, column->type);
        }
    }
    buf_free(&ahead.name);
    return finish_clause(r);
}

static bool read_new_element(struct reader *r)
{
    if (lexer_at(&r->lexer, "INDEX KEY FULLTEXT SPATIAL UNIQUE PRIMARY FOREIGN CONSTRAINT CHECK") ||
        lexer_at_pair(&r->lexer, "VECTOR", "INDEX KEY ("))
        return finish_clause(r);
    if (lexer_at_pair(&r->lexer, "SYSTEM PERIOD", "VERSIONING FOR IF"))
        return false;
    struct column_clause *column = APPEND(r->alter->columns, r->alter->column_count);
    return read_name(r, &column->new_name) && read_definition(r, column);
}

static bool read_add(struct reader *r)
{
    if (accept(r, "PARTITION"))
        return pass_clause(r);
    skip_column_prefix(r);
    if (!accept(r, "("))
        return read_new_element(r);
    bool is_known = read_new_element(r);
    while (is_known && accept(r, ","))
        is_known = read_new_element(r);
    return is_known && accept(r, ")") && finish_clause(r);
}

static bool read_drop(struct reader *r)
{
    r->alter->drops_foreign_key |= lexer_at(&r->lexer, "FOREIGN CONSTRAINT");
    if (accept(r, "FOREIGN CONSTRAINT INDEX KEY PRIMARY CHECK"))
        return finish_clause(r);
    if (lexer_at(&r->lexer, "PARTITION"))
        return read_unknown(r);
    struct column_clause *column =
        lexer_at_pair(&r->lexer, "SYSTEM PERIOD", "VERSIONING FOR IF") ? NULL : read_old_name(r);
    if (column)
        column->replaces_values = true;
    return column && finish_clause(r);
}

/* A generated column's expression can change while its type stays. */
static bool read_modify(struct reader *r, bool has_new_name)
{
    struct column_clause *column = read_old_name(r);
    if (!column || (has_new_name && !read_name(r, &column->new_name)))
        return false;
    if (!has_new_name)
        column->new_name = xstrdup(column->name);
    column->replaces_values = strcmp(column->name, column->new_name) != 0 || clause_has(r, "AS");
    column->says_not_null = clause_has(r, "NOT");
    return read_definition(r, column);
}

static bool read_rename(struct reader *r)
{
    if (accept(r, "INDEX KEY"))
        return finish_clause(r);
    struct column_clause *column = lexer_at(&r->lexer, "COLUMN") ? read_old_name(r) : NULL;
    if (column)
        column->replaces_values = true;
    return column && accept(r, "TO") && read_name(r, &column->new_name) && finish_clause(r);
}

static bool read_alter(struct reader *r)
{
    if (accept(r, "INDEX KEY CHECK CONSTRAINT"))
        return finish_clause(r);
    skip_column_prefix(r);
    lexer_advance(&r->lexer);
    return lexer_at_pair(&r->lexer, "SET DROP", "DEFAULT") ? finish_clause(r) : read_unknown(r);
}

/* New ranges must cover the old ones, but the rows of a value that new lists leave out are deleted. */
static bool read_partition_upkeep(struct reader *r)
{
    bool reorganizes = lexer_at(&r->lexer, "REORGANIZE"), has_lists = false;
    for (; r->lexer.token.kind != TOKEN_END; lexer_advance(&r->lexer))
        has_lists = has_lists || lexer_at_pair(&r->lexer, "VALUES", "IN") || lexer_at(&r->lexer, "DEFAULT HISTORY");
    r->alter->changes_rows |= reorganizes && has_lists;
    return true;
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
        return accept(r, "InnoDB `InnoDB` 'InnoDB'");
    }
    accept(r, "DEFAULT");
    if (accept(r, "CHARSET COLLATE") || (accept(r, "CHARACTER") && accept(r, "SET")))
        r->alter->sets_charset = true;
    else if (!accept(r, "COMMENT AUTO_INCREMENT ROW_FORMAT KEY_BLOCK_SIZE STATS_PERSISTENT STATS_AUTO_RECALC "
                        "STATS_SAMPLE_PAGES ALGORITHM LOCK AVG_ROW_LENGTH MAX_ROWS MIN_ROWS PACK_KEYS CHECKSUM "
                        "COMPRESSION ENCRYPTION ENCRYPTED ENCRYPTION_KEY_ID PAGE_COMPRESSED PAGE_COMPRESSION_LEVEL "
                        "TABLESPACE AUTOEXTEND_SIZE"))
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
    if (lexer_at_pair(&r->lexer, "ANALYZE CHECK OPTIMIZE REBUILD COALESCE REORGANIZE", "PARTITION"))
        return read_partition_upkeep(r);
    while (!ends_clause(&r->lexer))
        if (!read_option(r))
            return read_unknown(r);
    return true;
}

/* MariaDB has SET STATEMENT ... FOR, IGNORE, IF EXISTS and WAIT. */
static bool read_head(struct reader *r, struct slice database)
{
    if (lexer_at(&r->lexer, "SET"))
        lexer_seek(&r->lexer, "FOR");
    bool is_alter = accept(r, "ALTER");
    accept(r, "ONLINE");
    r->alter->changes_rows = accept(r, "IGNORE");
    if (!is_alter || !accept(r, "TABLE"))
        return false;
    lexer_skip_condition(&r->lexer);
    struct buf own_database = {0};
    bool is_named = lexer_table(&r->lexer, database, &own_database, &r->name);
    buf_free(&own_database);
    if (!accept(r, "NOWAIT") && accept(r, "WAIT"))
        lexer_advance(&r->lexer);
    return is_named;
}

bool alter_read(const struct statement *statement, struct alter *alter)
{
    struct reader r = {statement_start_lexer(statement), .alter = alter};
    bool is_known = read_head(&r, statement->database) && read_clause(&r);
    while (is_known && accept(&r, ","))
        is_known = read_clause(&r);
    buf_free(&r.name);
    return is_known && r.lexer.token.kind == TOKEN_END;
}

void alter_free(struct alter *alter)
{
    for (size_t i = 0; i < alter->column_count; i++) {
        free(alter->columns[i].name);
        free(alter->columns[i].new_name);
        free(alter->columns[i].after);
    }
    free(alter->columns);
}
