/* Appends an adoption to `out`, as a config's rules or as a summary. Neither shows a value or a key's field. */
#pragma once

#include "cli/adopt/adoption.h"

/* The config's `rules`, and comments on the shapes that have none. */
void report_add_rules(struct buf *out, const struct adoption *adoption);
/* Lines on what was found in the cache. */
void report_add_summary(struct buf *out, const struct adoption *adoption);
/* The same, as members of a JSON object that has begun. */
void report_add_json(struct buf *out, const struct adoption *adoption);
