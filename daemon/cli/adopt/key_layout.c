#include "cli/adopt/key_layout.h"

#include "base/alloc.h"
#include "base/printable.h"
#include "cache/browse.h"

enum { MAX_SAMPLES = 500, OTHERS_PER_GROUP = 10, MAX_VALUE = 32768 };

bool key_layout_init(struct key_layout *layout, struct slice outline)
{
    *layout = (struct key_layout){.outline = outline, .literals = {{outline.data, 0}}};
    for (const char *byte = outline.data; byte < outline.data + outline.size; byte++) {
        if (!outline_is_mark(*byte)) {
            layout->literals[layout->field_count].size++;
            continue;
        }
        if (layout->field_count == LAYOUT_MAX_FIELDS || *byte == MARK_REST)
            return false;
        layout->marks[layout->field_count++] = *byte;
        layout->literals[layout->field_count].data = byte + 1;
    }
    return layout->field_count > 0;
}

static void take(struct key_layout *layout, const struct pattern *pattern, const struct key_groups *groups,
                 size_t index, size_t most)
{
    const struct key_group *group = &groups->at[index];
    for (size_t i = 0; i < group->example_count && most > 0 && layout->count < MAX_SAMPLES; i++) {
        struct sample sample = {&group->examples[i], .group = index};
        if (pattern_match(pattern, slice_of(sample.example->key), sample.fields)) {
            *APPEND(layout->samples, layout->count) = sample;
            most--;
        }
    }
}

void key_layout_gather(struct key_layout *layout, const struct key_groups *groups, size_t group)
{
    struct pattern *pattern = outline_pattern(layout->outline);
    if (!pattern)
        return;
    take(layout, pattern, groups, group, GROUP_MAX_EXAMPLES);
    layout->own_count = layout->count;
    memset(pattern->shapes, SHAPE_TEXT, layout->field_count);
    for (size_t i = 0; i < groups->count; i++)
        if (i != group)
            take(layout, pattern, groups, i, OTHERS_PER_GROUP);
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
    struct sample **samples;
    struct buf value;
};

static void note_value(void *context, size_t index, uint64_t digest, uint64_t version)
{
    struct fetching *fetching = context;
    struct sample *sample = fetching->samples[index];
    (void)version;
    buf_add(&sample->value, fetching->value.data, fetching->value.size < MAX_VALUE ? fetching->value.size : MAX_VALUE);
    sample->content = digest == DIGEST_OF_ANOTHER_TYPE                                   ? CONTENT_STRUCTURE
                      : is_number(&sample->value) || is_token(buf_slice(&sample->value)) ? CONTENT_NUMBER
                                                                                         : CONTENT_STRING;
    fetching->value.size = 0;
}

bool key_layout_fetch(struct key_layout *layout, const struct cache_setup *setup, struct error *error)
{
    struct sample *samples[GROUP_MAX_EXAMPLES];
    struct slice keys[GROUP_MAX_EXAMPLES];
    struct fetching fetching = {.samples = samples};
    bool fetched = true;
    for (size_t server = 0; fetched && !layout->has_values && server < cache_server_count(setup->config); server++) {
        struct fetch fetch = {keys, .found = note_value, .context = &fetching, .values = &fetching.value};
        for (struct sample *each = layout->samples; each < layout->samples + layout->own_count; each++) {
            if (each->example->server == server) {
                samples[fetch.count] = each;
                keys[fetch.count++] = slice_of(each->example->key);
            }
        }
        fetched = fetch.count == 0 || browse_fetch((struct cache_server){setup, server}, &fetch, error);
    }
    layout->has_values = true;
    buf_free(&fetching.value);
    return fetched;
}

void key_layout_free(struct key_layout *layout)
{
    for (size_t i = 0; i < layout->count; i++)
        buf_free(&layout->samples[i].value);
    free(layout->samples);
}
