/* Writes checkpoints on its own thread, so that the stream never waits for the disk. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

struct saver;

/* `bell` is rung after each attempt. */
struct saver *saver_start(const char *state_dir, int bell);
/* Finishes a write that has begun. */
void saver_stop(struct saver *saver);

/* Only while it is not busy. Text equal to what is on disk is not written again. */
void saver_submit(struct saver *saver, struct slice text);
bool saver_busy(struct saver *saver);
/* Only while it is not busy: whether the last text is on disk. */
bool saver_succeeded(struct saver *saver, struct error *error);
