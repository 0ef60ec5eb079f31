/*
 * A key or value template: literal text with {column} or {column|filter|filter} fields. "{{" and "}}" are braces.
 *
 * {'TEXT'|md5} is the digest of a template of its own. Its fields are listed among the outer template's too, so that
 * they are bound like any others. The first of them stands for the digest, and the rest give no text.
 */
#pragma once

#include "base/error.h"
#include "model/row.h"
#include "rules/filter.h"

enum { TEMPLATE_MAX_FIELDS = 64, FIELD_MAX_FILTERS = 4 };

struct field {
    struct buf before; /* the literal text */
    char *column;
    struct filter filters[FIELD_MAX_FILTERS];
    size_t filter_count;
    bool is_hashed;        /* it lies in a digest's text */
    struct digest *digest; /* of which it is the first field; or NULL */
};

/* A zeroed struct is the empty template. */
struct template
{
    struct field *fields;
    size_t field_count;
    struct buf after; /* the literal text at the end */
};

struct digest {
    struct template text;
    struct filter filter;
};

/* Free the template even if this fails. */
bool template_parse(struct template *template, const char *text, struct error *error);
void template_free(struct template *template);

/* The first field of that name, without regard to case; or -1. */
int template_find_field(const struct template *template, const char *name);
/* The literal text at the start, which is all of it if there is no field. */
struct slice template_prefix(const struct template *template);
/* False only if the two can never give the same text. */
bool template_may_meet(const struct template *a, const struct template *b);
/* The fields that lie in the text of a digest, as bits. */
uint64_t template_hashed_fields(const struct template *template);
/* The literal text before a field; with `field_count`, that after the last. */
struct slice template_literal(const struct template *template, size_t index);

/*
 * Appends the text for a row; field i is `values[columns[i]]`. The result is VALUE_NULL if any field is NULL, else
 * VALUE_UNKNOWN if any is unknown; the text is then incomplete. `scratch` is working memory.
 */
enum value_state template_render(const struct template *template, const unsigned *columns, const struct value *values,
                                 struct buf *scratch, struct buf *out);

/* Appends one field's text, after its own filters. `scratch` is working memory. */
void field_render(const struct field *field, struct slice text, struct buf *scratch, struct buf *out);
/* Replaces `text`, a field as rendered, by the column's text. Returns false if that cannot be had. */
bool field_reverse(const struct field *field, const struct column *column, struct buf *text);
/* Whether a key tells the column's text, apart from its letter case. */
bool field_is_reversible(const struct field *field);
/* Whether texts that differ in letter case give the same field. */
bool field_folds_case(const struct field *field);
/* Adds |urlencode if the field's text could change the meaning of a URL or a header. Fails if there is no room. */
bool field_escape_for_url(struct field *field);
