/* Damaged input must be refused or read within its bounds. These tests say most under STOKER_SANITIZE. */
#include "binlog/cells.h"
#include "binlog/json.h"

/* A copy to be freed, with up to three bytes changed, and sometimes cut short. */
static struct slice damage(struct slice valid, uint64_t *random)
{
    static const uint8_t telling[] = {0, 1, 2, 4, 0x7F, 0x80, 0xFC, 0xFD, 0xFE, 0xFF};
    if (random_below(random, 4) == 0)
        valid.size = random_below(random, valid.size + 1);
    char *copy = exact_copy(valid);
    for (unsigned n = random_below(random, 4); n > 0 && valid.size > 0; n--) {
        uint32_t byte = random_below(random, 512);
        copy[random_below(random, valid.size)] = (char)(byte < 256 ? byte : telling[byte % COUNT(telling)]);
    }
    return (struct slice){copy, valid.size};
}

static void a_cell_cut_short_is_refused(void **state)
{
    (void)state;
    for (const struct sample *sample = SAMPLES; sample < SAMPLES + COUNT(SAMPLES); sample++) {
        enum { ROWS_HEADER_SIZE = 12 };
        struct buf map = {0}, rows = {0}, out = {0};
        add_sample(sample, &map, &rows);
        for (size_t size = 0; size < rows.size; size++) {
            char *cut = exact_copy((struct slice){rows.data, size});
            assert_int_equal(decode_rows(sample->type, buf_slice(&map), (struct slice){cut, size}, &out),
                             size == ROWS_HEADER_SIZE);
            free(cut);
        }
        assert_drained(&out, "");
        buf_free(&map);
        buf_free(&rows);
    }
}

static void damaged_maps_and_rows_stay_within_bounds(void **state)
{
    (void)state;
    uint64_t random = 1;
    unsigned refused = 0, rounds = 200 * COUNT(SAMPLES);
    for (unsigned round = 0; round < rounds; round++) {
        const struct sample *sample = &SAMPLES[round / 200];
        struct buf map = {0}, rows = {0}, out = {0};
        add_sample(sample, &map, &rows);
        struct slice bad = damage(buf_slice(round % 2 ? &map : &rows), &random);
        refused +=
            !decode_rows(sample->type, round % 2 ? bad : buf_slice(&map), round % 2 ? buf_slice(&rows) : bad, &out);
        assert_in_range(out.size, 0, 32 * rows.size);
        free((char *)bad.data);
        buf_free(&map);
        buf_free(&rows);
        buf_free(&out);
    }
    assert_in_range(refused, rounds / 10, rounds - rounds / 10);
}

static void damaged_json_stays_within_bounds(void **state)
{
    (void)state;
    uint64_t random = 2;
    for (const struct sample *sample = SAMPLES; sample < SAMPLES + COUNT(SAMPLES); sample++) {
        if (strcmp(sample->type, "json") != 0 || !sample->text)
            continue;
        struct buf image = {0}, out = {0};
        struct slice document = slice_after(add_bytes(&image, sample->image), 4);
        for (size_t size = 1; size < document.size; size++)
            assert_false(json_add_text(&out, (struct slice){document.data, size}, false));
        for (unsigned round = 0; round < 2000; round++) {
            struct slice bad = damage(document, &random);
            out.size = 0;
            if (json_add_text(&out, bad, false))
                assert_in_range(out.size, 1, 32 * bad.size + 4);
            free((char *)bad.data);
        }
        buf_free(&image);
        buf_free(&out);
    }
}

/* Both elements of each array are the next array, so 40 levels would print 2^40 of them. */
static void json_that_shares_offsets_cannot_explode(void **state)
{
    (void)state;
    struct buf document = {0}, out = {0};
    add_bytes(&document, "02");
    for (unsigned level = 40; level > 0; level--) {
        add_bytes(&document, "0200");
        buf_add_le(&document, level * 10 + 4, 2);
        add_bytes(&document, "02 0a00 02 0a00");
    }
    assert_false(json_add_text(&out, add_bytes(&document, "0000 0400"), false));
    assert_in_range(out.size, 40, 32 * document.size);
    buf_free(&document);
    buf_free(&out);
}

static void check_names(void *statement, enum impact impact, enum verb verb, struct slice database, struct slice name)
{
    const struct statement *whole = statement;
    (void)verb;
    assert_in_range(impact, IMPACT_INDEXES, IMPACT_UNKNOWN);
    assert_in_range(database.size + name.size, 0, whole->database.size + whole->sql.size);
}

