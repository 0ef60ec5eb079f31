/*
 * How watches are derived, and why they miss no key.
 *
 * A *place* is one spot where the query reads a table; each use of a view or of WITH has places of its own. The work
 * has four steps.
 *
 * 1. The reader (reader.h) gives each place a *context*: a formula over that place's row, the key's fields, and rows
 *    of other places. A row that cannot meet its context, with any choice of those other rows, can be removed without
 *    changing the key's result. For an inner join the context is all of ON and WHERE. Outer joins, negations, groups,
 *    windows and LIMIT each drop a part of it.
 * 2. The context is split into *cases* at each OR (formula.h). A case is a graph of equalities (equalities.h).
 * 3. The places of a case are put in an order, and each reaches the fields only through earlier ones (paths.h). A field
 *    that it does not reach is free.
 * 4. The place gets a watch from those paths (lookup.h), and so does each place that they rely on (drafts.h).
 *
 * Call a row *relevant* to a key if it meets the conditions of its watch, together with relevant rows of the earlier
 * places. A context has no negation, so removing irrelevant rows makes no other row relevant. All of them can thus be
 * removed at once, and the result depends on the relevant rows alone.
 *
 * Now suppose that no change invalidates the key after its last read. A watch that relies on no place takes its
 * fields from the changed row, so none of its relevant rows has come, gone or changed. A later watch runs its lookup
 * some time after the commit, but through relevant rows of earlier places, which by induction are the same at all
 * times. It too would have found the key, so its relevant rows are unchanged, and so is the result.
 *
 * That is why the order matters. If A gave x and looked up y in B, while B gave y and looked up x in A, then deleting
 * both rows together would find no key. So one of them leaves a field free.
 *
 * Everything else errs on the wide side: a condition that is not understood is left out of the context, and a context
 * with less in it only makes more rows relevant.
 */
#include "rules/derive/derivation.h"

#include "base/alloc.h"
#include "rules/derive/drafts.h"
#include "rules/derive/types.h"

static void add_fields(struct reader *reader)
{
    const struct template *key = reader->request->key;
    struct derivation *derivation = reader->derivation;
    reader->fields = arena_alloc(reader->arena, key->field_count, sizeof *reader->fields);
    for (size_t i = 0; i < key->field_count; i++) {
        if (template_find_field(key, key->fields[i].column) != (int)i)
            continue;
        reader->fields[derivation->field_count].is_folded = field_folds_case(&key->fields[i]);
        APPEND(derivation->fields, derivation->field_count)->name = xstrdup(key->fields[i].column);
    }
}

static void read_query(struct reader *reader)
{
    struct terms uses = {0};
    struct result result;
    reader->uses = &uses;
    read_text(reader, reader->request->query, NULL, &result);
    if (!reader->failed)
        reader_use_all(reader, result.relation);
    reader->uses = NULL;
    for (size_t i = 0; i < uses.count; i++)
        term_mark_used(uses.at[i]);
}

static void watch_case(struct drafts *drafts, struct arena *arena, const struct reader *reader,
                       const struct relation *place, struct facts facts)
{
    struct graph graph;
    struct paths paths;
    graph_build(&graph, arena, reader, place, facts);
    paths_find(&paths, arena, &graph, reader->derivation->field_count);
    place_set needed = place_bit(0);
    for (unsigned i = paths.count; i-- > 0;)
        if (needed & place_bit(paths.order[i]))
            needed |= paths_through(&paths, paths.order[i]);
    for (unsigned i = 0; i < paths.count; i++)
        if (needed & place_bit(paths.order[i]))
            drafts_add(drafts, &graph, &paths, paths.order[i]);
}

static void watch_place(struct drafts *drafts, const struct reader *reader, const struct relation *place)
{
    struct arena arena = {0};
    struct cases cases = formula_cases(&arena, place->context, reader->relations.count);
    for (size_t i = 0; i < cases.count; i++)
        watch_case(drafts, &arena, reader, place, cases.at[i]);
    arena_free(&arena);
}

static void describe_field(const struct reader *reader, size_t index)
{
    struct derivation *derivation = reader->derivation;
    const struct column *type = reader->fields[index].type;
    struct derived_field *field = &derivation->fields[index];
    bool is_tied = false;
    for (size_t i = 0; i < derivation->watch_count; i++)
        is_tied = is_tied || derivation->watches[i].fields[index].origin != FIELD_FREE;
    field->is_collated = reader->fields[index].is_equated && reader_is_collated(reader, index, type);
    if (field->is_count && !is_tied)
        type = &TYPE_INTEGER;
    field->type = type ? xstrdup(type->type) : NULL;
    field->column = type && type->name ? type : NULL;
}

static void derive_watches(const struct reader *reader)
{
    struct drafts drafts = {.derivation = reader->derivation};
    for (size_t i = 0; i < reader->relations.count; i++)
        if (reader->relations.at[i]->table)
            watch_place(&drafts, reader, reader->relations.at[i]);
    drafts_finish(&drafts);
    for (size_t i = 0; i < reader->derivation->field_count; i++)
        describe_field(reader, i);
}

static struct derivation *derive(struct derivation_request request, bool skips_decoding, struct error *error)
{
    struct arena arena = {0};
    struct derivation *derivation = xcalloc(1, sizeof *derivation);
    struct reader reader = {
        &arena, &request, derivation, error, .skips_decoding = skips_decoding, .database = request.database};
    add_fields(&reader);
    read_query(&reader);
    if (!reader.failed)
        derive_watches(&reader);
    arena_free(&arena);
    if (!reader.failed && reader.has_decoding && !skips_decoding) {
        request.is_run_by_application = false; /* the spelling of a field does not matter there */
        derivation->without_decoding = derive(request, true, error);
        reader.failed = !derivation->without_decoding;
    }
    if (!reader.failed)
        return derivation;
    derivation_free(derivation);
    return NULL;
}

struct derivation *derivation_new(const struct derivation_request *request, struct error *error)
{
    return derive(*request, false, error);
}

void derivation_free(struct derivation *derivation)
{
    if (!derivation)
        return;
    for (size_t i = 0; i < derivation->field_count; i++) {
        free(derivation->fields[i].name);
        free(derivation->fields[i].type);
    }
    for (size_t i = 0; i < derivation->watch_count; i++)
        derived_watch_free(&derivation->watches[i]);
    for (size_t i = 0; i < derivation->table_count; i++)
        table_release(derivation->tables[i]);
    derivation_free(derivation->without_decoding);
    free(derivation->fields);
    free(derivation->watches);
    free(derivation->tables);
    free(derivation);
}
