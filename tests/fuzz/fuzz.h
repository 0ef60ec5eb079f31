/*
 * What the fuzz targets share. An input is a list of parts between separators, so that a mutation can grow one part
 * without having to mend a length.
 */
#pragma once

#include "base/alloc.h"
#include "base/cursor.h"
#include "model/row.h"

#define PART_SEPARATOR "~~~"

/* The first byte of an input of fuzz_events.c, then the second byte of each of its events. */
enum { STREAM_CHECKSUMS = 1, STREAM_GTIDS = 2 };
enum { FRAME_IN_PAYLOAD = 1, FRAME_ZSTD = 2, FRAME_NONE = 4, FRAME_TOO_LARGE = 8 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(property) ((property) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #property))
_Noreturn void fuzz_fail(const char *file, int line, const char *property);

/* Parts are copied with no slack, so that ASan sees a read past the end of one. They last until parts_free(). */
struct parts {
    struct slice rest;
    char **copies;
    size_t copy_count;
};

struct parts parts_of(const uint8_t *data, size_t size);
void parts_free(struct parts *parts);
/* After the last part, these give empty ones. */
struct slice parts_next(struct parts *parts);
char *parts_next_text(struct parts *parts);

/* Whether the text is one JSON value. Bytes beyond ASCII pass unchecked, as the database vouches for those. */
bool is_json(struct slice text);

/* Plays parts to a client of a new store. `check_replies` sees each batch of output. */
void converse(struct parts *parts, bool binary, void (*check_replies)(struct slice output));
