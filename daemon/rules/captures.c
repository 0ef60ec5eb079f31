#include "rules/captures.h"

#include "base/alloc.h"
#include "base/encode.h"

#define DIGITS "|digits}" /* ends a capture that matches only a number */

/* Where a captured part of a table's name is inserted, which decides how it must be escaped. */
enum setting { IN_NAME, IN_TEMPLATE, IN_URL, IN_BACKTICKS, IN_CONDITION };

static void add_capture(struct buf *out, struct slice text, enum setting setting)
{
    static const char *const doubled[] = {
        [IN_NAME] = "", [IN_TEMPLATE] = "{}", [IN_URL] = "{}", [IN_BACKTICKS] = "`", [IN_CONDITION] = "'\\"};
    const char *quote = setting == IN_CONDITION && slice_span(text, "0123456789") < text.size ? "'" : "";
    buf_add_text(out, quote);
    encode_doubling(out, text, doubled[setting]);
    buf_add_text(out, quote);
}

uint64_t captures_strip_digits(struct buf *text)
{
    uint64_t marked = 0;
    size_t captures = 0, size = 0;
    for (struct slice rest = buf_slice(text); rest.size > 0; rest = slice_after(rest, 1)) {
        if (slice_starts(rest, slice_of(DIGITS))) {
            marked |= (uint64_t)1 << captures % TEMPLATE_MAX_FIELDS;
            rest = slice_after(rest, strlen(DIGITS) - 1);
        }
        captures += rest.data[0] == '}';
        text->data[size++] = rest.data[0];
    }
    text->size = size;
    return marked;
}

/* If `text` starts with a field that is a capture, appends its value and returns its size. Else returns 0. */
static size_t replace_field(const struct captures *captures, const char *text, enum setting setting, struct buf *out)
{
    struct buf written = {0}, value = {0}, scratch = {0};
    struct template field = {0};
    struct error error;
    buf_add(&written, text, *text == '{' && strchr(text, '}') ? (size_t)(strchr(text, '}') + 1 - text) : 0);
    size_t written_size = written.size;
    captures_strip_digits(&written);
    bool is_field = template_parse(&field, buf_text(&written), &error) && field.field_count == 1;
    int index = is_field ? template_find_field(captures->names, field.fields->column) : -1;
    if (index >= 0) {
        if (setting == IN_URL)
            field_escape_for_url(field.fields);
        struct value captured = {captures->texts[index], VALUE_KNOWN};
        template_render(&field, &(unsigned){0}, &captured, &scratch, &value);
        add_capture(out, buf_slice(&value), setting);
    }
    size_t size = index >= 0 ? written_size : 0;
    template_free(&field);
    buf_free(&written);
    buf_free(&value);
    buf_free(&scratch);
    return size;
}

static void fill_in(struct member_config *member, const struct captures *captures, char **text, enum setting setting)
{
    struct buf out = {0};
    for (const char *at = *text; at && *at;) {
        bool is_brace = setting <= IN_URL && (*at == '{' || *at == '}') && at[1] == *at;
        size_t size = is_brace ? 0 : replace_field(captures, at, setting, &out);
        buf_add(&out, at, size ? 0 : is_brace && setting != IN_NAME ? 2 : 1);
        at += size ? size : is_brace ? 2 : 1;
    }
    if (*text)
        *text = *APPEND(member->owned, member->owned_count) = (char *)buf_text(&out);
}

struct member_config *captures_make_member(const struct table_pattern *table_pattern, const struct captures *captures)
{
    struct member_config *member = xcalloc(1, sizeof *member);
    struct rule_config *config = &member->config;
    *config = *table_pattern->config;
    config->watches = xcalloc(config->watch_count, sizeof *config->watches);
    for (size_t i = 0; i < config->watch_count; i++) {
        struct watch_config *watch = &config->watches[i];
        *watch = table_pattern->config->watches[i];
        fill_in(member, captures, &watch->table.database, IN_NAME);
        fill_in(member, captures, &watch->table.name, IN_NAME);
        fill_in(member, captures, &watch->lookup, IN_BACKTICKS);
    }
    member->leader = table_pattern->leader;
    fill_in(member, captures, &member->leader.database, IN_NAME);
    fill_in(member, captures, &member->leader.name, IN_NAME);
    fill_in(member, captures, &config->database, IN_NAME);
    fill_in(member, captures, &config->key, config->for_http ? IN_URL : IN_TEMPLATE);
    fill_in(member, captures, &config->template, config->for_http ? IN_URL : IN_TEMPLATE);
    fill_in(member, captures, &config->value, IN_TEMPLATE);
    fill_in(member, captures, &config->query, IN_BACKTICKS);
    fill_in(member, captures, &config->keys, IN_BACKTICKS);
    fill_in(member, captures, &config->owns, IN_CONDITION);
    return member;
}

void member_config_free(struct member_config *member)
{
    if (!member)
        return;
    free_strings(member->owned, member->owned_count);
    free(member->config.watches);
    free(member);
}
