/* The findings about a row, one for each of its keys, as text or as JSON. */
#pragma once

#include "cli/explain/finding.h"

void output_as_text(const struct subject *subject, const struct finding *findings, struct buf *out);
void output_as_json(const struct subject *subject, const struct finding *findings, struct buf *out);

/* The most severe of the verdicts. */
enum verdict findings_verdict(const struct subject *subject, const struct finding *findings);

/* A line of the text: a label, and any bytes. */
void output_add_line(struct buf *out, const char *label, struct slice bytes);
