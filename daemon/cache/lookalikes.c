#include "cache/lookalikes.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/alloc.h"
#include "base/encode.h"
#include "base/printable.h"

enum { MAX_KEY = 256, MAX_STEPS = 2000, MAX_SHOWN = 3 };
/* What each difference adds to a key's distance from the template. */
enum { COST_SPELLING = 1, COST_SLIP = 2, COST_LOST_WORD = 4, UNLIKE = 1000 };

void whole_cache_init(struct whole_cache *whole, const struct cache_setup *setup, int64_t db)
{
    *whole = (struct whole_cache){*setup->config, *setup};
    whole->config.prefix = slice_of("");
    whole->config.db = db;
    whole->setup.config = &whole->config;
}

static bool is_letter(char byte)
{
    return isalnum((uint8_t)byte) || (uint8_t)byte >= 0x80;
}

static bool ends_word(char byte)
{
    return byte == ':' || byte == '/';
}

/* The letters and digits, in lower case. */
static struct slice fold(struct slice text, char room[MAX_KEY])
{
    size_t size = 0;
    for (size_t i = 0; i < text.size && size < MAX_KEY; i++)
        if (is_letter(text.data[i]))
            room[size++] = (char)tolower((uint8_t)text.data[i]);
    return (struct slice){room, size};
}

/* Whether `b`, which is no shorter, is the plural of `a`, or has one letter added, changed or swapped. */
static bool is_slip(struct slice a, struct slice b)
{
    enum { MIN_LETTERS = 4 };
    size_t start = 0, end = 0;
    while (start < a.size && a.data[start] == b.data[start])
        start++;
    struct slice x = slice_after(a, start), y = slice_after(b, start);
    if (start > 0 && (x.size == 0 ? slice_is(y, "s") || slice_is(y, "es") : slice_is(x, "y") && slice_is(y, "ies")))
        return true;
    while (end < x.size && x.data[x.size - 1 - end] == y.data[y.size - 1 - end])
        end++;
    bool is_swap = x.size == y.size && x.size - end == 2 && x.data[0] == y.data[1] && x.data[1] == y.data[0];
    return b.size >= MIN_LETTERS && (y.size - end <= 1 || is_swap);
}

static unsigned distance(struct slice literal, struct slice text)
{
    char rooms[2][MAX_KEY];
    if (slice_equal(literal, text))
        return 0;
    struct slice a = fold(literal, rooms[0]), b = fold(text, rooms[1]);
    if (slice_equal(a, b))
        return a.size == 0 && text.size == 0 ? UNLIKE : COST_SPELLING;
    return (a.size < b.size ? is_slip(a, b) : is_slip(b, a)) ? COST_SLIP : UNLIKE;
}

/* One way to read a key as the template. */
struct reading {
    unsigned cost;
    struct slice head;                              /* what stands in the prefix's place */
    struct slice literals[TEMPLATE_MAX_FIELDS + 1]; /* as the key has them */
};

struct matcher {
    const struct pattern *pattern;
    struct slice first; /* the template's first literal, less any words that the key may have lost */
    struct reading trial, best;
    unsigned steps_left;
};

/* A field begins after a separator, or is a number after a word, or follows just what the template says. */
static bool may_begin_field(struct slice rest, size_t at, unsigned cost)
{
    return cost == 0 || (at > 0 && is_letter(rest.data[at]) &&
                         (!is_letter(rest.data[at - 1]) ||
                          (isdigit((uint8_t)rest.data[at]) && !isdigit((uint8_t)rest.data[at - 1]))));
}

static void match_literal(struct matcher *m, size_t index, struct slice rest, unsigned cost);

static void match_field(struct matcher *m, size_t index, struct slice rest, unsigned cost)
{
    enum shape shape = (enum shape)m->pattern->shapes[index];
    for (size_t size = shape_span(shape, rest) + 1; size-- > 0 && m->steps_left > 0; m->steps_left--)
        if (shape_accepts(shape, (struct slice){rest.data, size}))
            match_literal(m, index + 1, slice_after(rest, size), cost);
}

