/*
 * Chooses the watches of a rule that has a query. The server says which tables the query reads. Each of them gets the
 * watches that are derived from the query. Those in the config are trusted only where that fails, where it leaves a
 * field free that the caches cannot enumerate, or to undo a function such as UNHEX(); otherwise they lend just their
 * filters.
 */
#include "catalog/binder.h"

#include <mysqld_error.h>

#include "base/alloc.h"
#include "catalog/written_watches.h"
#include "source/prepared.h"

struct chooser {
    struct binder *b;
    struct watched *lacking;           /* a table whose definition is needed, and not at hand */
    const struct watched *hidden_view; /* one that the user may not look into */
    struct error confusion;            /* why there is no derivation */
    struct relation_definition *views;
    size_t view_count;
    struct table_watch *chosen; /* each with a reference to its watch */
    size_t chosen_count;
    bool is_refused; /* some table has no usable watch, as the binder's error says */
};

static struct watched *watch_table(const struct chooser *c, const struct table_name *table)
{
    return catalog_watch(c->b->catalog, table->database, table->name);
}

static bool need_table(struct chooser *c, struct watched *watched)
{
    if (watched->stale || !watched->table)
        c->lacking = watched;
    return !c->lacking;
}

/* The server cannot list the columns of a view whose table is gone. The derivation then comes upon that table. */
static bool describe_view(struct chooser *c, struct watched *view, struct relation_definition *definition,
                          struct error *error)
{
    struct buf select = {0};
    column_list_add(&view->readers, c->b->rule->index);
    sql_format(&select, "SELECT * FROM %I.%I", view->database, view->name);
    struct table *columns = prepared_describe(c->b->sql, view->database, buf_text(&select), view->name, error);
    buf_free(&select);
    if (!columns && error->kind == ERROR_TRANSIENT)
        return false;
    *definition = *APPEND(c->views, c->view_count) =
        (struct relation_definition){columns, query_tables_read_view(c->b->sql, view->database, view->name, error)};
    return definition->view_query;
}

static bool describe(void *context, const char *database, const char *name, struct relation_definition *definition,
                     struct error *error)
{
    struct chooser *c = context;
    struct watched *watched = catalog_watch(c->b->catalog, database, name);
    if (!watched->stale && watched->why_not == NO_TABLE_VIEW)
        return describe_view(c, watched, definition, error);
    *definition = (struct relation_definition){.table = watched->table};
    return need_table(c, watched) || MISCONFIGURED(error, "%s.%s has not been read", database, name);
}

static bool derive(struct chooser *c)
{
    const struct rule *rule = c->b->rule;
    for (size_t i = 0; i < rule->config->watch_count; i++)
        if (!need_table(c, watch_table(c, &rule->config->watches[i].table)))
            return true;
    const struct derivation_request request = {
        rule->config->query, rule_database(rule), &rule->key, !rule_stores(rule), describe, c};
    c->b->derivation = derivation_new(&request, &c->confusion);
    if (c->b->derivation || c->confusion.kind != ERROR_TRANSIENT)
        return true;
    *c->b->error = c->confusion;
    return false;
}

/*
 * With no default database, the server's error for a bare table name would name a database that the user never meant.
 * The derivation's error is given instead.
 */
static bool ask_server(struct chooser *c)
{
    struct binder *b = c->b;
    struct table *result = prepared_describe(b->sql, binder_database(b), b->rule->query.sql, "", b->error);
    table_release(result);
    if (!result && !rule_database(b->rule) && !b->derivation && b->error->kind != ERROR_TRANSIENT &&
        b->error->code != ER_PARSE_ERROR)
        *b->error = c->confusion;
    return result && query_tables_find(&b->tables, b->sql, binder_database(b), b->rule->query.sql, b->error);
}

/* Keys that differ only in another field would all hold the same value, which is likely a mistake. */
static bool check_parameters(const struct binder *b)
{
    const struct query *query = &b->rule->query;
    for (size_t i = 0; rule_stores(b->rule) && i < b->rule->key.field_count; i++) {
        const char *name = b->rule->key.fields[i].column;
        size_t at = 0;
        while (at < query->parameter_count && strcasecmp(query->parameters[at].name, name) != 0)
            at++;
        if (at == query->parameter_count)
            return MISCONFIGURED(b->error, "it does not take :%s: use that, or remove {%s} from the key", name, name);
    }
    return true;
}

static bool has_table(const struct derivation *derivation, const struct table *table)
{
    for (size_t i = 0; i < derivation->table_count; i++)
        if (derivation->tables[i] == table)
            return true;
    return false;
}

