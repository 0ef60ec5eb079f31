/* Reads a libconfig group through a table that declares each option once. */
#pragma once

#include <libconfig.h>

#include "config/config.h"

enum option_type {
    OPTION_TEXT,      /* char *, with ${VARIABLE} expanded */
    OPTION_TEMPLATE,  /* char *, as written */
    OPTION_TEXTS,     /* struct texts, from a list or one string, expanded */
    OPTION_TEMPLATES, /* struct texts, as written */
    OPTION_PAIRS,     /* struct pairs, from a group of texts, as written */
    OPTION_FLAG,      /* bool */
    OPTION_NUMBER,    /* int64_t, as are the next two */
    OPTION_DURATION,  /* milliseconds; a bare number is seconds */
    OPTION_SIZE,      /* bytes */
    OPTION_GROUPS,    /* const config_setting_t *: one group or a list of them, for the caller to read */
};

struct option {
    const char *name;
    enum option_type type;
    void *target;
    const char *fallback;         /* the default, as a user would write it; NULL leaves the target alone */
    const char *lowest, *highest; /* for the int64_t types, likewise */
    bool required;
};

/* The state of reading one file. */
struct parser {
    struct config *config; /* owns what is read */
    struct problems *problems;
};

/*
 * Blames every mistake in the group. The table ends with a NULL name. An option that is plainly misspelt is blamed and
 * then read as what was meant; any other mistake is a failure.
 */
bool options_read(struct parser *parser, const config_setting_t *group, const struct option *options);
/* The same, but it gets past unknown options, and bad flags and numbers. Not for a group that says how to connect. */
bool options_salvage(struct parser *parser, const config_setting_t *group, const struct option *options);

/* Finds `text`, which was read for the option `name`, among choices that end with NULL. */
bool option_choose(struct parser *parser, const config_setting_t *group, const char *name, const char *text,
                   const char *const *choices, unsigned *index);

/* How many groups an OPTION_GROUPS setting holds, which may be NULL; and one of them. */
size_t groups_count(const config_setting_t *setting);
const config_setting_t *groups_get(const config_setting_t *setting, size_t index);

/* Adds an error, at the line of `group`'s member `name`, or of `group` if it has none. */
void parser_blame(struct parser *parser, const config_setting_t *group, const char *name, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
#define REJECT(...) (parser_blame(__VA_ARGS__), false)

struct origin parser_origin(struct parser *parser, const config_setting_t *group);

/* Hands a heap allocation to the config, and returns it. */
void *parser_own(struct parser *parser, void *memory) __attribute__((returns_nonnull));
