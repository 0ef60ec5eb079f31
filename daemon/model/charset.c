#include "model/charset.h"

#include <iconv.h>
#include <unistr.h>

#include "base/alloc.h"
#include "base/per_row.h"

/* Slots: one byte; two bytes; EUC's three, which start with 0x8F; GB18030's four, as far as they lie below U+10000. */
enum { THREE_BYTE_SLOTS = 0x10000, FOUR_BYTE_SLOTS = 0x20000, SLOT_COUNT = FOUR_BYTE_SLOTS + 39420 };
enum { GB18030_PLANE_1 = 189000, MAX_UTF8 = 4 };

struct glyph {
    uint8_t size; /* 0 where no character has this slot */
    char utf8[MAX_UTF8];
};

struct charset {
    char *name;
    bool is_utf8, is_wide, is_gb18030, changes_ascii, has_blank_nbsp;
    iconv_t wide;
    struct glyph *glyphs;
    uint8_t is_defined[0x10000 / 8]; /* a bit for each character below U+10000 that `glyphs` has */
};

static const char *iconv_name(const char *name)
{
    static const char *const names[][2] = {
        {"ucs2", "UCS-2BE"}, {"utf16", "UTF-16BE"}, {"utf16le", "UTF-16LE"}, {"utf32", "UTF-32BE"}};
    for (size_t i = 0; i < COUNT(names); i++)
        if (strcmp(name, names[i][0]) == 0)
            return names[i][1];
    return NULL;
}

struct charset *charset_new(const char *name)
{
    struct charset *charset = xcalloc(1, sizeof *charset);
    charset->name = xstrdup(name);
    charset->is_utf8 = strncmp(name, "utf8", 4) == 0;
    charset->is_gb18030 = strcmp(name, "gb18030") == 0;
    charset->is_wide = iconv_name(name) != NULL;
    if (charset->is_wide)
        charset->wide = iconv_open("UTF-8", iconv_name(name));
    else if (!charset->is_utf8)
        charset->glyphs = xcalloc(SLOT_COUNT, sizeof *charset->glyphs); /* untouched pages cost nothing */
    return charset;
}

void charset_free(struct charset *charset)
{
    if (charset->is_wide)
        iconv_close(charset->wide);
    free(charset->glyphs);
    free(charset->name);
    free(charset);
}

const char *charset_name(const struct charset *charset)
{
    return charset->name;
}

bool charset_needs_table(const struct charset *charset)
{
    return charset->glyphs != NULL;
}

bool charset_exceeds_utf8mb3(const struct charset *charset)
{
    return charset->is_wide || charset->is_gb18030 || strcmp(charset->name, "utf8mb4") == 0;
}

bool charset_has_blank_nbsp(const struct charset *charset)
{
    return charset->has_blank_nbsp;
}

/* May exceed SLOT_COUNT. */
static size_t slot_of(const uint8_t *b, size_t size)
{
    if (size == 1)
        return b[0];
    if (size == 2)
        return (size_t)b[0] << 8 | b[1];
    if (size == 3)
        return b[0] == 0x8F ? THREE_BYTE_SLOTS + ((size_t)b[1] << 8 | b[2]) : SIZE_MAX;
    if (b[0] < 0x81 || b[1] < '0' || b[1] > '9' || b[2] < 0x81 || b[3] < '0' || b[3] > '9')
        return SIZE_MAX;
    return FOUR_BYTE_SLOTS + (size_t)((((b[0] - 0x81) * 10 + b[1] - '0') * 126 + b[2] - 0x81) * 10 + b[3] - '0');
}

