/* The daemon's directory: its lock, and the socket on which other stoker commands ask it for a prefill. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

struct state_dir {
    int lock, requests;
};

/* Creates the directory if need be, and fails if another daemon has it. Close it even then. */
bool state_dir_open(struct state_dir *dir, const char *path, struct error *error);
void state_dir_close(struct state_dir *dir);

/* Puts the rule name of the next request in `name`; false if none is waiting. */
bool state_dir_take_request(struct state_dir *dir, struct buf *name);

/* For other processes. */
bool state_dir_has_daemon(const char *path);
bool state_dir_request_prefill(const char *path, const char *rule_name);
