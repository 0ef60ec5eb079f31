#include "rules/watch.h"

#include <xxhash.h>

#include "base/alloc.h"

static struct watch *watch_new(const struct template *key)
{
    struct watch *watch = xcalloc(1, sizeof *watch);
    *watch =
        (struct watch){1, .fields = xcalloc(key->field_count, sizeof *watch->fields), .field_count = key->field_count};
    return watch;
}

static void identify(struct watch *watch, const char *database, const char *name)
{
    struct buf text = {0};
    buf_printf(&text, "`%s`.`%s`", database, name);
    for (const struct watch_field *field = watch->fields; field < watch->fields + watch->field_count; field++)
        buf_printf(&text, " %d %d `%s`", field->origin, field->part, field->column ? field->column : "");
    buf_add_text(&text, watch->lookup_text ? watch->lookup_text : "");
    watch->id = (uint32_t)XXH3_64bits(text.data, text.size);
    buf_free(&text);
}

/* Works out what follows from the fields and the lookup. */
static struct watch *finish(struct watch *watch, const char *database, const char *name, const char *lookup,
                            struct error *error)
{
    for (size_t i = 0; i < watch->field_count; i++)
        watch->free_fields |= (uint64_t)(watch->fields[i].origin == FIELD_FREE) << i;
    watch->lookup_text = lookup ? xstrdup(lookup) : NULL;
    identify(watch, database, name);
    if (!lookup || query_parse(&watch->lookup, lookup, error))
        return watch;
    error_prefix(error, "the lookup for %s.%s", database, name);
    watch_release(watch);
    return NULL;
}

static const char *bound_column(const struct pairs *bind, const char *field)
{
    for (size_t i = 0; i < bind->count; i++)
        if (strcasecmp(bind->at[i].name, field) == 0)
            return bind->at[i].text;
    return field;
}

struct watch *watch_new_written(const struct watch_config *written, const struct template *key, struct error *error)
{
    struct watch *watch = watch_new(key);
    watch->written = written;
    for (size_t i = 0; i < key->field_count; i++)
        watch->fields[i] =
            written->lookup ? (struct watch_field){.origin = FIELD_LOOKED_UP}
                            : (struct watch_field){
                                  FIELD_COLUMN, .column = xstrdup(bound_column(&written->bind, key->fields[i].column))};
    watch->where = written->where ? xstrdup(written->where) : NULL;
    for (size_t i = 0; i < written->ignore.count; i++)
        *APPEND(watch->ignore.at, watch->ignore.count) = written->ignore.at[i];
    return finish(watch, written->table.database, written->table.name, written->lookup, error);
}

static struct watch_field derived_field(const struct derivation *derivation, const struct derived_watch *derived,
                                        const char *name)
{
    size_t i = 0;
    while (strcasecmp(derivation->fields[i].name, name) != 0)
        i++;
    const struct field_source *source = &derived->fields[i];
    if (source->origin != FIELD_COLUMN)
        return (struct watch_field){.origin = source->origin};
    return (struct watch_field){FIELD_COLUMN, xstrdup(derived->table->columns[source->column].name), source->part};
}

/*
 * A derived lookup is a conjunction, so if it only compares a column with its one parameter, the rows for a list of
 * values are those for each. That is relied on only for types that IN is certain to compare as = does.
 */
static size_t find_list_place(const struct watch *watch)
{
    if (watch->lookup.parameter_count != 1)
        return 0;
    const struct parameter *parameter = watch->lookup.parameters;
    enum column_kind kind = watch->basis->columns[table_find_column(watch->basis, parameter->name)].kind;
    const char *mark = watch->lookup.sql + parameter->at;
    bool is_compared = strncmp(mark - strlen("` = "), "` = ", strlen("` = ")) == 0 &&
                       (strcmp(mark, "?\n") == 0 || slice_starts(slice_of(mark), slice_of("? AND ")));
    bool is_plain = kind == COLUMN_INTEGER || kind == COLUMN_TEXT || kind == COLUMN_BINARY || kind == COLUMN_UUID;
    return is_compared && is_plain ? parameter->at - strlen("= ") : 0;
}

/* Other lookups are batched as a UNION, which drops a DECIMAL's leading zeros. */
static bool has_zero_filled_field(const struct derivation *derivation)
{
    for (const struct derived_field *f = derivation->fields; f < derivation->fields + derivation->field_count; f++)
        if (f->column && f->column->kind == COLUMN_DECIMAL && f->column->zerofill)
            return true;
    return false;
}