static void match_literal(struct matcher *m, size_t index, struct slice rest, unsigned cost)
{
    enum { MAX_GROWTH = 6 };
    const struct template *template = &m->pattern->template;
    struct slice literal = index == 0 ? m->first : template_literal(template, index);
    bool is_last = index == template->field_count;
    for (size_t size = is_last ? rest.size : 0; size <= rest.size && size <= literal.size + MAX_GROWTH; size++) {
        m->trial.literals[index] = (struct slice){rest.data, size};
        unsigned own = distance(literal, m->trial.literals[index]);
        if (cost + own >= m->best.cost)
            continue;
        if (is_last) {
            m->best = m->trial;
            m->best.cost = cost + own;
        } else if (size < rest.size && may_begin_field(rest, size, own)) {
            match_field(m, index, slice_after(rest, size), cost + own);
        }
    }
}

static bool has_words(const struct template *template, struct slice first)
{
    char room[MAX_KEY];
    size_t letters = fold(first, room).size;
    for (size_t i = 0; i < template->field_count; i++)
        letters += fold(template_literal(template, i + 1), room).size;
    return letters > 0;
}

/*
 * Whether the key has the template's first word, and the head ends inside a later one. So "wp:site-options:x" is a
 * neighbour of "wp:options:{name}", not its key with a word lost and another prefix.
 */
static bool is_neighbour(const struct matcher *m, struct slice prefix)
{
    struct slice first = template_prefix(&m->pattern->template), head = m->trial.head, word = {first.data, 0};
    if (m->first.size == first.size || head.size == 0 || ends_word(head.data[head.size - 1]))
        return false;
    while (!ends_word(first.data[word.size++]))
        continue;
    return slice_starts(head, prefix) && slice_starts(slice_after(head, prefix.size), word);
}

/* Tries each place where a prefix could end, but not inside a word. */
static void match_after_heads(struct matcher *m, struct slice key, const struct lookalike_search *search, unsigned cost)
{
    struct slice prefix = search->cache->prefix;
    if (search->is_prefix_right && !slice_starts(key, prefix))
        return;
    for (size_t at = search->is_prefix_right ? prefix.size : 0; at < key.size; at++) {
        m->trial.head = (struct slice){key.data, at};
        bool is_prefix = slice_equal(m->trial.head, prefix);
        bool is_border =
            at == 0 || (!is_letter(key.data[at - 1]) &&
                        (is_letter(key.data[at]) || (m->first.size > 0 && key.data[at] == m->first.data[0])));
        /* A key with no fields has nothing but its words to be known by. */
        if (is_prefix ||
            (is_border && !is_neighbour(m, prefix) && (cost == 0 || at == 0 || m->pattern->template.field_count > 0)))
            match_literal(m, 0, slice_after(key, at), cost);
    }
}

/* The template may start with words that the key lacks, as "shop:users:{id}" does beside "users:7". */
static bool read_key(const struct lookalike_search *search, const struct pattern *pattern, struct slice key,
                     struct reading *reading)
{
    struct matcher m = {pattern, .best.cost = search->wants_exact ? 1 : UNLIKE, .steps_left = MAX_STEPS};
    struct slice first = template_prefix(&pattern->template);
    for (size_t lost = 0; key.size <= MAX_KEY && lost <= first.size; lost++) {
        m.first = slice_after(first, lost);
        if ((lost == 0 || ends_word(first.data[lost - 1])) && has_words(&pattern->template, m.first))
            match_after_heads(&m, key, search, lost ? COST_LOST_WORD : 0);
    }
    *reading = m.best;
    return m.best.head.data != NULL;
}

struct lookalike {
    struct buf shape; /* with the head */
    size_t head_size; /* in the shape */
    bool head_varies; /* so it is data, and is not shown */
    unsigned cost;
    uint64_t count;
};

