/*
 * In a shared Redis structure, an effect's key is the Redis key, a mark, and the member. So a member is ordered, kept
 * in the ledger, matched by a pattern and swept like any other key. The mark says which structure it is.
 */
#pragma once

#include "base/slice.h"

enum structure { STRUCTURE_NONE, STRUCTURE_HASH = 'h', STRUCTURE_SET = 's', STRUCTURE_SORTED_SET = 'z' };

/* For printf(), with the structure. Its colons end a text field. */
#define MEMBER_MARK_FORMAT ":\x1f%c\x1f:"
enum { MEMBER_MARK_SIZE = 5 };

struct member {
    enum structure structure;
    struct slice key, name; /* without a mark, `key` is the whole */
};

static inline struct member member_split(struct slice whole)
{
    for (size_t before = 0; before + MEMBER_MARK_SIZE <= whole.size; before++) {
        const char *at = memchr(whole.data + before + 1, '\x1f', whole.size - before - MEMBER_MARK_SIZE + 1);
        if (!at)
            break;
        before = (size_t)(--at - whole.data);
        if (at[0] == ':' && (at[2] == STRUCTURE_HASH || at[2] == STRUCTURE_SET || at[2] == STRUCTURE_SORTED_SET) &&
            at[3] == '\x1f' && at[4] == ':')
            return (struct member){at[2], {whole.data, before}, slice_after(whole, before + MEMBER_MARK_SIZE)};
    }
    return (struct member){.key = whole};
}

/* Whether the key has the one mark that it should, or none. A row's text could hold another. */
static inline bool member_is_sound(struct slice whole, enum structure expected)
{
    struct member member = member_split(whole);
    return member.structure == expected &&
           (!expected || !member_split(slice_after(whole, member.key.size + 1)).structure);
}
