/* The files of the status page, which the build takes from page/. */
#pragma once

#include "base/slice.h"

struct asset {
    const char *path, *type;
    struct slice body;
};

/* NULL if none has this path. */
const struct asset *asset_find(const char *path);
