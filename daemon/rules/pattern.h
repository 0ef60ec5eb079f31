/* The set of keys that a key template can produce. A resync touches no key outside it. */
#pragma once

#include "model/member.h"
#include "rules/condition.h"
#include "rules/shape.h"

struct pattern {
    char *text; /* the template, as written */
    struct template template;
    char shapes[TEMPLATE_MAX_FIELDS + 1]; /* a letter for each field */
    enum structure structure;             /* of the member that it ends with, if any */
    struct pattern *holder;               /* with a member, the pattern of the Redis key alone; else NULL */
    bool stops_at_colons;                 /* a field is text that matches no ':' */
    char *owns_text;
    struct condition *owns; /* over the fields: which of the keys are this daemon's; NULL for all */
};

/* Returns NULL if `text` is not a template with that many shapes. */
struct pattern *pattern_new(const char *text, const char *shapes);
/* Sets `owns`, unless the text is NULL. */
bool pattern_restrict(struct pattern *pattern, const char *owns, struct error *error);
struct pattern *pattern_copy(const struct pattern *pattern);
void pattern_free(struct pattern *pattern);

/* The pattern of the keys as the cache lists them: for a member of a Redis structure, that of the structure. */
static inline const struct pattern *pattern_of_key(const struct pattern *pattern)
{
    return pattern->holder ? pattern->holder : pattern;
}

bool pattern_equal(const struct pattern *a, const struct pattern *b);

/* Whether keys of the pattern can be members of this Redis key, as such a structure. */
bool pattern_lies_in(const struct pattern *pattern, struct slice key, enum structure structure);
/* On a match, `fields` gets the text of each field, unless it is NULL. */
bool pattern_match(const struct pattern *pattern, struct slice key, struct slice *fields);
/* Whether a key that matches can start with this text. */
bool pattern_match_head(const struct pattern *pattern, struct slice head);
/* Whether the key matches, but is left to another daemon. */
bool pattern_disowns(const struct pattern *pattern, struct slice key);
/* Whether the key matches, and is this daemon's. */
bool pattern_covers(const struct pattern *pattern, struct slice key);
/* Whether the key would match if text fields could hold ':'. */
bool pattern_match_with_colons(const struct pattern *pattern, struct slice key);
/* As pattern_match(), but text field i may hold ':' if bit i is set. */
bool pattern_match_with_colons_in(const struct pattern *pattern, uint64_t colon_fields, struct slice key,
                                  struct slice *fields);

/* As pattern_match(), for a key that is known to be the rule's, and whose text fields may therefore hold ':'. */
bool pattern_read_fields(const struct pattern *pattern, struct slice key, struct slice *fields);

/* Whether different field values can give the same key; if so, names the two fields whose border is unclear. */
bool pattern_is_ambiguous(const struct pattern *pattern, size_t *first, size_t *second);
/* The same for a template whose fields have these shapes. */
bool shapes_are_ambiguous(const struct template *template, const char *shapes, size_t *first, size_t *second);
