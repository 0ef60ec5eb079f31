#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>

#include "base/clock.h"

void log_write(const char *level, const char *format, ...)
{
    char text[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    for (char *c = text; *c; c++) /* a name from a server must not forge a line */
        if ((unsigned char)*c < ' ')
            *c = '?';

    struct timespec now;
    struct tm utc;
    char stamp[32];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(stamp, sizeof stamp, "%FT%T", gmtime_r(&now.tv_sec, &utc));
    fprintf(stderr, "%s.%03ldZ %s: %s\n", stamp, now.tv_nsec / 1000000, level, text);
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
    (void)json;
}
