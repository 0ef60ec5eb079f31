/* What the engine's thread does whenever it would block. */
#pragma once

#include <stdbool.h>

enum { BUSY_TICK_MS = 4 };

/* The engine's waiter (base/wait.h); `context` is the engine. */
bool tend_while_waiting(void *context, int fd, short events, int timeout_ms);
