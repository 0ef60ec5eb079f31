/* The key and flags of a meta command. A flag is a letter, with a token joined to some: "T30", "v". */
#pragma once

#include "base/buf.h"
#include "store/store.h"

struct meta_flags {
    struct slice key;   /* with `b`, it points into `decoded_key` */
    struct slice words; /* the flags as sent: a reply follows their order */
    uint64_t letters;
    int32_t exptime, exptime_if_created, refresh_below; /* T, N, R */
    uint32_t client_flags;                              /* F */
    uint64_t cas, new_cas, delta, initial;              /* C, E, D, J */
    char mode;                                          /* M, or 0 */
    struct slice opaque;                                /* O, with its letter */
    char decoded_key[STORE_MAX_KEY];
};

/* `key` is within the store's limits. Returns NULL, or memcached's line for the mistake. */
const char *meta_flags_read(struct meta_flags *flags, struct slice key, struct slice words);

/* NULL, or the line for an opaque token that is too long. memcached looks for this mistake last. */
const char *meta_flags_check_opaque(const struct meta_flags *flags);

static inline bool meta_has(const struct meta_flags *flags, char letter)
{
    return flags->letters >> (letter - 'A') & 1;
}

/* The cas that the client chose for an item that this request changes, or NULL. */
static inline const uint64_t *meta_new_cas(const struct meta_flags *flags)
{
    return meta_has(flags, 'E') ? &flags->new_cas : NULL;
}
