#include "rules/derive/equalities.h"

#include "rules/derive/types.h"

static unsigned add_place(struct graph *graph, const struct relation *relation)
{
    if (graph->place_count == MAX_PLACES)
        return NO_PLACE;
    graph->places[graph->place_count].relation = relation;
    return graph->place_count++;
}

static unsigned find_place(struct graph *graph, const struct relation *relation)
{
    for (unsigned i = 0; i < graph->place_count; i++)
        if (graph->places[i].relation == relation)
            return i;
    return relation ? add_place(graph, relation) : NO_PLACE;
}

static void unite(struct graph *graph, size_t a, size_t b, bool is_spelt_alike)
{
    struct vertex from = graph->vertices.at[a], to = graph->vertices.at[b];
    for (size_t i = 0; i < graph->vertices.count; i++) {
        struct vertex *vertex = &graph->vertices.at[i];
        if (vertex->equal_class == from.equal_class)
            vertex->equal_class = to.equal_class;
        if (is_spelt_alike && vertex->spelling_class == from.spelling_class)
            vertex->spelling_class = to.spelling_class;
    }
}

static size_t add_vertex(struct graph *graph, struct arena *arena, const struct term *term, unsigned place)
{
    size_t index = graph->vertices.count;
    ARENA_ADD(arena, graph->vertices, (struct vertex){term, place, index, index, 0});
    return index;
}

static size_t find_vertex(struct graph *graph, struct arena *arena, const struct term *term)
{
    for (size_t i = 0; i < graph->vertices.count; i++)
        if (term_equal(graph->vertices.at[i].term, term))
            return i;
    size_t index = add_vertex(graph, arena, term, find_place(graph, term_place(term)));
    if (term->kind == TERM_SPELLING && type_likeness(term->type, term->operands.at[0]->type) >= LIKENESS_COLLATED)
        unite(graph, index, find_vertex(graph, arena, term->operands.at[0]), false);
    return index;
}

static void add_equality(struct graph *graph, struct arena *arena, const struct formula *fact)
{
    enum likeness likeness = type_likeness(fact->left->type, fact->right->type);
    if (likeness == LIKENESS_NONE)
        return;
    size_t left = find_vertex(graph, arena, fact->left), right = find_vertex(graph, arena, fact->right);
    if (likeness == LIKENESS_CONVERTED || fact->is_null_safe)
        ARENA_ADD(arena, graph->edges, (struct edge){{left, right}, fact->is_null_safe});
    else
        unite(graph, left, right, likeness == LIKENESS_EXACT);
}

static bool spells_field(const struct reader *reader, const struct column *type, size_t field)
{
    return type_spells_field(type, reader->fields[field].type) && !reader_is_collated(reader, field, type);
}

/*
 * A group of 'PHP' and 'php' shows one of the two, so each of its rows concerns the keys of both. The row that has the
 * key's spelling counts as a second place of the same table.
 */
static void add_tie(struct graph *graph, struct arena *arena, const struct term *term, size_t field)
{
    size_t index = find_vertex(graph, arena, term);
    const struct term *column = term;
    while (column->kind == TERM_SPELLING)
        column = column->operands.at[0];
    if (term->is_of_one_table) {
        size_t twin = add_vertex(graph, arena, column, add_place(graph, column->relation));
        unite(graph, twin, index, false);
        index = twin;
    }
    for (size_t i = 0; i < graph->vertices.count; i++) {
        const struct vertex *other = &graph->vertices.at[i];
        enum likeness likeness = type_likeness(other->term->type, term->type);
        if (other->fields >> field & 1 && likeness >= LIKENESS_COLLATED)
            unite(graph, i, index, likeness == LIKENESS_EXACT);
    }
    graph->vertices.at[index].fields |= (uint64_t)1 << field;
}

/* A filter on an alias, or on the output of a view, may turn out to be one on an expression. */
static bool has_only_columns(const struct term *filter)
{
    for (size_t i = 0; i < filter->operands.count; i++)
        if (!has_only_columns(filter->operands.at[i]))
            return false;
    return !filter->is_call;
}

static void add_fact(struct graph *graph, struct arena *arena, const struct reader *reader, const struct formula *fact)
{
    if (fact->kind == FORMULA_FILTER) {
        unsigned place = find_place(graph, term_place(fact->left));
        if (place != NO_PLACE && has_only_columns(fact->left))
            ARENA_ADD(arena, graph->places[place].filters, fact->left);
    } else if (fact->left && fact->right) {
        const struct term *field = fact->left->kind == TERM_FIELD ? fact->left : fact->right;
        const struct term *other = field == fact->left ? fact->right : fact->left;
        if (field->kind != TERM_FIELD)
            add_equality(graph, arena, fact);
        else if (spells_field(reader, other->type, field->index))
            add_tie(graph, arena, other, field->index);
    }
}

void graph_build(struct graph *graph, struct arena *arena, const struct reader *reader, const struct relation *first,
                 struct facts facts)
{
    *graph = (struct graph){0};
    add_place(graph, first);
    for (size_t i = 0; i < facts.count; i++)
        add_fact(graph, arena, reader, &facts.at[i]);
    struct vertex *vertices = graph->vertices.at;
    for (size_t i = 0; i < graph->vertices.count; i++)
        vertices[vertices[i].spelling_class].fields |= vertices[i].fields;
    for (size_t i = 0; i < graph->vertices.count; i++)
        vertices[i].fields = vertices[vertices[i].spelling_class].fields;
}

const char *graph_comparison(const struct graph *graph, const struct vertex *a, const struct vertex *b)
{
    if (a->equal_class == b->equal_class)
        return "=";
    for (size_t i = 0; i < 2 * graph->edges.count; i++) {
        const struct edge *edge = &graph->edges.at[i / 2];
        if (graph->vertices.at[edge->ends[i % 2]].spelling_class == a->spelling_class &&
            graph->vertices.at[edge->ends[1 - i % 2]].spelling_class == b->spelling_class)
            return edge->is_null_safe ? "<=>" : "=";
    }
    return NULL;
}

const struct vertex *graph_find_field(const struct graph *graph, unsigned place, size_t field)
{
    const struct vertex *found = NULL;
    for (size_t i = 0; i < graph->vertices.count; i++) {
        const struct vertex *vertex = &graph->vertices.at[i];
        bool is_at_hand = vertex->place == place || term_is_constant(vertex->term);
        if (is_at_hand && vertex->fields >> field & 1 && (!found || found->term->kind != TERM_COLUMN))
            found = vertex;
    }
    return found;
}
