#include "core/checkpoint.h"

#include <xxhash.h>

#include "base/alloc.h"
#include "base/encode.h"

#define MAGIC "stoker-checkpoint"

enum { VERSION = 2 };

void checkpoint_free(struct checkpoint *checkpoint)
{
    position_free(&checkpoint->position);
    position_free(&checkpoint->applied);
    position_free(&checkpoint->late);
    position_free(&checkpoint->furthest);
    free(checkpoint->tables);
    free(checkpoint->targets);
    free(checkpoint->routes);
    buf_free(&checkpoint->words);
    *checkpoint = (struct checkpoint){0};
}

static void put_text(struct buf *out, const char *text)
{
    buf_add_char(out, ' ');
    encode_url(out, slice_of(text));
}

static void put_number(struct buf *out, uint64_t number)
{
    buf_add_char(out, ' ');
    buf_add_uint(out, number);
}

static void put_position(struct buf *out, const char *kind, const struct position *position)
{
    struct buf gtids = {0};
    gtid_set_format(&position->gtids, &gtids);
    buf_printf(out, "\n%s", kind);
    put_text(out, position->file);
    put_number(out, position->at.offset);
    put_number(out, position->resume_offset);
    put_number(out, position->file_created);
    put_number(out, position->timestamp);
    put_number(out, position->has_gtids);
    put_number(out, position->gtids.mariadb);
    put_text(out, buf_text(&gtids));
    buf_free(&gtids);
}

/* Keeps a count's leading bits, so that a busy cache does not change the file each time that it is asked. */
static uint64_t round_down(uint64_t count, unsigned bits)
{
    unsigned shift = 0;
    while (count >> shift >> bits)
        shift++;
    return count >> shift << shift;
}

static void put_sample(struct buf *out, const struct identity *identity)
{
    size_t count = identity->sample_count < IDENTITY_SAMPLE_SOUGHT ? identity->sample_count : IDENTITY_SAMPLE_SOUGHT;
    buf_add_text(out, "\nsample");
    put_number(out, round_down(identity->commands, 2));
    put_number(out, round_down(identity->keys, 7));
    put_number(out, count);
    for (size_t i = 0; i < count; i++)
        put_number(out, identity->sample[i]);
}

static int compare_definitions(const struct saved_table *a, const struct saved_table *b)
{
    return strcmp(a->definition ? a->definition : "", b->definition ? b->definition : "");
}

static int compare_tables(const void *left, const void *right)
{
    const struct saved_table *a = *(const struct saved_table *const *)left,
                             *b = *(const struct saved_table *const *)right;
    int order = compare_definitions(a, b);
    return order ? order : (a > b) - (a < b);
}

/* Tables of one shape are put together, so that their definition stands once. Those without one come first. */
static void put_tables(struct buf *out, const struct checkpoint *checkpoint, bool with_definitions)
{
    const struct saved_table **tables = xcalloc(checkpoint->table_count + 1, sizeof *tables);
    for (size_t i = 0; i < checkpoint->table_count; i++)
        tables[i] = &checkpoint->tables[i];
    qsort(tables, checkpoint->table_count, sizeof *tables, compare_tables);
    for (size_t i = 0; i < checkpoint->table_count; i++) {
        if (with_definitions && tables[i]->definition &&
            (i == 0 || compare_definitions(tables[i - 1], tables[i]) != 0)) {
            buf_add_text(out, "\ndefinition");
            put_text(out, tables[i]->definition);
        }
        buf_add_text(out, "\ntable");
        put_text(out, tables[i]->database);
        put_text(out, tables[i]->name);
        put_number(out, tables[i]->fingerprint);
    }
    free(tables);
}

static void put_target(struct buf *out, const struct saved_target *target, bool with_prefixes)
{
    buf_add_text(out, "\ntarget");
    put_text(out, target->id);
    put_number(out, target->identity.digest);
    buf_add_text(out, "\nsigns");
    for (size_t i = 0; i < SIGN_COUNT; i++)
        put_number(out, target->identity.signs[i]);
    if (target->identity.sample_count > 0)
        put_sample(out, &target->identity);
    if (with_prefixes && target->prefixes) {
        buf_add_text(out, "\nprefixes");
        put_text(out, target->prefixes);
    }
}

