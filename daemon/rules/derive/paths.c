#include "rules/derive/paths.h"

/* A step costs 1. But one that compares fewer columns than another step could, as only a tenant's id, finds far more.
 */
enum { BROAD_STEP_COST = 100 };

struct finder {
    const struct graph *graph;
    struct paths *paths;
    /* For each place, a bit for each of its values that equals a value of the other place. */
    uint64_t shared[MAX_PLACES][MAX_PLACES];
    uint64_t tied_fields; /* those that some place spells */
};

/* What the choice of the next place goes by. */
struct merit {
    bool is_complete;
    unsigned level, field_count, cost, id;
};

static void find_shared(struct finder *finder)
{
    const struct graph *graph = finder->graph;
    for (size_t i = 0; i < graph->vertices.count; i++) {
        const struct vertex *a = &graph->vertices.at[i];
        if (a->place != NO_PLACE || term_is_constant(a->term))
            finder->tied_fields |= a->fields;
        if (a->place == NO_PLACE)
            continue;
        for (const struct vertex *b = graph->vertices.at; b < graph->vertices.at + graph->vertices.count; b++)
            if (b->place != NO_PLACE && b->place != a->place && graph_comparison(graph, a, b))
                finder->shared[a->place][b->place] |= (uint64_t)1 << i % 64;
    }
}

static unsigned cost_of_step(const struct finder *finder, unsigned from, unsigned to)
{
    const uint64_t *shared = finder->shared[from];
    for (unsigned other = 0; other < finder->graph->place_count; other++)
        if (shared[other] != shared[to] && (shared[other] & shared[to]) == shared[to])
            return BROAD_STEP_COST;
    return 1;
}

static struct path shortest_path(const struct finder *finder, unsigned place, size_t field)
{
    const struct paths *paths = finder->paths;
    const struct vertex *own = graph_find_field(finder->graph, place, field);
    struct path best = {own != NULL, .end = own};
    for (unsigned i = 0; !own && i < paths->count; i++) {
        unsigned next = paths->order[i];
        struct path path = paths->of[next][field];
        if (!path.exists || !finder->shared[place][next])
            continue;
        path.cost += cost_of_step(finder, place, next);
        path.through |= place_bit(next);
        if (!best.exists || path.cost < best.cost)
            best = path;
    }
    return best;
}

/* Sets the place's paths to those that it would have if it came next. */
static struct merit try_place(const struct finder *finder, unsigned place)
{
    const struct relation *relation = finder->graph->places[place].relation;
    struct merit merit = {.level = relation->level, .id = relation->id};
    for (size_t field = 0; field < finder->paths->field_count; field++) {
        struct path path = finder->paths->of[place][field] = shortest_path(finder, place, field);
        merit.field_count += path.exists;
        merit.cost += path.cost;
    }
    merit.is_complete = merit.field_count == (unsigned)__builtin_popcountll(finder->tied_fields);
    return merit;
}

/*
 * Any order is sound. This one leaves few fields free, and tends to be the same in every context, so that the watches
 * merge. Where some place must do without a field, an outer one goes first, as its own context lacks the inner ones.
 */
static bool is_better(struct merit a, struct merit b)
{
    if (a.is_complete != b.is_complete || (a.field_count == 0) != (b.field_count == 0))
        return a.field_count > b.field_count;
    if (!a.is_complete && a.level != b.level)
        return a.level < b.level;
    if (a.field_count != b.field_count)
        return a.field_count > b.field_count;
    return a.cost != b.cost ? a.cost < b.cost : a.id < b.id;
}

void paths_find(struct paths *paths, struct arena *arena, const struct graph *graph, size_t field_count)
{
    struct finder *finder = arena_alloc(arena, 1, sizeof *finder);
    finder->graph = graph;
    finder->paths = paths;
    find_shared(finder);
    *paths = (struct paths){.field_count = field_count};
    for (unsigned place = 0; place < graph->place_count; place++)
        paths->of[place] = arena_alloc(arena, field_count, sizeof(struct path));
    for (place_set placed = 0; !(placed & place_bit(0));) {
        unsigned next = 0;
        struct merit best = try_place(finder, 0);
        for (unsigned place = 1; place < graph->place_count; place++) {
            if (placed & place_bit(place))
                continue;
            struct merit merit = try_place(finder, place);
            if (is_better(merit, best)) {
                best = merit;
                next = place;
            }
        }
        paths->order[paths->count++] = next;
        placed |= place_bit(next);
    }
}

place_set paths_through(const struct paths *paths, unsigned place)
{
    place_set through = 0;
    for (size_t field = 0; field < paths->field_count; field++)
        through |= paths->of[place][field].through;
    return through;
}
