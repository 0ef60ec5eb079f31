/* The simulator's command line. world.h says how it works. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "sim/world.h"

static const char USAGE[] = "usage: sim (--seed N | --seeds FIRST..LAST) [--trace]\n"
                            "           [--without fence|second-pass|late-pass|resync]\n";

static char last_words[64];

/* An assertion of the core's, or a sanitizer, knows no seed. */
static void name_the_seed(int signal_number)
{
    (void)signal_number;
    _exit(write(STDERR_FILENO, last_words, strlen(last_words)) < 0 ? 2 : 1);
}

/* The sanitizers call these. NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
const char *__asan_default_options(void);
const char *__ubsan_default_options(void);

const char *__asan_default_options(void)
{
    return "abort_on_error=1:quarantine_size_mb=16:malloc_context_size=4";
}

const char *__ubsan_default_options(void)
{
    return "abort_on_error=1";
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* Takes a number off the front of the text. */
static bool parse_seed(const char **text, uint64_t *seed)
{
    size_t digits = strspn(*text, "0123456789");
    *seed = strtoull(*text, NULL, 10);
    *text += digits;
    return digits > 0 && digits < 19;
}

static bool parse_range(const char *text, uint64_t *first, uint64_t *last)
{
    if (!parse_seed(&text, first) || strncmp(text, "..", 2) != 0)
        return false;
    text += 2;
    return parse_seed(&text, last) && !*text;
}

static bool parse_omission(const char *text, enum omission *omission)
{
    static const char *const names[] = {[OMIT_FENCE] = "fence",
                                        [OMIT_SECOND_PASS] = "second-pass",
                                        [OMIT_LATE_PASS] = "late-pass",
                                        [OMIT_RESYNC] = "resync"};
    for (*omission = OMIT_FENCE; *omission < COUNT(names); ++*omission)
        if (strcmp(text, names[*omission]) == 0)
            return true;
    return false;
}

int main(int argc, char **argv)
{
    uint64_t first = 1, last = 0;
    enum omission omission = OMIT_NOTHING;
    bool traces = false, is_valid = true;
    for (int i = 1; is_valid && i < argc; i++) {
        const char *option = argv[i];
        if (strcmp(option, "--trace") == 0) {
            traces = true;
            continue;
        }
        const char *value = ++i < argc ? argv[i] : "";
        if (strcmp(option, "--seed") == 0) {
            is_valid = parse_seed(&value, &first) && !*value;
            last = first;
        } else if (strcmp(option, "--seeds") == 0) {
            is_valid = parse_range(value, &first, &last);
        } else {
            is_valid = strcmp(option, "--without") == 0 && parse_omission(value, &omission);
        }
    }
    if (!is_valid || first > last) {
        fputs(USAGE, stderr);
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    signal(SIGABRT, name_the_seed);
#ifndef __SANITIZE_ADDRESS__
    signal(SIGSEGV, name_the_seed);
#endif
    for (uint64_t seed = first; seed <= last; seed++) {
        snprintf(last_words, sizeof last_words, "seed %" PRIu64 ": FAILED: it crashed\n", seed);
        world_run(seed, omission, traces);
    }
    last_words[0] = '\0';
    if (!traces)
        printf("seeds %" PRIu64 "..%" PRIu64 " passed\n", first, last);
    return 0;
}