struct watch *watch_new_derived(const struct derivation *derivation, const struct derived_watch *derived,
                                const struct template *key, uint64_t freed, struct error *error)
{
    struct watch *watch = watch_new(key);
    for (size_t i = 0; i < key->field_count; i++)
        if (!(freed >> i & 1))
            watch->fields[i] = derived_field(derivation, derived, key->fields[i].column);
    watch->where = derived->where ? xstrdup(derived->where) : NULL;
    watch->basis = table_retain(derived->table);
    watch->relies_on_not_null = derivation->relies_on_not_null;
    column_list_merge(&watch->columns, &derived->columns);
    bool looks_up = watch_looked_up_fields(watch) != 0;
    for (size_t i = 0; looks_up && i < derived->search_count; i++) {
        struct lookup_search *search = APPEND(watch->searches, watch->search_count);
        search->table = table_retain(derived->searches[i].table);
        column_list_merge(&search->columns, &derived->searches[i].columns);
    }
    watch = finish(watch, derived->table->database, derived->table->name, looks_up ? derived->lookup : NULL, error);
    if (watch && looks_up) {
        watch->list_at = find_list_place(watch);
        watch->is_batched = watch->list_at || !has_zero_filled_field(derivation);
    }
    return watch;
}

struct watch *watch_new_wide(const struct template *key)
{
    return finish(watch_new(key), "", "", NULL, NULL);
}

static bool has_name(struct texts names, const char *name)
{
    for (size_t i = 0; i < names.count; i++)
        if (strcasecmp(names.at[i], name) == 0)
            return true;
    return false;
}

bool watch_ignores(const struct watch *watch, struct texts ignored, const char *column)
{
    return has_name(watch->ignore, column) || has_name(ignored, column);
}

static void adopt_ignored(struct watch *watch, struct watch *const *written, size_t count)
{
    for (size_t i = 0; count > 0 && i < written[0]->ignore.count; i++) {
        size_t agreeing = 1;
        while (agreeing < count && has_name(written[agreeing]->ignore, written[0]->ignore.at[i]))
            agreeing++;
        if (agreeing == count)
            *APPEND(watch->ignore.at, watch->ignore.count) = written[0]->ignore.at[i];
    }
}

static bool tests_ignored_column(const struct watch *watch, struct texts ignored)
{
    for (size_t i = 0; watch->where && i < watch->basis->column_count; i++) {
        const char *name = watch->basis->columns[i].name;
        if (watch_ignores(watch, ignored, name) && query_may_use(watch->where, name))
            return true;
    }
    return false;
}

/* A column of `where` cannot be ignored, so the query's own condition is dropped if it tests such a column. */
void watch_adopt_filters(struct watch *watch, struct watch *const *written, size_t count, struct texts ignored)
{
    struct buf where = {0};
    bool all_have_where = count > 0;
    adopt_ignored(watch, written, count);
    for (size_t i = 0; i < count; i++)
        all_have_where = all_have_where && written[i]->where;
    for (size_t i = 0; all_have_where && i < count; i++)
        buf_printf(&where, "%s(%s\n)%s", i ? " OR " : "(", written[i]->where, i + 1 < count ? "" : ")");
    if (watch->where && !tests_ignored_column(watch, ignored))
        buf_printf(&where, all_have_where ? " AND (%s)" : "%s", watch->where);
    free(watch->where);
    watch->where = where.data;
}

uint64_t watch_looked_up_fields(const struct watch *watch)
{
    uint64_t fields = 0;
    for (size_t i = 0; i < watch->field_count; i++)
        fields |= (uint64_t)(watch->fields[i].origin == FIELD_LOOKED_UP) << i;
    return fields;
}

struct watch *watch_retain(struct watch *watch)
{
    if (watch)
        watch->references++;
    return watch;
}

void watch_release(struct watch *watch)
{
    if (!watch || --watch->references > 0)
        return;
    for (size_t i = 0; i < watch->field_count; i++)
        free(watch->fields[i].column);
    for (size_t i = 0; i < watch->search_count; i++) {
        table_release(watch->searches[i].table);
        free(watch->searches[i].columns.at);
    }
    free(watch->searches);
    free(watch->columns.at);
    table_release(watch->basis);
    free(watch->ignore.at);
    free(watch->where);
    query_free(&watch->lookup);
    free(watch->lookup_text);
    free(watch->fields);
    free(watch);
}
