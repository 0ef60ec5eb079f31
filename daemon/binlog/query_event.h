/* A query event: a statement's text, and as much of its session as it takes to read that text. */
#pragma once

#include "binlog/event.h"
#include "binlog/inflate.h"
#include "sql/statement.h"

/* The statement borrows the event's bytes, or `scratch` if it was compressed. Returns false if malformed. With
 * `*too_large`, its text is of no use. */
bool query_event_parse(struct statement *statement, const struct event *event, struct libdeflate_decompressor *inflater,
                       struct buf *scratch, bool *too_large);