/* A derivation that has missed a table has misread the query, so none of it is used. */
static bool check_reads(struct chooser *c)
{
    struct binder *b = c->b;
    for (const struct query_table *read = b->tables.at; read < b->tables.at + b->tables.count; read++) {
        struct watched *watched = watch_table(c, &read->table);
        if (read->is_view) {
            column_list_add(&watched->readers, b->rule->index);
        } else if (!watched->stale && watched->why_not == NO_TABLE_VIEW) { /* a view of the server's own state */
            return MISCONFIGURED(b->error, "it reads %s.%s, which changes with nothing in the binlog: leave it out",
                                 read->table.database, read->table.name);
        } else if (need_table(c, watched) && b->derivation && !has_table(b->derivation, watched->table)) {
            error_set(&c->confusion, ERROR_CONFIG, "stoker cannot tell how it uses %s.%s", watched->database,
                      watched->name);
            derivation_free(b->derivation);
            b->derivation = NULL;
        }
    }
    return true;
}

static void choose(struct chooser *c, struct watched *watched, struct watch *watch)
{
    *APPEND(c->chosen, c->chosen_count) = (struct table_watch){watched, watch};
}

/* If the server rejects a lookup, its fields become free. Returns NULL only if the server cannot be asked. */
static struct watch *make_watch(const struct binder *b, const struct derived_watch *derived)
{
    const struct template *key = &b->rule->key;
    struct error error;
    struct watch *watch = watch_new_derived(b->derivation, derived, key, 0, &error);
    if (watch && !watch->lookup.sql)
        return watch;
    struct table *result = watch ? prepared_describe(b->sql, binder_database(b), watch->lookup.sql, "", &error) : NULL;
    table_release(result);
    if (result)
        return watch;
    uint64_t freed = watch ? watch_looked_up_fields(watch) : UINT64_MAX;
    watch_release(watch);
    if (error.kind != ERROR_TRANSIENT)
        return watch_new_derived(b->derivation, derived, key, freed, &error);
    *b->error = error;
    return NULL;
}

/* The first free field of the watch whose keys the rule's caches cannot enumerate; or -1. */
static int find_unlisted_field(const struct rule *rule, const struct watch *watch)
{
    for (size_t i = 0; i < watch->field_count; i++)
        if (watch->fields[i].origin == FIELD_FREE && !rule_can_enumerate(rule, i))
            return (int)i;
    return -1;
}

static void refuse(struct chooser *c, struct watched *watched, int field)
{
    const struct binder *b = c->b;
    const char *name = b->rule->key.fields[field].column;
    const struct derived_field *derived = binder_derived_field(b, name);
    choose(c, watched, NULL);
    if (c->is_refused)
        return;
    c->is_refused = true;
    if (!b->derivation)
        error_set(b->error, ERROR_CONFIG,
                  "it reads %s.%s, which no watch covers, and none can be derived (%s): add a watch with a bind or a "
                  "lookup for each table",
                  watched->database, watched->name, c->confusion.text);
    else if (derived && derived->is_collated)
        error_set(
            b->error, ERROR_CONFIG,
            "it compares :%s without regard to case, so a row of %s.%s is in the keys of several spellings: write "
            "{%s|lower} in the key, or add a watch on that table if the application uses only the row's spelling",
            name, watched->database, watched->name, name);
    else
        error_set(
            b->error, ERROR_CONFIG,
            "no equality ties {%s} to %s.%s%s, so a change there concerns the keys with any value of it, and only "
            "the embedded store can find those: list the values, as in values = { %s = \"1..50\"; }, or add a "
            "watch on that table with a bind or a lookup",
            name, watched->database, watched->name,
            b->derivation->lacks_time_zone ? " whatever the application's time zone" : "", name);
}

static bool stores_uncached_keys(const struct rule_config *config)
{
    return config->action == EFFECT_SET && (!config->read_through || config->prefill);
}

/*
 * Chooses a derived watch, or else the written ones. It takes over the reference. A watch with free fields finds only
 * the keys that are cached, so where a change is to store new keys, the written watches stay beside it.
 */
static void offer(struct chooser *c, struct watched *watched, struct watch *watch, struct written_watches *written)
{
    const struct rule *rule = c->b->rule;
    int field = find_unlisted_field(rule, watch);
    bool are_narrower = watch->free_fields && written->give_keys;
    if (field < 0 && !(are_narrower && written->only_undo_decoding)) {
        written->are_chosen |= are_narrower && stores_uncached_keys(rule->config);
        watch_adopt_filters(watch, written->at, written->count, rule->config->ignore);
        choose(c, watched, watch);
        return;
    }
    watch_release(watch);
    written->are_chosen = true;
    if (written->count == 0)
        refuse(c, watched, field);
}

