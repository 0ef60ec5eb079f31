/*
 * One line a message on standard error, from any thread. Never log a password, a row's value or a statement.
 *
 * Each call site may write LOG_BURST lines at once, and then LOG_RATE a second. Lines beyond that are left out and
 * counted, except for an error whose text is new.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { LOG_BURST = 5000, LOG_RATE = 10, LOG_OMISSIONS_MS = 5000 };

enum log_level { LOG_LEVEL_INFO, LOG_LEVEL_WARNING, LOG_LEVEL_ERROR, LOG_LEVELS };

/* Private to log.c. */
struct log_site {
    int64_t full_at_ms; /* when its allowance will be whole again */
    uint64_t omitted;
    int64_t report_at_ms;
    char last_omitted[200];
    enum log_level last_level;
    struct log_site *next; /* among those with omissions to report */
};

void log_write_at(struct log_site *site, enum log_level level, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#define log_write(level, ...)                                                                                          \
    do {                                                                                                               \
        static struct log_site log_site;                                                                               \
        log_write_at(&log_site, level, __VA_ARGS__);                                                                   \
    } while (0)
#define log_info(...) log_write(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_warn(...) log_write(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_error(...) log_write(LOG_LEVEL_ERROR, __VA_ARGS__)

/* Throttles a recurring message: true the first time, then once in ten seconds. `*next_ms` starts at 0. */
bool log_due(int64_t *next_ms);

/* Before any thread starts. */
void log_use_json(bool json);

/* Call often. Says how many lines each site has left out, LOG_OMISSIONS_MS after the first; the exit says the rest. */
void log_tick(int64_t now_ms);

/* Since the start, whether or not they were left out. */
uint64_t log_count(enum log_level level);
uint64_t log_count_omitted(void);