static void check_item(struct item *item, struct slice event, const struct decoder *decoder)
{
    struct slice part = item->kind == ITEM_TABLE_MAP   ? item->map.columns
                        : item->kind == ITEM_ROWS      ? item->rows.present[1]
                        : item->kind == ITEM_STATEMENT ? item->statement.sql
                                                       : BYTES("");
    assert_true(lies_within(part, event) || lies_within(part, buf_slice(&decoder->text)) ||
                lies_within(part, buf_slice(&decoder->payload.event)));
    if (item->kind == ITEM_STATEMENT)
        statement_classify(&item->statement, check_names, &item->statement);
}

/* Returns whether the decoder took it. There is no checksum, which would stop the damage at the door. */
static bool feed(struct decoder *decoder, unsigned type, struct slice body)
{
    struct buf framed = {0};
    struct item item;
    struct error error = {0};
    enum decode_result result;
    add_event(&framed, (struct event){type, .end = 1000, .body = body}, false);
    char *copy = exact_copy(buf_slice(&framed));
    struct slice event = {copy, framed.size};
    decoder_restart(decoder, false, true);
    decoder_feed(decoder, event);
    for (size_t count = 0; (result = decoder_next(decoder, &item, &error)) == DECODE_ITEM; count++) {
        assert_in_range(count, 0, body.size);
        check_item(&item, event, decoder);
    }
    assert_int_equal(result == DECODE_FAILED, error.text[0] != '\0');
    free(copy);
    buf_free(&framed);
    return result == DECODE_EMPTY;
}

#define QUERY_HEAD "01000000 00000000 01 0000 1500  01 0000000000000000 06 03 'std' 04 2d002d000800 'd' 00"
#define INNER_MAP "00000000 13 07000000 28000000 00000000 0000" MAP_BODY

static void damaged_events_fail_or_stay_within_bounds(void **state)
{
    static const struct {
        unsigned type;
        const char *body;
    } events[] = {
        {EVENT_ROTATE, "0400000000000000 'b.000002'"},
        {EVENT_GTID, "01 aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa 0100000000000000"},
        {EVENT_TAGGED_GTID, "02 78 00 00 02 02 22222222222222222222222222222222 04 6109 06 02 't'"},
        {EVENT_MARIADB_GTID, "0100000000000000 00000000 01"},
        {EVENT_PREVIOUS_GTIDS,
         "0101000000000001 aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa 02 't' 0100000000000000 0100000000000000 0500000000000000"},
        {EVENT_GTID_LIST, "01000000 00000000 02000000 0800000000000000"},
        {EVENT_QUERY, QUERY_HEAD "'/*!1 ALTER*/ TABLE `a``b`.\"c\" ADD KEY (d), RENAME e -- f'"},
        {EVENT_QUERY, QUERY_HEAD "'ROLLBACK TO `p`'"},
        {EVENT_COMPRESSED_QUERY, QUERY_HEAD "89 04  01 0400 fbff 'DO 1'"}, /* one stored deflate block */
        {EVENT_TABLE_MAP, MAP_BODY},
        {EVENT_WRITE, ROWS_BODY},
        {EVENT_PARTIAL_UPDATE, "2c0100000000 0100 0200 01 01 01"},
        {EVENT_PAYLOAD, "02 03 fcff00 00" INNER_MAP INNER_MAP},
        {EVENT_PAYLOAD, "02 01 00 00  28b52ffd 20 28 410100" INNER_MAP}, /* one raw zstd block */
    };
    (void)state;
    uint64_t random = 3;
    for (size_t i = 0; i < COUNT(events); i++) {
        struct decoder decoder;
        struct buf body = {0};
        unsigned refused = 0;
        decoder_init(&decoder);
        if (!feed(&decoder, events[i].type, add_bytes(&body, events[i].body)))
            fail_msg("the intact event %s is refused", events[i].body);
        for (unsigned round = 0; round < 2000; round++) {
            struct slice bad = damage(buf_slice(&body), &random);
            refused += !feed(&decoder, round % 8 ? events[i].type : random_below(&random, 256), bad);
            free((char *)bad.data);
            position_free(&decoder.position);
        }
        assert_in_range(refused, 50, 1950);
        decoder_free(&decoder);
        buf_free(&body);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cell_cut_short_is_refused),
        cmocka_unit_test(damaged_maps_and_rows_stay_within_bounds),
        cmocka_unit_test(damaged_json_stays_within_bounds),
        cmocka_unit_test(json_that_shares_offsets_cannot_explode),
        cmocka_unit_test(damaged_events_fail_or_stay_within_bounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
