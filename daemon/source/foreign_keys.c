#include "source/foreign_keys.h"

#include "base/alloc.h"
#include "sql/lexer.h"

struct names {
    char **at;
    size_t count;
};

static struct names read_names(struct lexer *lexer)
{
    struct names names = {0};
    struct buf name = {0};
    while (lexer_accept(lexer, "( ,") && lexer_name(lexer, &name))
        *APPEND(names.at, names.count) = xstrdup(buf_text(&name));
    lexer_accept(lexer, ")");
    buf_free(&name);
    return names;
}

static void read_actions(struct lexer *lexer, struct foreign_key *key)
{
    while (lexer_accept(lexer, "ON")) {
        enum cascade *action = lexer_at(lexer, "DELETE") ? &key->on_delete : &key->on_update;
        lexer_advance(lexer);
        *action = lexer_at(lexer, "CASCADE") ? CASCADE_FOLLOW
                  : lexer_at(lexer, "SET")   ? CASCADE_SET_NULL
                                             : CASCADE_NONE;
        lexer_accept(lexer, "SET NO");
        lexer_advance(lexer);
    }
}

/* (`a`, `b`) REFERENCES `db`.`parent` (`x`, `y`) ON DELETE CASCADE */
static void read_key(struct lexer *lexer, struct table *table)
{
    struct foreign_key key = {0};
    struct buf database = {0}, name = {0};
    struct names columns = read_names(lexer);
    lexer_accept(lexer, "REFERENCES");
    lexer_table(lexer, slice_of(table->database), &database, &name);
    struct names parents = read_names(lexer);
    read_actions(lexer, &key);
    for (size_t i = 0; i < columns.count; i++) {
        int column = table_find_column(table, columns.at[i]);
        if (column >= 0)
            column_list_add(&key.columns, (unsigned)column);
    }
    if ((key.on_delete || key.on_update) && key.columns.count == parents.count) {
        key.parent_database = xstrdup(buf_text(&database));
        key.parent_name = xstrdup(buf_text(&name));
        key.parent_columns = parents.at;
        *APPEND(table->foreign_keys, table->foreign_key_count) = key;
    } else {
        free_strings(parents.at, parents.count);
        free(key.columns.at);
    }
    free_strings(columns.at, columns.count);
    buf_free(&database);
    buf_free(&name);
}

void foreign_keys_parse(struct table *table, struct slice create_statement)
{
    for (struct lexer lexer = lexer_start(create_statement, true); lexer.token.kind != TOKEN_END;) {
        if (!lexer_accept(&lexer, "FOREIGN"))
            lexer_advance(&lexer);
        else if (lexer_accept(&lexer, "KEY"))
            read_key(&lexer, table);
    }
}