static void put_route(struct buf *out, const struct saved_route *route)
{
    buf_add_text(out, "\nroute");
    put_text(out, route->target);
    put_number(out, route->fingerprint);
    put_text(out, route->template);
    put_text(out, route->shapes);
    put_text(out, route->owns);
    put_number(out, route->flags);
    put_text(out, route->cursor);
    if (route->colon_keys) {
        buf_add_text(out, "\ncolons");
        put_text(out, route->colon_keys);
    }
    if (route->granted_shapes) {
        buf_add_text(out, "\nunchecked");
        put_text(out, route->granted_shapes);
    }
    if (route->stale_since_ms) {
        buf_add_text(out, "\nstale");
        put_number(out, route->stale_since_ms);
    }
}

static void put_end(struct buf *out, struct slice body)
{
    uint64_t checksum = XXH3_64bits(body.data, body.size);
    buf_add_text(out, "\nend");
    put_number(out, checksum);
    buf_add_char(out, '\n');
}

static void put_checkpoint(struct buf *out, const struct checkpoint *checkpoint, bool is_whole)
{
    out->size = 0;
    buf_printf(out, MAGIC " %d\nserver", VERSION);
    put_text(out, checkpoint->identity);
    put_number(out, checkpoint->started);
    put_number(out, checkpoint->durable);
    put_position(out, "position", &checkpoint->position);
    if (position_is_known(&checkpoint->applied))
        put_position(out, "applied", &checkpoint->applied);
    if (position_is_known(&checkpoint->late))
        put_position(out, "late", &checkpoint->late);
    if (position_is_known(&checkpoint->furthest))
        put_position(out, "furthest", &checkpoint->furthest);
    put_tables(out, checkpoint, is_whole);
    for (size_t i = 0; i < checkpoint->target_count; i++)
        put_target(out, &checkpoint->targets[i], is_whole);
    for (size_t i = 0; i < checkpoint->route_count; i++)
        put_route(out, &checkpoint->routes[i]);
    put_end(out, buf_slice(out));
}

void checkpoint_format(const struct checkpoint *checkpoint, struct buf *out)
{
    put_checkpoint(out, checkpoint, true);
    if (checkpoint->size_limit && out->size > checkpoint->size_limit)
        put_checkpoint(out, checkpoint, false);
}

struct words {
    struct slice rest;
    struct buf *decoded; /* has room for them all, so that it never moves */
    bool failed;
    const char *definition; /* the latest */
};

static const char *get_text(struct words *words)
{
    size_t size = 0, start = words->decoded->size;
    while (size < words->rest.size && words->rest.data[size] != ' ' && words->rest.data[size] != '\n')
        size++;
    if (size == words->rest.size || !decode_url(words->decoded, (struct slice){words->rest.data, size})) {
        words->failed = true;
        words->rest.size = 0;
        return "";
    }
    words->rest = slice_after(words->rest, size + 1);
    buf_add_char(words->decoded, '\0');
    return words->decoded->data + start;
}

static uint64_t get_number(struct words *words)
{
    const char *text = get_text(words);
    char *end;
    uint64_t number = strtoull(text, &end, 10);
    words->failed = words->failed || end == text || *end;
    return number;
}

static void get_position(struct words *words, struct position *position)
{
    struct slice file = slice_of(get_text(words));
    position_move(position, file, get_number(words));
    position->resume_offset = (uint32_t)get_number(words);
    position->file_created = (uint32_t)get_number(words);
    position->timestamp = (uint32_t)get_number(words);
    position->has_gtids = get_number(words);
    bool mariadb = get_number(words);
    if (!gtid_set_parse(&position->gtids, get_text(words), mariadb))
        words->failed = true;
}

static void get_sample(struct words *words, struct identity *identity)
{
    identity->commands = get_number(words);
    identity->keys = get_number(words);
    uint64_t count = get_number(words);
    words->failed = words->failed || count > IDENTITY_SAMPLE_SIZE;
    for (identity->sample_count = 0; !words->failed && identity->sample_count < count;)
        identity->sample[identity->sample_count++] = get_number(words);
}

static void get_route(struct words *words, struct saved_route *route)
{
    route->target = get_text(words);
    route->fingerprint = get_number(words);
    route->template = get_text(words);
    route->shapes = get_text(words);
    route->owns = get_text(words);
    route->flags = get_number(words);
    route->cursor = get_text(words);
}

