/* make_seeds DIRECTORY: writes the binary seeds to DIRECTORY/TARGET/, from the unit tests' fixtures. */
#include <limits.h>

#include "binlog/cells.h"
#include "fuzz/fuzz.h"

#define UUID "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
#define QUERY "01000000 00000000 04 0000 1f00  00 00000000 01 0000000000000000 06 03 'std' 03 01000100 04 2d002d002d00"
#define IN_SHOP "'shop' 00"
#define ONE "0100000000000000"
#define NINE "0900000000000000"
#define GTID_SET ONE UUID "0200000000000000" ONE "0500000000000000 0700000000000000" NINE
#define TAGGED_GTID_SET "0102000000000001" UUID "00" ONE ONE NINE UUID "06 'tag'" ONE ONE NINE

static const char *directory;

/* Empties the seed. */
static void save(const char *target, struct buf *seed)
{
    static unsigned count;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s/made-%u", directory, target, count++);
    FILE *file = fopen(path, "wb");
    REQUIRE(file && fwrite(buf_text(seed), 1, seed->size, file) == seed->size && fclose(file) == 0);
    buf_free(seed);
}

static void add_part(struct buf *seed, const char *bytes)
{
    buf_add_text(seed, PART_SEPARATOR);
    add_bytes(seed, bytes);
}

static void save_rows(const struct sample *sample, char charset)
{
    struct buf seed = {0}, rows = {0};
    buf_printf(&seed, "%c%s" PART_SEPARATOR, charset, sample->type);
    add_sample(sample, &seed, &rows);
    buf_printf(&seed, PART_SEPARATOR "%c" PART_SEPARATOR, EVENT_WRITE);
    buf_add_slice(&seed, buf_slice(&rows));
    save("rows", &seed);
    buf_free(&rows);
}

static void save_cells(void)
{
    static const struct sample more[] = {
        {"binary(4)", "fe fe04", "02 cafe", NULL},
        {"point", "ff 04", "02000000 beef", NULL},
        {"vector(1)", "f2 04", "04000000 cdcccc3d", NULL},
        {"text", "fc 02", "1000 61 80 8140 8fa1a1 81308130 90308130 61", NULL},
        {"text", "fc 02", "0400 00000061", NULL},
        {"varchar(9)", "8d 0a00", "0b 89 04 01 0400 fbff 00000061", NULL},
    };
    struct buf seed = {0};
    for (const struct sample *sample = SAMPLES; sample < SAMPLES + COUNT(SAMPLES); sample++) {
        save_rows(sample, '0');
        if (strcmp(sample->type, "json") == 0) {
            add_bytes(&seed, sample->image + strlen("00000000"));
            save("json", &seed);
        }
    }
    add_bytes(&seed,
              "00 08 '$.a[3].b' 02 0401  01 09 '$.a[1][0]' 03 0c01'x'  01 06 '$.' 2222 '.k' 03 050700  02 06 '$.c[0]'");
    save("json", &seed);
    for (size_t i = 0; i < COUNT(more) * 3; i++)
        save_rows(&more[i / 3], "045"[i % 3]);
    add_bytes(&seed, "'0tinyint' 0a '0json' 0a '0text'");
    add_part(&seed, "2c0100000000 0100 04 'shop' 00 01 't' 00 04 01f5fc14 06 01 01 0f000100 00");
    add_part(&seed, "27");
    add_part(&seed, "2c0100000000 0100 0200 04 0f 06  00 07 02 0401 01 'a' 00000000  01 01 00 01 'd' 01 'b'");
    save("rows", &seed);
    add_bytes(&seed, "'0int'");
    add_part(&seed, MAP_BODY);
    add_part(&seed, "a6");
    add_part(&seed, "2c0100000000 0100 01 01  89 05 01 0500 faff 00 2a000000");
    save("rows", &seed);
}

