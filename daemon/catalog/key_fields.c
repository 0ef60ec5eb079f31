/* Finds the type of each field of a key, which decides how it is spelled, matched and passed to the query. */
#include "catalog/binder.h"

#include "base/alloc.h"
#include "rules/derive/types.h"
#include "source/prepared.h"

/* The first column that gives a field lends it its type. */
static bool add_field(struct binder *b, const char *name, const struct column *source, const struct table *from)
{
    int index = table_find_column(b->fields, name);
    struct column *field =
        index < 0 ? table_add_column(b->fields, name, source->type, source->charset) : &b->fields->columns[index];
    if (index < 0) {
        field->kind = source->kind;
        field->collation = source->collation ? xstrdup(source->collation) : NULL;
    }
    if (source->charset && source->charset != field->charset)
        field->charset = NULL; /* utf8mb4, which holds the text of both */
    field->is_unsigned = field->is_unsigned && (source->is_unsigned || source->kind != COLUMN_INTEGER);
    return (index < 0 || type_spells_alike(source, field)) ||
           MISCONFIGURED(b->error,
                         "{%s} is %s in one place and %s in %s, which could give two keys for one value: use a lookup "
                         "with a CAST",
                         name, field->type, source->type, from->name);
}

/* `*optional` has the fields that the SELECT may leave out, and is left with those that it does. */
static bool add_selected_fields(struct binder *b, const char *query, const char *description, uint64_t *optional)
{
    const struct template *key = &b->rule->key;
    struct table *result = prepared_describe(b->sql, binder_database(b), query, description, b->error);
    uint64_t untied = plans_untied_fields(b->watches, b->watch_count);
    bool added = result || WRAP(b->error, "%s", description);
    for (size_t i = 0; added && i < key->field_count; i++) {
        const char *name = key->fields[i].column;
        int column = table_find_column(result, name);
        *optional &= ~((uint64_t)(column >= 0) << i);
        if (column < 0)
            added =
                *optional >> i & 1 ||
                MISCONFIGURED(b->error, "%s must give each field of the key: select a column AS %s", description, name);
        else
            added = untied >> i & 1 || add_field(b, name, &result->columns[column], result);
    }
    table_release(result);
    return added;
}

/*
 * No row spells a field that is free for every watch, so it needs no collation of its own. If the query compares it
 * with a DATETIME, it is text all the same, since an application is as likely to write a date there.
 */
static void add_untied_field(struct binder *b, const char *name, const struct derived_field *field)
{
    const char *type = field && field->is_count ? "bigint unsigned" : field && field->type ? field->type : "text";
    struct table *probe = table_new("", "");
    enum column_kind class = type_class(table_add_column(probe, name, type, NULL));
    table_add_column(b->fields, name, class == COLUMN_TEXT || class == COLUMN_DATETIME ? "text" : type, NULL);
    table_release(probe);
}

/* For a field that no watch takes from a column. The columns of a derived lookup's result need not have a type. */
static void add_derived_field(struct binder *b, const char *name, bool is_untied)
{
    const struct derived_field *field = binder_derived_field(b, name);
    if (is_untied) {
        add_untied_field(b, name, field);
        return;
    }
    if (field && field->column) {
        add_field(b, name, field->column, b->fields);
        return;
    }
    const char *type = field && field->type ? field->type : "text";
    struct column *column = table_add_column(b->fields, name, type, NULL);
    column->collation = column->kind == COLUMN_TEXT ? xstrdup("utf8mb4_general_ci") : NULL;
}

static bool add_columns(struct binder *b, const struct plan *watch)
{
    bool added = true;
    for (size_t i = 0; added && !watch->lookup && i < watch->watch->field_count; i++)
        added = watch->watch->fields[i].origin == FIELD_FREE || watch->watch->fields[i].part ||
                add_field(b, b->rule->key.fields[i].column, &watch->table->columns[watch->key_fields[i]], watch->table);
    return added;
}

static bool add_written_lookup(struct binder *b, const struct plan *watch)
{
    struct buf description = {0};
    buf_printf(&description, "the lookup for %s", watch->table->name);
    bool added = !watch->lookup || !watch->watch->written ||
                 add_selected_fields(b, watch->lookup->sql, buf_text(&description), &(uint64_t){0});
    buf_free(&description);
    return added;
}