static void get_line(struct words *words, struct checkpoint *checkpoint)
{
    const char *kind = get_text(words);
    if (strcmp(kind, "server") == 0) {
        checkpoint->identity = get_text(words);
        checkpoint->started = get_number(words);
        checkpoint->durable = get_number(words);
    } else if (strcmp(kind, "position") == 0) {
        get_position(words, &checkpoint->position);
    } else if (strcmp(kind, "applied") == 0) {
        get_position(words, &checkpoint->applied);
    } else if (strcmp(kind, "late") == 0) {
        get_position(words, &checkpoint->late);
    } else if (strcmp(kind, "furthest") == 0) {
        get_position(words, &checkpoint->furthest);
    } else if (strcmp(kind, "definition") == 0) {
        words->definition = get_text(words);
    } else if (strcmp(kind, "table") == 0) {
        struct saved_table *table = APPEND(checkpoint->tables, checkpoint->table_count);
        table->database = get_text(words);
        table->name = get_text(words);
        table->fingerprint = get_number(words);
        table->definition = words->definition;
    } else if (strcmp(kind, "target") == 0) {
        struct saved_target *target = APPEND(checkpoint->targets, checkpoint->target_count);
        target->id = get_text(words);
        target->identity = (struct identity){get_number(words), .is_saved = true};
    } else if (strcmp(kind, "signs") == 0 && checkpoint->target_count > 0) {
        for (size_t i = 0; i < SIGN_COUNT; i++)
            checkpoint->targets[checkpoint->target_count - 1].identity.signs[i] = get_number(words);
    } else if (strcmp(kind, "sample") == 0 && checkpoint->target_count > 0) {
        get_sample(words, &checkpoint->targets[checkpoint->target_count - 1].identity);
    } else if (strcmp(kind, "prefixes") == 0 && checkpoint->target_count > 0) {
        checkpoint->targets[checkpoint->target_count - 1].prefixes = get_text(words);
    } else if (strcmp(kind, "route") == 0) {
        get_route(words, APPEND(checkpoint->routes, checkpoint->route_count));
    } else if (strcmp(kind, "colons") == 0 && checkpoint->route_count > 0) {
        checkpoint->routes[checkpoint->route_count - 1].colon_keys = get_text(words);
    } else if (strcmp(kind, "unchecked") == 0 && checkpoint->route_count > 0) {
        checkpoint->routes[checkpoint->route_count - 1].granted_shapes = get_text(words);
    } else if (strcmp(kind, "stale") == 0 && checkpoint->route_count > 0) {
        checkpoint->routes[checkpoint->route_count - 1].stale_since_ms = get_number(words);
    } else {
        words->failed = true;
    }
}

/* Cuts off the last line, if it is the right checksum. */
static bool strip_end(struct slice *text)
{
    const char *last = text->size > 1 ? memrchr(text->data, '\n', text->size - 1) : NULL;
    if (!last)
        return false;
    struct buf expected = {0};
    size_t size = (size_t)(last - text->data);
    put_end(&expected, (struct slice){text->data, size});
    bool intact = slice_equal(buf_slice(&expected), slice_after(*text, size));
    buf_free(&expected);
    text->size = size + 1;
    return intact;
}

enum checkpoint_result checkpoint_parse(struct checkpoint *checkpoint, struct slice text, struct error *error)
{
    *checkpoint = (struct checkpoint){0};
    if (!strip_end(&text))
        return CHECKPOINT_DAMAGED;
    buf_reserve(&checkpoint->words, text.size + 1);
    struct words words = {text, .decoded = &checkpoint->words};
    bool later = strcmp(get_text(&words), MAGIC) == 0 && get_number(&words) > VERSION;
    while (!later && !words.failed && words.rest.size > 0)
        get_line(&words, checkpoint);
    if (!later && !words.failed && checkpoint->identity)
        return CHECKPOINT_LOADED;
    checkpoint_free(checkpoint);
    error_set(error, ERROR_REFUSED, "it was written by a later stoker: run that version, or remove the file to resync");
    return later ? CHECKPOINT_UNUSABLE : CHECKPOINT_DAMAGED;
}

static struct pattern *pattern_with(const struct saved_route *saved, const char *shapes)
{
    struct pattern *pattern = pattern_new(saved->template, shapes);
    if (pattern && saved->owns[0])
        pattern_restrict(pattern, saved->owns, &(struct error){0});
    return pattern;
}

struct pattern *checkpoint_pattern(const struct saved_route *saved)
{
    return pattern_with(saved, saved->shapes);
}

struct pattern *checkpoint_granted_pattern(const struct saved_route *saved)
{
    if (!saved->granted_shapes)
        return checkpoint_pattern(saved);
    return saved->granted_shapes[0] ? pattern_with(saved, saved->granted_shapes) : NULL;
}
