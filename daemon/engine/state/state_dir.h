/* The daemon's directory: its lock, and the socket on which other stoker commands send it requests. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

struct state_dir {
    int lock, requests;
};

/* Creates the directory if need be, and fails if another daemon has it. Close it even then. */
bool state_dir_open(struct state_dir *dir, const char *path, struct error *error);
void state_dir_close(struct state_dir *dir);

enum request { REQUEST_PREFILL = 'p', REQUEST_FLUSHED = 'f' }; /* of a rule; of a cache */

/* Gives the next request, and the name that it is about; false if none is waiting. */
bool state_dir_take_request(struct state_dir *dir, enum request *request, struct buf *name);

/* For other processes. */
bool state_dir_has_daemon(const char *path);
bool state_dir_request(const char *path, enum request request, const char *name);
