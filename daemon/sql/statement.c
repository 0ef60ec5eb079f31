#include "sql/statement.h"

#include "sql/lexer.h"

#define HARMLESS_OBJECTS                                                                                               \
    "USER ROLE VIEW TRIGGER PROCEDURE FUNCTION EVENT SERVER TABLESPACE SEQUENCE PACKAGE LOGFILE UNDO INSTANCE "        \
    "AGGREGATE DEFINER ALGORITHM SQL RESOURCE LIBRARY JSON REFERENCE"

struct parser {
    struct lexer lexer;
    const struct statement *statement;
    struct buf database, name;
    impact_fn *report;
    void *context;
};

const char *verb_text(enum verb verb)
{
    static const char *const texts[] = {
        [VERB_ALTER] = "ALTER TABLE",
        [VERB_ALTER_ROWS] = "ALTER TABLE that may remove rows",
        [VERB_CREATE] = "CREATE TABLE",
        [VERB_CREATE_SELECT] = "CREATE TABLE ... SELECT",
        [VERB_CREATE_INDEX] = "CREATE INDEX",
        [VERB_REPLACE_DATABASE] = "CREATE OR REPLACE DATABASE",
        [VERB_DROP] = "DROP TABLE",
        [VERB_DROP_DATABASE] = "DROP DATABASE",
        [VERB_DROP_INDEX] = "DROP INDEX",
        [VERB_RENAME] = "RENAME TABLE",
        [VERB_REPAIR] = "REPAIR TABLE",
        [VERB_TRUNCATE] = "TRUNCATE",
        [VERB_VIEW] = "a change of a view",
        [VERB_INSERT] = "INSERT",
        [VERB_UPDATE] = "UPDATE",
        [VERB_DELETE] = "DELETE",
        [VERB_OTHER] = "statement",
    };
    return texts[verb];
}

static bool accept(struct parser *p, const char *choices)
{
    return lexer_accept(&p->lexer, choices);
}

static void skip_all(struct parser *p, const char *choices)
{
    while (accept(p, choices))
        continue;
}

static bool read_table(struct parser *p)
{
    return lexer_table(&p->lexer, p->statement->database, &p->database, &p->name);
}

/* MySQL 5.7 takes "#mysql50#t" for the table t. */
static struct slice plain_name(const struct buf *name)
{
    struct slice prefix = slice_of("#mysql50#"), text = buf_slice(name);
    return text.size > prefix.size && slice_starts(text, prefix) ? slice_after(text, prefix.size) : text;
}

/* These return true, for "understood". */
static bool report_read(struct parser *p, enum impact impact, enum verb verb)
{
    p->report(p->context, impact, verb, plain_name(&p->database), plain_name(&p->name));
    return true;
}

static bool report_anything(struct parser *p, enum impact impact, enum verb verb)
{
    p->database.size = p->name.size = 0;
    return report_read(p, impact, verb);
}

static bool report_list(struct parser *p, enum verb verb)
{
    lexer_skip_condition(&p->lexer);
    do {
        if (!read_table(p))
            return false;
        report_read(p, IMPACT_TABLE, verb);
    } while (lexer_seek(&p->lexer, ", TO"));
    return true;
}

static bool report_database(struct parser *p, enum verb verb)
{
    lexer_skip_condition(&p->lexer);
    p->name.size = 0;
    return lexer_name(&p->lexer, &p->database) && report_read(p, IMPACT_TABLE, verb);
}

static bool report_index(struct parser *p, enum verb verb)
{
    return lexer_seek(&p->lexer, "ON") && read_table(p) && report_read(p, IMPACT_INDEXES, verb);
}

/* A query can read a view, and a view can take a watched table's name. */
static bool report_other_object(struct parser *p, const char *harmless)
{
    bool understood = lexer_at(&p->lexer, harmless);
    if (!lexer_at(&p->lexer, "VIEW ALGORITHM DEFINER SQL") || !lexer_seek(&p->lexer, "VIEW"))
        return understood;
    lexer_skip_condition(&p->lexer);
    do {
        if (read_table(p))
            report_read(p, IMPACT_INDEXES, VERB_VIEW);
    } while (accept(p, ","));
    return true;
}

