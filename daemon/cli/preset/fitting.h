/* `init --preset`: finds the application's installs in the database and their keys in the cache, and writes rules. */
#pragma once

#include "cli/init/settings.h"
#include "cli/init/survey.h"
#include "cli/preset/install.h"

struct fitting {
    struct preset preset;
    struct proposals schema; /* only the names */
    struct installs installs;
};

/* With `fitting->preset` loaded, appends the caches and the rules to `out`. Fails if no install can have rules. */
bool fitting_make(struct fitting *fitting, const struct settings *settings, const struct choice *choice,
                  const struct cache_config *cache, struct sql *sql, struct buf *out, struct error *error);
void fitting_free(struct fitting *fitting);

/* A line for each install, or a JSON member with an element for each. */
void fitting_add_text(const struct fitting *fitting, const struct settings *settings, struct buf *out);
void fitting_add_json(const struct fitting *fitting, const struct settings *settings, struct buf *out);

/* Loads the first built-in preset whose application has these tables, if there is one. Free it in any case. */
bool fitting_recognize(struct preset *preset, const struct proposals *schema);
