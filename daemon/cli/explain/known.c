#include "cli/explain/known.h"

#include "base/alloc.h"

struct known *known_find(const struct knowns *knowns, const char *name)
{
    for (size_t i = 0; i < knowns->count; i++)
        if (strcasecmp(knowns->at[i].name, name) == 0)
            return &knowns->at[i];
    return NULL;
}

void known_set(struct knowns *knowns, const char *name, const struct value *value)
{
    struct known *known = known_find(knowns, name);
    if (!known) {
        known = APPEND(knowns->at, knowns->count);
        known->name = xstrdup(name);
    }
    known->is_null = value->state != VALUE_KNOWN;
    known->text.size = 0;
    buf_add_slice(&known->text, known->is_null ? slice_of("") : value->text);
}

void known_free(struct knowns *knowns)
{
    for (size_t i = 0; i < knowns->count; i++) {
        free(knowns->at[i].name);
        buf_free(&knowns->at[i].text);
    }
    free(knowns->at);
    *knowns = (struct knowns){0};
}

const char *known_render(const struct knowns *knowns, const struct template *template, struct buf *out)
{
    struct value values[TEMPLATE_MAX_FIELDS];
    unsigned columns[TEMPLATE_MAX_FIELDS];
    struct buf scratch = {0};
    for (unsigned i = 0; i < template->field_count; i++) {
        const struct known *known = known_find(knowns, template->fields[i].column);
        if (!known || known->is_null)
            return template->fields[i].column;
        values[i] = (struct value){buf_slice(&known->text), VALUE_KNOWN};
        columns[i] = i;
    }
    template_render(template, columns, values, &scratch, out);
    buf_free(&scratch);
    return NULL;
}
