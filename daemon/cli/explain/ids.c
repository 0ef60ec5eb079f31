#include "cli/explain/ids.h"

#include "base/encode.h"
#include "source/literal.h"

struct id_reader {
    struct knowns *knowns;
    const struct template *keys;
    size_t key_count;
    const struct plan *plan;
    struct error *error;
};

static const struct field *find_field(const struct id_reader *reader, const char *name)
{
    for (const struct template *key = reader->keys; key < reader->keys + reader->key_count; key++)
        if (template_find_field(key, name) >= 0)
            return &key->fields[template_find_field(key, name)];
    return NULL;
}

/* A command line cannot hold every byte. */
static bool decode_binary(const struct field *field, const char *text, struct buf *bytes)
{
    bool has_mark = strncasecmp(text, "0x", 2) == 0;
    bool key_has_hex =
        field && field->filter_count > 0 && (field->filters->kind == FILTER_HEX || field->filters->kind == FILTER_UUID);
    struct buf digits = {0};
    for (const char *at = text + (has_mark ? 2 : 0); *at; at++)
        buf_add(&digits, at, *at != '-');
    bool decoded = (has_mark || key_has_hex) && decode_hex(bytes, buf_slice(&digits));
    buf_free(&digits);
    return decoded;
}

static bool can_hold(const struct column *column, struct slice text)
{
    struct buf literal = {0};
    bool valid = literal_add(&literal, column, text);
    buf_free(&literal);
    return valid;
}

static bool take(const struct id_reader *reader, const char *name, const char *text)
{
    const struct table *table = reader->plan->table;
    int index = table_find_column(table, name);
    const struct column *column = index < 0 ? NULL : &table->columns[index];
    struct buf bytes = {0};
    bool is_hex = column && column->kind == COLUMN_BINARY && decode_binary(find_field(reader, name), text, &bytes);
    struct value value = {is_hex ? buf_slice(&bytes) : slice_of(text), VALUE_KNOWN};
    bool valid = !column || can_hold(column, value.text) ||
                 MISCONFIGURED(reader->error, "%s is of type %s, which cannot be \"%s\"", name, column->type, text);
    known_set(reader->knowns, name, &value);
    buf_free(&bytes);
    return valid;
}

/* The field or column that an ID starts with, before a '='; or NULL. */
static const char *name_in(const struct id_reader *reader, const char *id)
{
    const struct table *table = reader->plan->table;
    struct buf name = {0};
    buf_add(&name, id, strcspn(id, "="));
    const struct field *field = find_field(reader, buf_text(&name));
    int column = table_find_column(table, buf_text(&name));
    buf_free(&name);
    if (!strchr(id, '='))
        return NULL;
    return field ? field->column : column >= 0 ? table->columns[column].name : NULL;
}

static bool take_in_order(const struct id_reader *reader, struct texts ids)
{
    const struct template *key = reader->keys;
    const char *names[TEMPLATE_MAX_FIELDS];
    struct buf list = {0};
    size_t count = 0;
    while (key->field_count == 0 && key + 1 < reader->keys + reader->key_count)
        key++;
    for (size_t i = 0; i < key->field_count; i++) {
        if (template_find_field(key, key->fields[i].column) == (int)i) {
            names[count++] = key->fields[i].column;
            buf_printf(&list, " {%s}", key->fields[i].column);
        }
    }
    bool valid = ids.count == count;
    if (!valid && count == 0)
        error_set(reader->error, ERROR_CONFIG, "its key is a constant, so it takes no ID");
    else if (!valid)
        error_set(reader->error, ERROR_CONFIG, "it takes %zu ID%s, not %zu: give%s, or NAME=VALUE for each", count,
                  count == 1 ? "" : "s", ids.count, buf_text(&list));
    for (size_t i = 0; valid && i < count; i++)
        valid = take(reader, names[i], ids.at[i]);
    buf_free(&list);
    return valid;
}

bool ids_read(struct knowns *knowns, struct texts ids, const struct template *keys, size_t key_count,
              const struct plan *plan, struct error *error)
{
    struct id_reader reader = {knowns, keys, key_count, plan, error};
    bool are_named = ids.count > 0;
    for (size_t i = 0; i < ids.count; i++)
        are_named = are_named && name_in(&reader, ids.at[i]);
    if (!are_named)
        return take_in_order(&reader, ids);
    for (size_t i = 0; i < ids.count; i++)
        if (!take(&reader, name_in(&reader, ids.at[i]), strchr(ids.at[i], '=') + 1))
            return false;
    return true;
}
