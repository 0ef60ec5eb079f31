/* The watches that the config gives a rule on one table, and how far they can be relied on. */
#pragma once

#include "catalog/binder.h"

struct written_watches {
    struct watch **at; /* the rule's own; the caller frees the array */
    size_t count;
    bool give_keys; /* there are some, and each gives every field, rather than just a `where` or an `ignore` */
    /*
     * The query decodes a field, as in `id = UNHEX(:id)`, and these start from the columns that decide the key, for
     * each way in which it reads the table. So all that they have to get right is the key's spelling.
     */
    bool only_undo_decoding;
    bool are_chosen; /* for the caller to set */
};

struct written_watches written_watches_find(const struct binder *b, const struct watched *watched);
