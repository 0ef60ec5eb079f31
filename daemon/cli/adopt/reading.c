#include "cli/adopt/reading.h"

#include "base/alloc.h"
#include "base/printable.h"
#include "cache/browse.h"

enum { MAX_SPECIMENS = 500, OTHERS_PER_GROUP = 10, MAX_VALUE = 32768 };

bool reading_init(struct reading *reading, struct slice outline)
{
    *reading = (struct reading){.outline = outline, .literals = {{outline.data, 0}}};
    for (const char *byte = outline.data; byte < outline.data + outline.size; byte++) {
        if (!outline_is_mark(*byte)) {
            reading->literals[reading->field_count].size++;
            continue;
        }
        if (reading->field_count == READING_MAX_FIELDS || *byte == MARK_REST)
            return false;
        reading->marks[reading->field_count++] = *byte;
        reading->literals[reading->field_count].data = byte + 1;
    }
    return reading->field_count > 0;
}

static void take(struct reading *reading, const struct pattern *pattern, const struct key_groups *groups, size_t index,
                 size_t most)
{
    const struct key_group *group = &groups->at[index];
    for (size_t i = 0; i < group->example_count && most > 0 && reading->count < MAX_SPECIMENS; i++) {
        struct specimen specimen = {&group->examples[i], .group = index};
        if (pattern_match(pattern, slice_of(specimen.example->key), specimen.fields)) {
            *APPEND(reading->specimens, reading->count) = specimen;
            most--;
        }
    }
}

void reading_gather(struct reading *reading, const struct key_groups *groups, size_t group)
{
    struct pattern *pattern = outline_pattern(reading->outline);
    if (!pattern)
        return;
    take(reading, pattern, groups, group, GROUP_MAX_EXAMPLES);
    reading->own_count = reading->count;
    memset(pattern->shapes, SHAPE_TEXT, reading->field_count);
    for (size_t i = 0; i < groups->count; i++)
        if (i != group)
            take(reading, pattern, groups, i, OTHERS_PER_GROUP);
    pattern_free(pattern);
}

/* Bare digits, or a number or a flag as PHP, Ruby or Python serializes it. */
static bool is_number(struct buf *value)
{
    enum { MAX_BINARY_NUMBER = 20, PICKLE_FRAME = 9 };
    const char *text = buf_text(value);
    if (value->size > 2 && strchr("idb", text[0]) && text[1] == ':')
        return true;
    if (value->size > 2 && value->size <= MAX_BINARY_NUMBER && text[0] == '\x04' && text[1] == '\x08')
        return slice_has(slice_of("ilfTF"), text[2]);
    if (value->size > 2 && value->size <= MAX_BINARY_NUMBER && text[0] == '\x80')
        return slice_has(slice_of("KMJG\x88\x89"),
                         text[text[2] == '\x95' && value->size > 2 + PICKLE_FRAME ? 2 + PICKLE_FRAME : 2]);
    return (value->size > 0 && strspn(text, "0123456789.-") == value->size) || strcmp(text, "true") == 0;
}

/* A lock holds its owner's token. */
static bool is_token(struct slice value)
{
    enum { MAX_TOKEN = 64 };
    struct buf outline = {0};
    if (value.size <= MAX_TOKEN && printable_size(value) > 0)
        outline_add(&outline, value);
    bool is_one_mark = outline.size == 1 && outline_is_mark(outline.data[0]) && outline.data[0] != MARK_EMAIL;
    buf_free(&outline);
    return is_one_mark;
}

struct fetching {
    struct specimen **specimens;
    struct buf value;
};

static void note_value(void *context, size_t index, uint64_t digest, uint64_t version)
{
    struct fetching *fetching = context;
    struct specimen *specimen = fetching->specimens[index];
    (void)version;
    buf_add(&specimen->value, fetching->value.data,
            fetching->value.size < MAX_VALUE ? fetching->value.size : MAX_VALUE);
    specimen->content = digest == DIGEST_OF_ANOTHER_TYPE                                       ? CONTENT_STRUCTURE
                        : is_number(&specimen->value) || is_token(buf_slice(&specimen->value)) ? CONTENT_NUMBER
                                                                                               : CONTENT_STRING;
    fetching->value.size = 0;
}

bool reading_fetch(struct reading *reading, const struct cache_setup *setup, struct error *error)
{
    struct specimen *specimens[GROUP_MAX_EXAMPLES];
    struct slice keys[GROUP_MAX_EXAMPLES];
    struct fetching fetching = {.specimens = specimens};
    bool fetched = true;
    for (size_t server = 0; fetched && !reading->has_values && server < cache_server_count(setup->config); server++) {
        struct fetch fetch = {keys, .found = note_value, .context = &fetching, .values = &fetching.value};
        for (struct specimen *each = reading->specimens; each < reading->specimens + reading->own_count; each++) {
            if (each->example->server == server) {
                specimens[fetch.count] = each;
                keys[fetch.count++] = slice_of(each->example->key);
            }
        }
        fetched = fetch.count == 0 || browse_fetch((struct cache_server){setup, server}, &fetch, error);
    }
    reading->has_values = true;
    buf_free(&fetching.value);
    return fetched;
}

void reading_free(struct reading *reading)
{
    for (size_t i = 0; i < reading->count; i++)
        buf_free(&reading->specimens[i].value);
    free(reading->specimens);
}