static bool choose_for_table(struct chooser *c, struct watched *watched)
{
    const struct binder *b = c->b;
    struct written_watches written = written_watches_find(b, watched);
    size_t derived = 0;
    bool answered = true;
    for (size_t i = 0; answered && b->derivation && i < b->derivation->watch_count; i++) {
        if (b->derivation->watches[i].table != watched->table)
            continue;
        struct watch *watch = make_watch(b, &b->derivation->watches[i]);
        if ((answered = watch != NULL))
            offer(c, watched, watch, &written);
        derived++;
    }
    if (!b->derivation && written.count == 0)
        offer(c, watched, watch_new_wide(&b->rule->key), &written);
    for (size_t i = 0; (written.are_chosen || derived == 0) && i < written.count; i++)
        choose(c, watched, watch_retain(written.at[i]));
    free(written.at);
    return answered;
}

static bool is_chosen(const struct chooser *c, const struct watched *watched)
{
    for (size_t i = 0; i < c->chosen_count; i++)
        if (c->chosen[i].watched == watched)
            return true;
    return false;
}

static bool choose_once(struct chooser *c, const struct table_name *table)
{
    struct watched *watched = watch_table(c, table);
    return is_chosen(c, watched) || choose_for_table(c, watched);
}

static bool choose_all(struct chooser *c)
{
    const struct binder *b = c->b;
    bool answered = true;
    for (size_t i = 0; answered && i < b->rule->config->watch_count; i++)
        answered = choose_once(c, &b->rule->config->watches[i].table);
    for (size_t i = 0; answered && b->derivation && i < b->derivation->table_count; i++)
        answered =
            choose_once(c, &(struct table_name){b->derivation->tables[i]->database, b->derivation->tables[i]->name});
    for (size_t i = 0; answered && !b->derivation && i < b->tables.count; i++)
        answered = b->tables.at[i].is_view || choose_once(c, &b->tables.at[i].table);
    return answered &&
           (c->chosen_count > 0 || MISCONFIGURED(b->error, "it reads no table, so no change can concern it"));
}

static void forget_choice(struct chooser *c)
{
    while (c->chosen_count > 0)
        watch_release(c->chosen[--c->chosen_count].watch);
}

/* While the query cannot be bound, the rule goes on with the watches that it had. A table may have become a view. */
static void choose_former(struct chooser *c)
{
    const struct binder *b = c->b;
    forget_choice(c);
    for (size_t i = 0; i < b->catalog->bound[b->rule->index].bindings.count; i++) {
        const struct binding *binding = catalog_binding(b->catalog, b->rule->index, i);
        bool is_view =
            binding->watched->why_not == NO_TABLE_VIEW && column_list_has(&binding->watched->readers, b->rule->index);
        if (!is_view && binding->watched != c->hidden_view)
            choose(c, binding->watched, watch_retain(binding->watch));
    }
    if (c->lacking && !is_chosen(c, c->lacking))
        choose(c, c->lacking, NULL);
}

/*
 * Fails if the table that could not be read is a view. The server refuses to describe a view to a user without SHOW
 * VIEW, just as it does a table without SELECT.
 */
static bool check_lacking(struct chooser *c)
{
    if (c->lacking->stale || !c->lacking->trouble || ask_server(c) || c->b->error->code != ER_VIEW_NO_EXPLAIN)
        return true;
    c->hidden_view = c->lacking;
    c->lacking = NULL;
    return false;
}

/*
 * The server accepts a broken query as soon as its column is back, which is before the stream brings that ALTER. The
 * rule stays broken until then: without a derivation its fields would lose their types, and it would cover other keys.
 */
static bool check_definitions(const struct chooser *c)
{
    const struct binder *b = c->b;
    const struct bound_rule *bound = &b->catalog->bound[b->rule->index];
    bool is_early = bound->problem && !b->derivation && c->confusion.code == DERIVATION_UNKNOWN_COLUMN;
    for (size_t i = 0; is_early && i < bound->bindings.count; i++) {
        const struct watch *watch = catalog_binding(b->catalog, b->rule->index, i)->watch;
        if (watch && watch->basis)
            return MISCONFIGURED(b->error, "%s", c->confusion.text);
    }
    return true;
}

static bool choose_anew(struct chooser *c)
{
    if (!derive(c))
        return false;
    if (c->lacking)
        return check_lacking(c);
    return ask_server(c) && check_definitions(c) && check_reads(c) &&
           (c->lacking || (check_parameters(c->b) && choose_all(c)));
}

bool query_watches_choose(struct binder *b)
{
    struct chooser c = {.b = b};
    bool valid = choose_anew(&c);
    if (!valid || c.lacking)
        choose_former(&c);
    catalog_set_watches(b->catalog, b->rule->index, c.chosen, c.chosen_count);
    struct bound_rule *bound = &b->catalog->bound[b->rule->index];
    free(bound->confusion);
    bound->confusion = b->derivation ? NULL : error_copy(&c.confusion);
    forget_choice(&c);
    free(c.chosen);
    for (size_t i = 0; i < c.view_count; i++) {
        table_release(c.views[i].table);
        free((char *)c.views[i].view_query);
    }
    free(c.views);
    return valid && !c.is_refused;
}
