/* One line a message on standard error, from any thread. Never log a password, a row's value or a statement. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

void log_write(const char *level, const char *format, ...) __attribute__((format(printf, 2, 3)));

#define log_info(...) log_write("info", __VA_ARGS__)
#define log_warn(...) log_write("warning", __VA_ARGS__)
#define log_error(...) log_write("error", __VA_ARGS__)

/* Throttles a recurring message: true the first time, then once in ten seconds. `*next_ms` starts at 0. */
bool log_due(int64_t *next_ms);

/* Before any thread starts. */
void log_use_json(bool json);
