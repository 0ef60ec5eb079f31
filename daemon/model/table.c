#include "model/table.h"

#include <xxhash.h>

#include "base/alloc.h"
#include "base/buf.h"
#include "base/nearest.h"
#include "model/column_type.h"

struct table *table_new(const char *database, const char *name)
{
    struct table *table = xcalloc(1, sizeof *table);
    table->references = 1;
    table->database = xstrdup(database);
    table->name = xstrdup(name);
    table->row_end = -1;
    return table;
}

struct table *table_retain(struct table *table)
{
    table->references++;
    return table;
}

static void free_column(struct column *column)
{
    free_strings(column->labels, column->label_count);
    free(column->name);
    free(column->type);
    free(column->collation);
    free(column->expression);
    free(column->inputs.at);
}

static void free_foreign_key(struct foreign_key *key)
{
    free_strings(key->parent_columns, key->columns.count);
    free(key->columns.at);
    free(key->parent_database);
    free(key->parent_name);
}

void table_release(struct table *table)
{
    if (!table || --table->references > 0)
        return;
    for (size_t i = 0; i < table->column_count; i++)
        free_column(&table->columns[i]);
    for (size_t i = 0; i < table->unique_count; i++)
        free(table->uniques[i].at);
    for (size_t i = 0; i < table->foreign_key_count; i++)
        free_foreign_key(&table->foreign_keys[i]);
    free(table->columns);
    free(table->uniques);
    free(table->foreign_keys);
    free(table->database);
    free(table->name);
    free(table);
}

struct column *table_add_column(struct table *table, const char *name, const char *type, const struct charset *charset)
{
    struct column *column = APPEND(table->columns, table->column_count);
    column->name = xstrdup(name);
    column->type = xstrdup(type);
    column->charset = charset;
    column_type_parse(column);
    return column;
}

int table_find_column(const struct table *table, const char *name)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (strcasecmp(table->columns[i].name, name) == 0)
            return (int)i;
    return -1;
}

bool table_need_column(const struct table *table, const char *name, unsigned *index, struct error *error)
{
    int found = table_find_column(table, name);
    *index = (unsigned)found;
    if (found >= 0)
        return true;
    struct nearest nearest = {.wanted = name};
    for (size_t i = 0; i < table->column_count; i++)
        nearest_offer(&nearest, table->columns[i].name);
    const char *dot = table->database[0] ? "." : "";
    if (nearest.best)
        return MISCONFIGURED(error, "%s%s%s has no column %s: did you mean %s?", table->database, dot, table->name,
                             name, nearest.best);
    return MISCONFIGURED(error, "%s%s%s has no column %s: correct the config, or add the column", table->database, dot,
                         table->name, name);
}

uint64_t table_fingerprint(const struct table *table)
{
    struct buf text = {0};
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        buf_printf(&text, "%s\n%s\n%s\n%d\n", column->name, column->type, column->collation ? column->collation : "",
                   column->generated);
    }
    for (size_t i = 0; i < table->foreign_key_count; i++) {
        const struct foreign_key *key = &table->foreign_keys[i];
        buf_printf(&text, "%s.%s %d %d", key->parent_database, key->parent_name, key->on_delete, key->on_update);
        for (size_t j = 0; j < key->columns.count; j++)
            buf_printf(&text, " %u %s", key->columns.at[j], key->parent_columns[j]);
    }
    for (size_t i = 0; !table->has_primary_key && i < table->unique_count; i++) /* a prefill may be reading by one */
        buf_add(&text, table->uniques[i].at, table->uniques[i].count * sizeof(unsigned));
    uint64_t hash = XXH3_64bits(text.data, text.size);
    buf_free(&text);
    return hash | 1;
}

bool column_list_has(const struct column_list *list, unsigned column)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->at[i] == column)
            return true;
    return false;
}

bool column_list_has_all(const struct column_list *list, const struct column_list *columns)
{
    for (size_t i = 0; i < columns->count; i++)
        if (!column_list_has(list, columns->at[i]))
            return false;
    return true;
}

void column_list_add(struct column_list *list, unsigned column)
{
    if (!column_list_has(list, column))
        *APPEND(list->at, list->count) = column;
}

void column_list_merge(struct column_list *list, const struct column_list *more)
{
    for (size_t i = 0; i < more->count; i++)
        column_list_add(list, more->at[i]);
}
