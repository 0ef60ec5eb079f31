/* Nothing here allocates, so that "out of memory" can be logged: each buffer has a fixed size that fits any message. */
#include "base/log.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/printable.h"

enum { LONGEST_MESSAGE = 2048, REMEMBERED_ERRORS = 4096, LINE_COST_MS = 1000 / LOG_RATE };

static const char *const LEVEL_NAMES[LOG_LEVELS] = {"info", "warning", "error"};

static struct {
    bool json;
    _Atomic uint64_t counts[LOG_LEVELS], omitted;

    pthread_mutex_t lock;               /* over the rest, and every site */
    struct log_site *_Atomic omitting;  /* may be tested without the lock */
    uint64_t errors[REMEMBERED_ERRORS]; /* hashes of texts that were written */
} logger = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void format_time(char *out, size_t size)
{
    struct timespec now;
    struct tm utc;
    clock_gettime(CLOCK_REALTIME, &now);
    size_t used = strftime(out, size, "%FT%T", gmtime_r(&now.tv_sec, &utc));
    snprintf(out + used, size - used, ".%03dZ", (int)(now.tv_nsec / 1000000));
}

/* Call with the lock held. */
static void write_line(enum log_level level, const char *message)
{
    static char text_room[PRINTABLE_GROWTH * LONGEST_MESSAGE + 8], json_room[2 * sizeof text_room];
    static struct buf text = {text_room, 0, sizeof text_room}, json = {json_room, 0, sizeof json_room};
    char stamp[40];
    text.size = json.size = 0;
    format_time(stamp, sizeof stamp);
    printable_line(&text, slice_of(message));
    if (logger.json) {
        json_add_string(&json, buf_slice(&text)); /* encode_json() may reserve more room than it uses */
        fprintf(stderr, "{\"time\":\"%s\",\"level\":\"%s\",\"message\":%s}\n", stamp, LEVEL_NAMES[level],
                buf_text(&json));
    } else {
        fprintf(stderr, "%s %s: %s\n", stamp, LEVEL_NAMES[level], buf_text(&text));
    }
}

static bool spend_allowance(struct log_site *site, int64_t now_ms)
{
    int64_t full_at_ms = (site->full_at_ms > now_ms ? site->full_at_ms : now_ms) + LINE_COST_MS;
    if (full_at_ms > now_ms + LOG_BURST * LINE_COST_MS)
        return false;
    site->full_at_ms = full_at_ms;
    return true;
}

/* Returns whether the error is new. One whose hash has been overwritten counts as new, and so is logged again. */
static bool note_error(const char *message)
{
    uint64_t hash = XXH3_64bits(message, strlen(message)), *place = &logger.errors[hash % REMEMBERED_ERRORS];
    bool is_new = *place != hash;
    *place = hash;
    return is_new;
}

static void omit(struct log_site *site, enum log_level level, const char *message, int64_t now_ms)
{
    logger.omitted++;
    site->last_level = level;
    snprintf(site->last_omitted, sizeof site->last_omitted, "%.*s", (int)sizeof site->last_omitted - 1, message);
    if (site->omitted++ > 0)
        return;
    site->report_at_ms = now_ms + LOG_OMISSIONS_MS;
    site->next = logger.omitting;
    logger.omitting = site;
}

void log_write_at(struct log_site *site, enum log_level level, const char *format, ...)
{
    char message[LONGEST_MESSAGE];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);

    int64_t now_ms = clock_ms();
    logger.counts[level]++;
    pthread_mutex_lock(&logger.lock);
    bool is_new_error = level == LOG_LEVEL_ERROR && note_error(message);
    if (spend_allowance(site, now_ms) || is_new_error)
        write_line(level, message);
    else
        omit(site, level, message, now_ms);
    pthread_mutex_unlock(&logger.lock);
}

static void report_omissions(struct log_site *site)
{
    char message[LONGEST_MESSAGE];
    snprintf(message, sizeof message, "left out %" PRIu64 " lines like this one: %s", site->omitted,
             site->last_omitted);
    write_line(site->last_level, message);
    site->omitted = 0;
}

void log_tick(int64_t now_ms)
{
    if (!logger.omitting)
        return;
    pthread_mutex_lock(&logger.lock);
    struct log_site *waiting = NULL;
    for (struct log_site *site = logger.omitting, *next; site; site = next) {
        next = site->next;
        if (now_ms >= site->report_at_ms) {
            report_omissions(site);
        } else {
            site->next = waiting;
            waiting = site;
        }
    }
    logger.omitting = waiting;
    pthread_mutex_unlock(&logger.lock);
}

__attribute__((destructor)) static void report_at_exit(void)
{
    log_tick(INT64_MAX);
}

bool log_due(int64_t *next_ms)
{
    int64_t now = clock_ms();
    if (now < *next_ms)
        return false;
    *next_ms = now + 10000;
    return true;
}

void log_use_json(bool json)
{
    logger.json = json;
}

uint64_t log_count(enum log_level level)
{
    return logger.counts[level];
}

uint64_t log_count_omitted(void)
{
    return logger.omitted;
}
