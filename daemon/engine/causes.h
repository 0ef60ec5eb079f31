/*
 * The causes of a resync after which each cached key still has its row. Where keys cannot be listed, only the keys of
 * rows can be reached, so every other cause may leave stale ones. A cause is matched by how it starts.
 */
#pragma once

#include "base/alloc.h"
#include "base/slice.h"

#define CAUSE_FIRST_START "a first start"
#define CAUSE_NEW_RULE "the rule is new or has changed"
#define CAUSE_STILL_OWED "it was still owed when stoker stopped"
#define CAUSE_NEW_LIFE "the cache was restarted, replaced or flushed"
#define CAUSE_UNPROVEN "rows written while the table's definition was changing"
#define CAUSE_RESTART "the source restarted, and could have lost commits"
#define CAUSE_NEW_SOURCE "a change of source server, with no commit lost"
#define CAUSE_TAKEOVER "a takeover, after which another daemon may still have written"
#define CAUSE_OPERATOR "an operator asked for it"
#define CAUSE_ALTER "ALTER TABLE on "

static inline bool cause_keeps_rows(const char *cause)
{
    static const char *const causes[] = {CAUSE_FIRST_START, CAUSE_NEW_RULE, CAUSE_STILL_OWED, CAUSE_NEW_LIFE,
                                         CAUSE_UNPROVEN,    CAUSE_RESTART,  CAUSE_NEW_SOURCE, CAUSE_ALTER,
                                         CAUSE_TAKEOVER,    CAUSE_OPERATOR};
    for (size_t i = 0; i < COUNT(causes); i++)
        if (slice_starts(slice_of(cause), slice_of(causes[i])))
            return true;
    return false;
}
