/*
 * With binlog_row_value_options=PARTIAL_JSON, an update logs a list of changes in place of the new document. A change
 * is an operation byte, a path such as $.items[3]."unit price", and a binary JSON value unless it is a removal.
 *
 * The changes are made in the document's text, which is easy to walk because stoker printed it: elements are parted by
 * ", ", a key is followed by ": ", and keys are sorted by length and then by bytes. A key with an escape sorts by other
 * bytes than it shows, so a path that leads past one is refused.
 */
#include "binlog/json_diff.h"

#include "base/cursor.h"
#include "base/encode.h"
#include "binlog/json.h"

enum operation { REPLACE, INSERT, REMOVE };
enum { MAX_WALKED = 64 << 20 }; /* bytes; beyond that, reading the row is quicker than holding up the stream */

/* One step of a path. */
struct leg {
    char bracket; /* that opens the container which it steps into */
    struct slice key;
    size_t index;
};

/* The offsets of an element of a container. If there is no such element, all are where it would be inserted. */
struct element {
    size_t start, value, end;
};

static size_t span_until(struct slice text, const char *stops)
{
    size_t size = 0;
    while (size < text.size && !strchr(stops, text.data[size]))
        size++;
    return size;
}

static bool take_byte(struct slice *path, char byte)
{
    bool is_next = path->size > 0 && path->data[0] == byte;
    *path = slice_after(*path, is_next);
    return is_next;
}

static bool take_leg(struct slice *path, struct leg *leg)
{
    if (take_byte(path, '[')) {
        *leg = (struct leg){.bracket = '['};
        size_t digits = slice_span(*path, "0123456789");
        for (size_t i = 0; i < digits; i++)
            leg->index = leg->index * 10 + (size_t)(path->data[i] - '0');
        *path = slice_after(*path, digits);
        return digits < 10 && take_byte(path, ']');
    }
    if (!take_byte(path, '.'))
        return false;
    bool is_quoted = take_byte(path, '"');
    *leg = (struct leg){'{', .key = {path->data, span_until(*path, is_quoted ? "\"\\" : ".[\\")}};
    *path = slice_after(*path, leg->key.size);
    return !is_quoted || take_byte(path, '"');
}

/* The offset of the quote that ends the string which starts at `at`. */
static size_t find_closing_quote(const char *text, size_t at)
{
    for (at++; text[at] != '"'; at++)
        at += text[at] == '\\';
    return at;
}

static bool is_closing(char byte)
{
    return byte == '}' || byte == ']';
}

/* The end of a value that is in a container. */
static size_t find_end(const char *text, size_t at)
{
    for (size_t depth = 0; depth > 0 || (text[at] != ',' && !is_closing(text[at])); at++) {
        if (text[at] == '"')
            at = find_closing_quote(text, at);
        else if (text[at] == '{' || text[at] == '[')
            depth++;
        else if (is_closing(text[at]))
            depth--;
    }
    return at;
}

/* Moves `element` on to the one that `leg` names within its value. */
static bool step_into(const char *text, const struct leg *leg, struct element *element)
{
    size_t at = element->value + 1;
    if (text[element->value] != leg->bracket)
        return false;
    for (size_t index = 0; !is_closing(text[at]); index++) {
        size_t value = at;
        int order = index < leg->index ? -1 : 0;
        if (leg->bracket == '{') {
            struct slice key = {text + at + 1, find_closing_quote(text, at) - at - 1};
            if (slice_has(key, '\\'))
                return false;
            order = slice_compare(key, leg->key);
            value += key.size + strlen("\"\": ");
        }
        if (order > 0)
            break;
        *element = (struct element){at, value, find_end(text, value)};
        if (order == 0)
            return true;
        at = element->end + (text[element->end] == ',' ? 2 : 0);
    }
    *element = (struct element){at, at, at};
    return true;
}

/* Finds the element that a path names, and its last leg. */
static bool find_element(struct slice text, struct slice path, struct element *element, struct leg *leg)
{
    *element = (struct element){0, 0, text.size};
    bool found = take_byte(&path, '$');
    do
        found = found && element->end > element->start && take_leg(&path, leg) && step_into(text.data, leg, element);
    while (found && path.size > 0);
    return found;
}

static void splice(struct buf *text, size_t from, size_t to, struct slice with)
{
    buf_reserve(text, with.size);
    memmove(text->data + from + with.size, text->data + to, text->size - to);
    memcpy(text->data + from, with.data, with.size);
    text->size += with.size - (to - from);
}

static void remove_element(struct buf *text, struct element element)
{
    if (text->data[element.end] == ',')
        element.end += 2;
    else if (text->data[element.start - 1] == ' ')
        element.start -= 2;
    splice(text, element.start, element.end, slice_of(""));
}

static bool insert_element(struct buf *text, size_t at, const struct leg *leg, struct slice value, struct buf *scratch)
{
    bool is_last = is_closing(text->data[at]);
    if (is_last && text->data[at - 1] != leg->bracket)
        buf_add_text(scratch, ", ");
    if (leg->bracket == '{') {
        encode_json(scratch, leg->key);
        buf_add_text(scratch, ": ");
    }
    if (!json_add_text(scratch, value, false))
        return false;
    buf_add_text(scratch, is_last ? "" : ", ");
    splice(text, at, at, buf_slice(scratch));
    return true;
}

static bool apply_next(struct buf *text, struct cursor *in, struct buf *scratch)
{
    uint64_t operation = cursor_le(in, 1);
    struct slice path = cursor_take(in, cursor_packed(in));
    struct slice value = cursor_take(in, operation == REMOVE ? 0 : cursor_packed(in));
    struct element element;
    struct leg leg;
    scratch->size = 0;
    if (in->failed || operation > REMOVE || !find_element(buf_slice(text), path, &element, &leg))
        return false;
    bool exists = element.end > element.start;
    if (operation == INSERT)
        return (!exists || leg.bracket == '[') && insert_element(text, element.start, &leg, value, scratch);
    if (!exists || (operation == REPLACE && !json_add_text(scratch, value, false)))
        return false;
    if (operation == REPLACE)
        splice(text, element.value, element.end, buf_slice(scratch));
    else
        remove_element(text, element);
    return true;
}

bool json_diff_apply(struct buf *text, struct slice changes)
{
    struct cursor in = cursor_over(changes);
    struct buf scratch = {0};
    bool applied = true;
    for (size_t walked = 0; applied && cursor_left(&in) > 0; walked += text->size)
        applied = walked < MAX_WALKED && apply_next(text, &in, &scratch);
    buf_free(&scratch);
    return applied;
}