/* Each is a type and flags, then a body. A stream ends with NULL. */
static const char *const EVENTS[] = {
    "0400 0400000000000000 'b.000001'",
    "0f00 0400 '8.4.0' 01",
    "2300" GTID_SET,
    "2100 01" UUID NINE,
    "0200" QUERY IN_SHOP "'BEGIN'",
    "1300" MAP_BODY,
    "1e00" ROWS_BODY,
    "1000" XID_BODY,
    "1b00 'b.000001'",
    NULL,
    /* MariaDB, compressed in stored blocks, which survive a mutation */
    "a300 01000000 00000000 07000000" NINE,
    "a200" NINE "00000000 00",
    "1300" MAP_BODY,
    "a600 2c0100000000 0100 01 01  89 05 01 0500 faff 00 2a000000",
    "a500" QUERY IN_SHOP "89 06 01 0600 f9ff 'COMMIT'",
    NULL,
    /* Payloads: made by the target, then a zstd frame with a raw block */
    "2200 01" UUID ONE,
    "0203" QUERY IN_SHOP "'BEGIN'",
    "1303" MAP_BODY,
    "1e03" ROWS_BODY,
    "1003" XID_BODY,
    NULL,
    "1301" MAP_BODY,
    "1f01 2c0100000000 0100 0200 01 01 01 00 2a000000 01",
    NULL,
    "2800 02 01 00 00  28b52ffd 20 13 990000  00000000 10 07000000 13000000 00000000 0000",
    NULL,
    "2300" TAGGED_GTID_SET,
    "2a00 02 78 00  00 00 02 02020202020202020202020202020202 04 0c 06 06 'tag'",
    "0200" QUERY IN_SHOP "'XA START x'",
    "0200" QUERY IN_SHOP "'SAVEPOINT `a`'",
    "0200" QUERY IN_SHOP "'ROLLBACK TO `a`'",
    "0200" QUERY IN_SHOP "'XA END x'",
    "2600 00",
    "0200" QUERY IN_SHOP "'XA COMMIT x'",
    "0200" QUERY IN_SHOP "'XA ROLLBACK x'",
    "1a00 0100",
    "6380",
    NULL,
    "0208" QUERY IN_SHOP,
    "1300" MAP_BODY,
    "1e08" ROWS_BODY,
    "2808",
    NULL,
    "1200" QUERY "00000000 00000000 00000000 00" IN_SHOP "'LOAD DATA INFILE \"f\" INTO TABLE t'",
    NULL,
};

static void save_events(void)
{
    struct buf seed = {0};
    for (size_t i = 0; i < COUNT(EVENTS); i++) {
        if (!EVENTS[i]) {
            save("events", &seed);
            continue;
        }
        if (seed.size == 0)
            buf_add_char(&seed, STREAM_CHECKSUMS | STREAM_GTIDS);
        add_part(&seed, (char[5]){EVENTS[i][0], EVENTS[i][1], EVENTS[i][2], EVENTS[i][3]});
        buf_add_le(&seed, 100 * i, 4);
        add_bytes(&seed, EVENTS[i] + 4);
    }
}

static void save_gtids(void)
{
    struct buf seed = {0};
    for (int tagged = 0; tagged < 2; tagged++) {
        buf_add_text(&seed, UUID_A ":1-5:7:tag:1-2,\n" UUID_B ":3");
        add_part(&seed, tagged ? TAGGED_GTID_SET : GTID_SET);
        add_part(&seed, "'0-7-99,5-1-3'");
        save("gtid", &seed);
    }
}

static void add_request(struct buf *seed, unsigned opcode, size_t extras, size_t key, size_t value, bool with_cas)
{
    char header[24] = {(char)0x80, (char)opcode, 0, (char)key, (char)extras, [11] = (char)(extras + key + value)};
    buf_add(seed, header, with_cas ? 16 : 24);
    buf_add_text(seed, with_cas ? PART_SEPARATOR "#k" PART_SEPARATOR : "");
    add_repeated(seed, 0, extras);
    add_repeated(seed, 'k', key);
    add_repeated(seed, '1', value);
}

/* A set, then every opcode with each form of body. */
static void save_requests(void)
{
    static const uint8_t forms[][3] = {{0, 0, 0}, {0, 1, 0}, {0, 1, 1}, {4, 0, 0}, {4, 1, 0}, {8, 1, 1}, {20, 1, 0}};
    struct buf seed = {0};
    for (unsigned i = 0; i < 0x25 * COUNT(forms); i++) {
        const uint8_t *form = forms[i % COUNT(forms)];
        buf_add_text(&seed, "00" PART_SEPARATOR);
        add_request(&seed, 1, 8, 1, 1, false);
        buf_add_text(&seed, i % 5 ? PART_SEPARATOR "+a" PART_SEPARATOR : PART_SEPARATOR "=qk" PART_SEPARATOR);
        if (i % 2)
            buf_printf(&seed, "%%%c" PART_SEPARATOR, 'a' + (int)(i % 7));
        add_request(&seed, i / COUNT(forms), form[0], form[1], form[2], i / COUNT(forms) % 2);
        save("store_binary", &seed);
    }
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    directory = argv[1];
    save_cells();
    save_events();
    save_gtids();
    save_requests();
    return 0;
}
