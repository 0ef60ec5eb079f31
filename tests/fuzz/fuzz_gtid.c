/* GTID sets. The parts are a MySQL set as text, another in binary, and a MariaDB position. */
#include "fuzz/fuzz.h"
#include "model/gtid.h"

static void require_equal(const struct gtid_set *a, const struct gtid_set *b)
{
    REQUIRE(a->count == b->count && gtid_set_covers(a, b) && gtid_set_covers(b, a));
    for (size_t i = 0; i < a->count; i++)
        REQUIRE(a->ranges[i].server_id == b->ranges[i].server_id);
}

static void check_round_trips(const struct gtid_set *set)
{
    struct gtid_set parsed = {0}, decoded = {0};
    struct buf text = {0}, bytes = {0};
    gtid_set_format(set, &text);
    REQUIRE(gtid_set_parse(&parsed, buf_text(&text), set->mariadb));
    require_equal(set, &parsed);
    if (!set->mariadb) {
        gtid_set_encode(set, &bytes);
        REQUIRE(gtid_set_decode(&decoded, buf_slice(&bytes)));
        require_equal(set, &decoded);
    }
    gtid_set_free(&parsed);
    gtid_set_free(&decoded);
    buf_free(&text);
    buf_free(&bytes);
}

static void check_algebra(const struct gtid_set *a, const struct gtid_set *b)
{
    struct gtid_set both = {0}, either = {0};
    gtid_set_copy(&both, a);
    gtid_set_intersect(&both, b);
    REQUIRE(gtid_set_covers(a, &both) && gtid_set_covers(b, &both));
    REQUIRE(gtid_set_covers(&both, a) == gtid_set_covers(b, a));
    gtid_set_copy(&either, a);
    for (size_t i = 0; i < b->count; i++)
        gtid_set_add(&either, &b->ranges[i]);
    REQUIRE(gtid_set_covers(&either, a) && gtid_set_covers(&either, b));
    REQUIRE(gtid_set_covers(a, &either) == gtid_set_covers(a, b));
    gtid_set_free(&both);
    gtid_set_free(&either);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct parts parts = parts_of(data, size);
    struct gtid_set parsed = {0}, decoded = {0}, mariadb = {0};
    if (gtid_set_parse(&parsed, parts_next_text(&parts), false))
        check_round_trips(&parsed);
    if (gtid_set_decode(&decoded, parts_next(&parts)))
        check_round_trips(&decoded);
    if (gtid_set_parse(&mariadb, parts_next_text(&parts), true))
        check_round_trips(&mariadb);
    check_algebra(&parsed, &decoded);
    gtid_set_free(&parsed);
    gtid_set_free(&decoded);
    gtid_set_free(&mariadb);
    parts_free(&parts);
    return 0;
}