/* Tuples have the fields in the order of their first use in the key. */
static void sort_fields(struct binder *b)
{
    const struct template *key = &b->rule->key;
    struct column *columns = b->fields->columns;
    for (size_t i = 0, placed = 0; i < key->field_count; i++) {
        size_t at = (size_t)table_find_column(b->fields, key->fields[i].column);
        if (at < placed)
            continue;
        struct column other = columns[placed];
        columns[placed++] = columns[at];
        columns[at] = other;
    }
}

/* Tables come first, as they tell more of a type than a result does. */
static bool find_fields(struct binder *b)
{
    const struct template *key = &b->rule->key;
    bool found = true;
    for (size_t i = 0; found && i < b->watch_count; i++)
        found = add_columns(b, b->watches[i]);
    for (size_t i = 0; found && i < b->watch_count; i++)
        found = add_written_lookup(b, b->watches[i]);
    for (size_t i = 0; i < key->field_count; i++)
        if (table_find_column(b->fields, key->fields[i].column) < 0)
            add_derived_field(b, key->fields[i].column, plans_untied_fields(b->watches, b->watch_count) >> i & 1);
    sort_fields(b);
    b->crossed_fields = rule_listed_fields(b->rule);
    return found && (!b->rule->keys.sql || add_selected_fields(b, b->rule->keys.sql, "keys", &b->crossed_fields) ||
                     error_blame_option(b->error, "keys"));
}

/* The fields as the config's watches alone would give them; NULL if those do not fit their tables. */
static struct table *find_written_fields(const struct binder *b)
{
    struct binder written = {b->catalog, b->rule, b->sql, &(struct error){0}, .fields = table_new("", "the key")};
    bool found = true;
    for (size_t i = 0; found && i < b->rule->config->watch_count; i++) {
        const struct table_name *name = &b->rule->config->watches[i].table;
        struct table *table = catalog_find(b->catalog, slice_of(name->database), slice_of(name->name))->table;
        found =
            plan_bind(APPEND(written.watches, written.watch_count), b->rule, b->rule->watches[i], table, written.error);
    }
    if (!found || !find_fields(&written)) {
        table_release(written.fields);
        written.fields = NULL;
    }
    while (written.watch_count > 0)
        plan_release(written.watches[--written.watch_count]);
    free(written.watches);
    return written.fields;
}

/*
 * A field's type decides which keys are the rule's, such as whether "user:-1" is. The watches in the config decide the
 * types even where derived ones replace them, so that a change in what can be derived sweeps no keys.
 */
static void prefer_written_types(struct binder *b)
{
    const struct template *key = &b->rule->key;
    struct table *written = b->derivation && b->rule->config->watch_count > 0 ? find_written_fields(b) : NULL;
    uint64_t untied = plans_untied_fields(b->watches, b->watch_count);
    for (size_t i = 0; written && i < written->column_count; i++) {
        struct column own = b->fields->columns[i], *other = &written->columns[i];
        bool fits = untied >> template_find_field(key, own.name) & 1 || type_spells_alike(other, &own);
        if (fits && !(own.kind == COLUMN_TEXT && other->kind == COLUMN_TEXT)) {
            b->fields->columns[i] = *other;
            *other = own;
        }
    }
    table_release(written);
}

/*
 * A binary collation can still use the column's index. MySQL has one that counts trailing spaces only for utf8mb4. An
 * application, which runs a delete rule's query, has the column's own collation, and most of those ignore them.
 */
static void compare_exactly(struct binder *b, struct column *field)
{
    const char *charset = field->charset ? charset_name(field->charset) : "utf8mb4";
    bool has_0900 = b->sql->version >= 80017 && strcmp(charset, "utf8mb4") == 0;
    struct buf collation = {0};
    buf_printf(&collation, "%s%s_bin", charset, b->sql->mariadb ? "_nopad" : has_0900 ? "_0900" : "");
    b->pads_text = b->pads_text || !(b->sql->mariadb || has_0900) || !rule_stores(b->rule);
    free(field->collation);
    field->collation = collation.data;
}

bool key_fields_find(struct binder *b)
{
    const struct template *key = &b->rule->key;
    if (!find_fields(b))
        return false;
    prefer_written_types(b);
    for (size_t i = 0; i < b->fields->column_count; i++) {
        struct column *field = &b->fields->columns[i];
        if (field->collation && !field_folds_case(&key->fields[template_find_field(key, field->name)]))
            compare_exactly(b, field);
    }
    return true;
}
