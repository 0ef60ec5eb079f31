#include "catalog/written_watches.h"

#include "base/alloc.h"

static bool gives_keys(const struct watch *written, const struct table *table)
{
    for (size_t i = 0; i < written->field_count; i++)
        if (written->fields[i].column && (!table || table_find_column(table, written->fields[i].column) < 0))
            return false;
    return true;
}

/* Whether the watch needs this column of the changed row to find its keys. */
static bool starts_from(const struct watch *watch, const char *column)
{
    for (size_t i = 0; i < watch->lookup.parameter_count; i++)
        if (strcasecmp(watch->lookup.parameters[i].name, column) == 0)
            return true;
    for (size_t i = 0; i < watch->field_count; i++)
        if (watch->fields[i].column && strcasecmp(watch->fields[i].column, column) == 0)
            return true;
    return false;
}

static bool has_columns_of(const struct watch *written, const struct watch *derived)
{
    for (size_t i = 0; i < derived->basis->column_count; i++) {
        const char *column = derived->basis->columns[i].name;
        if (starts_from(derived, column) && !starts_from(written, column))
            return false;
    }
    return true;
}

static bool only_undo_decoding(const struct binder *b, const struct table *table, const struct written_watches *written)
{
    const struct derivation *plain = b->derivation ? b->derivation->without_decoding : NULL;
    bool is_matched = plain != NULL;
    for (size_t i = 0; is_matched && i < plain->watch_count; i++) {
        if (plain->watches[i].table != table)
            continue;
        struct watch *derived = watch_new_derived(plain, &plain->watches[i], &b->rule->key, 0, &(struct error){0});
        is_matched = false;
        for (size_t j = 0; derived && !derived->free_fields && j < written->count; j++)
            is_matched = is_matched || has_columns_of(written->at[j], derived);
        watch_release(derived);
    }
    return is_matched;
}

struct written_watches written_watches_find(const struct binder *b, const struct watched *watched)
{
    const struct rule *rule = b->rule;
    struct written_watches written = {0};
    for (size_t i = 0; i < rule->config->watch_count; i++) {
        const struct table_name *name = &rule->config->watches[i].table;
        if (catalog_watch(b->catalog, name->database, name->name) != watched)
            continue;
        written.give_keys = (written.give_keys || written.count == 0) && gives_keys(rule->watches[i], watched->table);
        *APPEND(written.at, written.count) = rule->watches[i];
    }
    written.only_undo_decoding = only_undo_decoding(b, watched->table, &written);
    return written;
}