static bool is_index_clause(struct lexer *lexer)
{
    if (lexer_accept(lexer, "ADD"))
        return lexer_at(lexer, "INDEX KEY FULLTEXT SPATIAL");
    if (lexer_accept(lexer, "DROP RENAME ALTER"))
        return lexer_at(lexer, "INDEX KEY");
    if (lexer_accept(lexer, "ENABLE DISABLE"))
        return lexer_at(lexer, "KEYS");
    return lexer_at(lexer, "ALGORITHM LOCK");
}

/* Whether every clause of an ALTER TABLE is about a plain index. */
static bool only_indexes(struct lexer lexer)
{
    do {
        if (!is_index_clause(&lexer))
            return false;
        for (; lexer.token.kind != TOKEN_END && !lexer_at(&lexer, ","); lexer_skip_term(&lexer))
            if (lexer_at(&lexer, "PARTITION PARTITIONING"))
                return false;
    } while (lexer_accept(&lexer, ","));
    return true;
}

static bool may_remove_rows(struct lexer lexer)
{
    return lexer_seek(&lexer, "PARTITION TABLESPACE RENAME");
}

static bool classify_alter(struct parser *p)
{
    accept(p, "ONLINE");
    bool ignores = accept(p, "IGNORE");
    if (!accept(p, "TABLE"))
        return report_other_object(p, HARMLESS_OBJECTS " DATABASE SCHEMA");
    lexer_skip_condition(&p->lexer);
    if (!read_table(p))
        return false;
    report_read(p, only_indexes(p->lexer) ? IMPACT_INDEXES : IMPACT_TABLE,
                may_remove_rows(p->lexer) || ignores ? VERB_ALTER_ROWS : VERB_ALTER);
    while (lexer_seek(&p->lexer, "RENAME TABLE")) { /* a new name, or the table that a partition is exchanged with */
        accept(p, "TO AS =");
        if (!lexer_at(&p->lexer, "COLUMN INDEX KEY") && read_table(p))
            report_read(p, IMPACT_TABLE, VERB_ALTER_ROWS);
    }
    return true;
}

static bool classify_create(struct parser *p)
{
    bool replaces = accept(p, "OR") && accept(p, "REPLACE");
    bool temporary = accept(p, "TEMPORARY");
    skip_all(p, "UNIQUE FULLTEXT SPATIAL VECTOR");
    if (accept(p, "INDEX"))
        return report_index(p, VERB_CREATE_INDEX);
    if (accept(p, "DATABASE SCHEMA"))
        return !replaces || report_database(p, VERB_REPLACE_DATABASE);
    if (!accept(p, "TABLE"))
        return report_other_object(p, HARMLESS_OBJECTS);
    bool keeps_existing = lexer_skip_condition(&p->lexer);
    if (!read_table(p))
        return false;
    if (!temporary)
        report_read(p, keeps_existing ? IMPACT_INDEXES : IMPACT_TABLE, VERB_CREATE);
    /* Row format never logs the SELECT. Here it may have called a function that writes. */
    return !lexer_seek(&p->lexer, "SELECT") || report_anything(p, IMPACT_ANY, VERB_CREATE_SELECT);
}

static bool classify_drop(struct parser *p)
{
    if (accept(p, "TABLE TABLES"))
        return report_list(p, VERB_DROP);
    if (accept(p, "DATABASE SCHEMA"))
        return report_database(p, VERB_DROP_DATABASE);
    if (accept(p, "INDEX"))
        return report_index(p, VERB_DROP_INDEX);
    return report_other_object(p, HARMLESS_OBJECTS " TEMPORARY SPATIAL");
}

/* `then` lists what may follow the table if it is the only one written; NULL for anything. */
static bool classify_write(struct parser *p, enum verb verb, const char *then)
{
    skip_all(p, "LOW_PRIORITY HIGH_PRIORITY DELAYED QUICK IGNORE INTO FROM");
    bool single = read_table(p) && (!then || p->lexer.token.kind == TOKEN_END || lexer_at(&p->lexer, then));
    return single ? report_read(p, IMPACT_WRITE, verb) : report_anything(p, IMPACT_ANY, verb);
}