static struct lookalike make_lookalike(const struct pattern *pattern, const struct key_group *group,
                                       const struct reading *reading)
{
    struct lookalike made = {.cost = reading->cost, .count = group->count};
    for (size_t i = 0; i < group->example_count; i++)
        made.head_varies = made.head_varies || !slice_starts(slice_of(group->examples[i].key), reading->head);
    printable_line(&made.shape, made.head_varies ? slice_of("...") : reading->head);
    made.head_size = made.shape.size;
    for (size_t i = 0; i <= pattern->template.field_count; i++) {
        printable_line(&made.shape, reading->literals[i]);
        if (i < pattern->template.field_count)
            buf_printf(&made.shape, "{%s}", pattern->template.fields[i].column);
    }
    return made;
}

static int compare_shapes(const void *a, const void *b)
{
    return slice_compare(buf_slice(&((const struct lookalike *)a)->shape),
                         buf_slice(&((const struct lookalike *)b)->shape));
}

static int compare_closeness(const void *a, const void *b)
{
    const struct lookalike *x = a, *y = b;
    return x->cost != y->cost ? (x->cost < y->cost ? -1 : 1) : (x->count < y->count) - (x->count > y->count);
}

/* Keys with a text field fall into many groups. Returns how many shapes are left. */
static size_t merge_and_rank(struct lookalike *all, size_t count)
{
    size_t kept = 1;
    qsort(all, count, sizeof *all, compare_shapes);
    for (size_t i = 1; i < count; i++) {
        if (compare_shapes(&all[i], &all[kept - 1]) != 0) {
            all[kept++] = all[i];
            continue;
        }
        all[kept - 1].count += all[i].count;
        buf_free(&all[i].shape);
    }
    qsort(all, kept, sizeof *all, compare_closeness);
    return kept;
}

/* The embedded store has no prefix of its own, and a listing leaves out one that is read from a key. */
static void add_advice(const struct lookalike_search *search, const struct lookalike *best, struct buf *out)
{
    struct slice head = {best->shape.data, best->head_size};
    bool moves_db = search->db != search->cache->db, moves_prefix = !slice_equal(head, search->cache->prefix);
    bool sets_prefix = moves_prefix && !best->head_varies && !search->is_prefix_right &&
                       search->cache->kind != CACHE_EMBEDDED && !search->cache->prefix_key;
    if (moves_db)
        buf_printf(out, " in Redis database %" PRId64, search->db);
    buf_add_text(out, "; if those are the rule's, ");
    if (moves_db)
        buf_printf(out, "set db = %" PRId64 "%s", search->db, sets_prefix ? " and " : "");
    if (sets_prefix) {
        buf_add_text(out, moves_db ? "prefix = " : "set prefix = ");
        encode_json(out, head);
    }
    if (moves_db || sets_prefix)
        buf_add_text(out, " in the cache");
    if (best->cost > 0 || (moves_prefix && !sets_prefix))
        buf_printf(out, "%scorrect its key", moves_db || sets_prefix ? ", and " : "");
}

bool lookalikes_describe(const struct lookalike_search *search, struct buf *out)
{
    const struct pattern *pattern = pattern_of_key(search->pattern);
    const struct key_groups *groups = search->groups;
    struct lookalike *all = NULL;
    struct reading reading;
    size_t count = 0;
    for (size_t i = 0; i < groups->count; i++)
        if (read_key(search, pattern, slice_of(groups->at[i].examples->key), &reading))
            *APPEND(all, count) = make_lookalike(pattern, &groups->at[i], &reading);
    if (!all)
        return false;
    count = merge_and_rank(all, count);
    for (size_t i = 0; i < count && i < MAX_SHOWN; i++)
        buf_printf(out, "%s%" PRIu64 " key%s like %s", i ? " and " : "", all[i].count, all[i].count == 1 ? "" : "s",
                   buf_text(&all[i].shape));
    add_advice(search, all, out);
    for (size_t i = 0; i < count; i++)
        buf_free(&all[i].shape);
    free(all);
    return true;
}
