/*
 * Delete rules for the keys that an application already caches, for `init --adopt`. It only reads.
 *
 *     verdicts.c ──> trial.c      for each group of keys, tries ways to read it against the tables that it may name
 *                    ├─> words.c      what the key's words say
 *                    ├─> key_layout.c the sampled keys and their values
 *                    └─> match.c      their rows
 *     client.c                    the prefix, and the client that put the keys where they are
 *     others.c, report.c          the text
 */
#pragma once

#include "cli/adopt/verdicts.h"
#include "cli/init/settings.h"

/* A zeroed struct is empty. */
struct adoption {
    struct settings settings; /* a shallow copy of those given, with what has been found */
    struct verdicts verdicts;
    struct buf prefix; /* the cache's */
    size_t found_size; /* how much of its end was found, and so still starts the keys in `verdicts` */
    struct buf notes;  /* lines about the cache, for people */
    struct others {
        struct other {
            struct buf shape;
            const char *why;
            uint64_t count;
        } * at;
        size_t count;
        uint64_t unlisted; /* keys */
    } others;
};

/* `cache` is as the settings describe it. It is no failure to adopt nothing. Free the adoption in any case. */
bool adoption_make(struct adoption *adoption, const struct settings *given, const struct cache_config *cache,
                   const struct proposals *tables, struct sql *sql, struct error *error);
void adoption_free(struct adoption *adoption);

/* Sets the prefix and the client, given the cache as it was sampled. */
void adoption_find_client(struct adoption *adoption, const struct cache_config *cache);
/* Lists the shapes that have no rule, without the words that may be somebody's data. */
void adoption_list_others(struct adoption *adoption, const struct proposals *tables);
