#include "cli/progress_bar.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"

#define ERASE "\r\x1b[K"
#define NO_WRAP "\x1b[?7l"
#define WRAP_AGAIN "\x1b[?7h"

enum { FIRST_MS = 300, INTERVAL_MS = 100, WIDTH = 20 };

void progress_bar_show(struct progress_bar *bar, uint64_t done, uint64_t total, const char *text)
{
    int64_t now_ms = clock_ms();
    bar->next_ms = bar->next_ms ? bar->next_ms : now_ms + FIRST_MS;
    if (now_ms < bar->next_ms)
        return;
    bar->next_ms = now_ms + INTERVAL_MS;
    if (!(bar->drawn = isatty(STDERR_FILENO)))
        return;
    char gauge[WIDTH + 16] = "";
    int percent = done < total ? (int)(100.0 * (double)done / (double)total) : 100;
    if (total > 0)
        snprintf(gauge, sizeof gauge, "[%-*.*s] %3d%% ", WIDTH, percent * WIDTH / 100, "####################", percent);
    fprintf(stderr, ERASE NO_WRAP "%s%.*s" WRAP_AGAIN "\r", gauge, (int)strcspn(text, "\n\r\x1b"), text);
}

void progress_bar_end(struct progress_bar *bar)
{
    if (bar->drawn)
        fputs(ERASE, stderr);
    bar->drawn = false;
}