/* DELETE HISTORY FROM t removes only past versions of rows. In MySQL, it would delete from a table "history". */
static bool deletes_history(struct lexer lexer)
{
    if (!lexer_accept(&lexer, "HISTORY") || !lexer_accept(&lexer, "FROM"))
        return false;
    do {
        if (lexer_at(&lexer, "HISTORY `history`"))
            return false;
        lexer_advance(&lexer);
    } while (lexer_accept(&lexer, "."));
    return lexer.token.kind == TOKEN_END || lexer_at(&lexer, "BEFORE");
}

static bool classify_maintenance(struct parser *p, bool repairs)
{
    accept(p, "NO_WRITE_TO_BINLOG LOCAL");
    if (accept(p, "TABLE TABLES"))
        return !repairs || report_list(p, VERB_REPAIR);
    return repairs && lexer_at(&p->lexer, "VIEW"); /* MariaDB's ANALYZE UPDATE runs the update */
}

static bool classify(struct parser *p)
{
    if (accept(p, "SET")) {
        if (!accept(p, "STATEMENT"))
            return lexer_at(&p->lexer, "PASSWORD DEFAULT");
        lexer_seek(&p->lexer, "FOR");
    }
    if (accept(p, "ALTER"))
        return classify_alter(p);
    if (accept(p, "CREATE"))
        return classify_create(p);
    if (accept(p, "DROP"))
        return classify_drop(p);
    if (accept(p, "RENAME"))
        return accept(p, "TABLE TABLES") ? report_list(p, VERB_RENAME) : lexer_at(&p->lexer, "USER");
    if (accept(p, "TRUNCATE")) {
        accept(p, "TABLE");
        return read_table(p) && report_read(p, IMPACT_TABLE, VERB_TRUNCATE);
    }
    if (accept(p, "INSERT REPLACE"))
        return classify_write(p, VERB_INSERT, NULL);
    if (accept(p, "UPDATE"))
        return classify_write(p, VERB_UPDATE, "SET");
    if (accept(p, "DELETE"))
        return deletes_history(p->lexer) || classify_write(p, VERB_DELETE, "WHERE ORDER LIMIT");
    if (accept(p, "SELECT DO CALL WITH LOAD"))
        return report_anything(p, IMPACT_ANY, VERB_OTHER);
    if (accept(p, "ANALYZE OPTIMIZE"))
        return classify_maintenance(p, false);
    if (accept(p, "REPAIR"))
        return classify_maintenance(p, true);
    return p->lexer.token.kind == TOKEN_END || lexer_at(&p->lexer, "GRANT REVOKE FLUSH INSTALL UNINSTALL RELEASE");
}

struct lexer statement_start_lexer(const struct statement *statement)
{
    struct lexer lexer = {.rest = statement->sql,
                          .backslash_escapes = statement->backslash_escapes,
                          .ansi_quotes = statement->ansi_quotes,
                          .has_blank_nbsp = statement->has_blank_nbsp};
    lexer_advance(&lexer);
    return lexer;
}

void statement_classify(const struct statement *statement, impact_fn *report, void *context)
{
    struct parser p = {statement_start_lexer(statement), statement, {0}, {0}, report, context};
    if (!classify(&p))
        report_anything(&p, IMPACT_UNKNOWN, VERB_OTHER);
    buf_free(&p.database);
    buf_free(&p.name);
}

bool statement_redefines(const struct statement *statement, const char *column)
{
    struct lexer lexer = statement_start_lexer(statement);
    struct buf name = {0};
    bool redefines = false;
    while (!redefines && lexer_seek(&lexer, "MODIFY CHANGE DROP")) {
        lexer_accept(&lexer, "COLUMN");
        lexer_skip_condition(&lexer);
        redefines = lexer_name(&lexer, &name) && slice_is_nocase(buf_slice(&name), column);
    }
    buf_free(&name);
    return redefines;
}
