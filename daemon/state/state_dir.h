/* The daemon's directory: its lock, its small files, and the socket on which other stoker commands talk to it. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

struct state_dir {
    int lock, listener;
};

/* Creates the directory if need be, and fails if another daemon has it. Close it even then. */
bool state_dir_open(struct state_dir *dir, const char *path, struct error *error);
void state_dir_close(struct state_dir *dir);

/* For other processes. The first returns a socket, or -1 with errno set. */
int state_dir_connect(const char *path);
bool state_dir_has_daemon(const char *path);

/* Appends one of its small files to `out`. On failure, errno has the cause. */
bool state_dir_read(const char *path, const char *name, struct buf *out);
/* Replaces one durably. */
bool state_dir_write(const char *path, const char *name, struct slice contents, struct error *error);