void charset_define(struct charset *charset, struct slice bytes, struct slice utf8)
{
    if (bytes.size < 1 || bytes.size > 4 || utf8.size < 1 || utf8.size > MAX_UTF8)
        return;
    size_t slot = slot_of((const uint8_t *)bytes.data, bytes.size);
    if (slot >= SLOT_COUNT)
        return;
    charset->glyphs[slot].size = (uint8_t)utf8.size;
    memcpy(charset->glyphs[slot].utf8, utf8.data, utf8.size);
    ucs4_t character;
    u8_mbtouc(&character, (const uint8_t *)utf8.data, utf8.size);
    if (character < 0x10000)
        charset->is_defined[character / 8] |= (uint8_t)(1 << character % 8);
    if (slot < 0x80 && !slice_equal(bytes, utf8))
        charset->changes_ascii = true;
    if (bytes.size == 1 && slice_is(utf8, "\xc2\xa0"))
        charset->has_blank_nbsp = true;
}

bool charset_holds(const struct charset *charset, struct slice utf8)
{
    while (utf8.size > 0) {
        ucs4_t character;
        utf8 = slice_after(utf8, (size_t)u8_mbtouc(&character, (const uint8_t *)utf8.data, utf8.size));
        if (character >= 0x10000 ? !charset_exceeds_utf8mb3(charset)
                                 : charset->glyphs && !(charset->is_defined[character / 8] >> character % 8 & 1))
            return false;
    }
    return true;
}

/* Converts the first character of a text that is not empty, and returns its size; 0 if there is none. `*to` has room
 * for MAX_UTF8 bytes, and moves on. */
static inline size_t convert_one(const struct charset *charset, struct slice text, char **to)
{
#pragma GCC unroll 4
    for (size_t size = 1; size <= 4; size++) {
        size_t slot = size <= text.size ? slot_of((const uint8_t *)text.data, size) : SIZE_MAX;
        if (slot < SLOT_COUNT && charset->glyphs[slot].size) {
            const struct glyph *glyph = &charset->glyphs[slot];
            *to = (char *)memcpy(*to, glyph->utf8, MAX_UTF8) + glyph->size;
            return size;
        }
        size_t beyond = slot - FOUR_BYTE_SLOTS - GB18030_PLANE_1;
        if (size == 4 && charset->is_gb18030 && beyond < 0x100000) {
            *to += u8_uctomb((uint8_t *)*to, (ucs4_t)(0x10000 + beyond), MAX_UTF8);
            return size;
        }
    }
    return 0;
}

PER_ROW OUT_OF_LINE static bool convert_by_table(const struct charset *charset, struct slice text, struct buf *out)
{
    char *to = buf_reserve(out, text.size * MAX_UTF8);
    for (size_t size; text.size > 0 && (size = convert_one(charset, text, &to));)
        text = slice_after(text, size);
    buf_commit(out, to);
    return text.size == 0;
}

static bool convert_wide(const struct charset *charset, struct slice text, struct buf *out)
{
    size_t room = text.size * 2;
    char *from = (char *)text.data, *to = buf_reserve(out, room);
    bool converted = iconv(charset->wide, &from, &text.size, &to, &room) != (size_t)-1;
    out->size = (size_t)(to - out->data);
    return converted;
}

bool charset_to_utf8(const struct charset *charset, struct slice *text, struct buf *scratch)
{
    if (charset->is_utf8 || (!charset->is_wide && !charset->changes_ascii && slice_is_ascii(*text)))
        return true;
    buf_reset(scratch);
    bool converted =
        charset->is_wide ? convert_wide(charset, *text, scratch) : convert_by_table(charset, *text, scratch);
    *text = buf_slice(scratch);
    return converted;
}

void charset_add_statement(const struct charset *charset, struct slice sql, struct buf *out)
{
    while (sql.size > 0) {
        bool is_plain = !charset->glyphs || (uint8_t)sql.data[0] < 0x80;
        char *to = buf_reserve(out, MAX_UTF8);
        size_t size = is_plain ? 0 : convert_one(charset, sql, &to);
        if (size == 0)
            *to++ = is_plain ? sql.data[0] : '?';
        buf_commit(out, to);
        sql = slice_after(sql, size ? size : 1);
    }
}
