/* The state file. The input is its text, which is tried as it is and then with the right checksum after it. */
#include <inttypes.h>
#include <xxhash.h>

#include "core/checkpoint.h"
#include "fuzz/fuzz.h"
#include "rules/pattern.h"

static void check_round_trip(const struct checkpoint *loaded)
{
    struct checkpoint again;
    struct buf first = {0}, second = {0};
    struct error error;
    checkpoint_format(loaded, &first);
    REQUIRE(checkpoint_parse(&again, buf_slice(&first), &error) == CHECKPOINT_LOADED);
    checkpoint_format(&again, &second);
    REQUIRE(slice_equal(buf_slice(&first), buf_slice(&second)));
    checkpoint_free(&again);
    buf_free(&first);
    buf_free(&second);
}

/* As a start does for a rule that is gone. The cursor stands in for a listed key. */
static void restore_route(const struct saved_route *route)
{
    enum { MAX_FIELDS = 3 }; /* matching more can be slow, and fuzz_template.c does that */
    struct pattern *pattern = pattern_new(route->template, route->shapes);
    struct error error;
    if (pattern && pattern_restrict(pattern, *route->owns ? route->owns : NULL, &error) &&
        pattern->template.field_count <= MAX_FIELDS)
        pattern_covers(pattern, slice_of(route->cursor));
    pattern_free(pattern);
}

static void load(struct slice text)
{
    struct checkpoint loaded;
    struct error error;
    if (checkpoint_parse(&loaded, text, &error) != CHECKPOINT_LOADED) {
        REQUIRE(!loaded.identity && loaded.route_count == 0);
        return;
    }
    check_round_trip(&loaded);
    for (size_t i = 0; i < loaded.route_count; i++)
        restore_route(&loaded.routes[i]);
    checkpoint_free(&loaded);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buf sealed = {0};
    buf_add(&sealed, data, size);
    buf_printf(&sealed, "\nend %" PRIu64 "\n", XXH3_64bits(data, size));
    load((struct slice){(const char *)data, size});
    load(buf_slice(&sealed));
    buf_free(&sealed);
    return 0;
}
