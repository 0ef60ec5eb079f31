/* Reads the config again and tries its rules on the source, on a thread, so that the stream goes on meanwhile. */
#pragma once

#include "base/thread.h"
#include "core/route_names.h"
#include "source/server.h"

struct reloader {
    const char *path;
    struct config config;   /* the first, with the latest rules that were good */
    struct config **loaded; /* every config that was taken, as retired rules still point into theirs */
    size_t loaded_count;
    struct error problem; /* why the last reload failed; empty text if it did not */

    struct thread thread;
    char followed[SERVER_IDENTITY_SIZE];
    bool running;
    atomic_bool again; /* another reload was asked for while this one was running */
    atomic_bool finished;
    struct config *candidate; /* once finished; NULL if it is no good */
    struct route_names held;  /* the candidate's new routes whose keys could not be checked in time */
    struct error error;
};

/* `first` must outlive the reloader. */
void reloader_init(struct reloader *reloader, const char *path, const struct config *first);
void reloader_free(struct reloader *reloader);

/* While no source answers, the reload waits for one. `followed` is the identity of the server to prefer. */
void reloader_start(struct reloader *reloader, const char *followed);
/* Reports a reload that has failed. Returns whether there are new rules to take. */
bool reloader_has_rules(struct reloader *reloader);
/* Puts those rules in `config`. */
void reloader_take(struct reloader *reloader);
