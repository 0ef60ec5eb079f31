/* A capture is what a {field} of a table pattern matches in a table's name. These write captures into a rule. */
#pragma once

#include "rules/table_pattern.h"

struct captures {
    const struct template *names;
    struct slice texts[TEMPLATE_MAX_FIELDS];
};

/* Takes "|digits" out of a pattern's fields, as no template knows it. Returns a bit for each field that had it. */
uint64_t captures_strip_digits(struct buf *text);
/* The pattern's rule with the captures written in, each escaped for its place. */
struct member_config *captures_make_member(const struct table_pattern *table_pattern, const struct captures *captures);
