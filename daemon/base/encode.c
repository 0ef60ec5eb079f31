#include "base/encode.h"

#include <ctype.h>
#include <endian.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>

#include "base/per_row.h"

enum { MAX_ESCAPE = 6 }; /* bytes, as in \u001f */
static const char HEX_DIGITS[] = "0123456789abcdef";

typedef uint8_t block __attribute__((vector_size(16)));

/* Copies sixteen bytes. The result is nonzero for each that is a control character, a quote or a backslash. */
static block copy_block(char *to, const char *from)
{
    block bytes;
    memcpy(&bytes, from, sizeof bytes);
    memcpy(to, &bytes, sizeof bytes);
    return (block)((bytes < ' ') | (bytes == '"') | (bytes == '\\'));
}

/* The index of the first byte that is not 0, or else the block's size. */
static size_t first_hit(block hits)
{
    uint64_t halves[2];
    memcpy(halves, &hits, sizeof halves);
    if (!(halves[0] | halves[1]))
        return sizeof hits;
    return (size_t)(halves[0] ? __builtin_ctzll(le64toh(halves[0])) : 64 + __builtin_ctzll(le64toh(halves[1]))) / 8;
}

static bool needs_escape(char byte)
{
    return (uint8_t)byte < ' ' || byte == '"' || byte == '\\';
}

/* Copies the text, and returns whether it needs no escape, which is true of nearly all text. */
static bool copy_plain(char *to, struct slice text)
{
    if (text.size < sizeof(block)) {
        for (size_t i = 0; i < text.size; i++)
            if (needs_escape(to[i] = text.data[i]))
                return false;
        return true;
    }
    size_t last = text.size - sizeof(block);
    block hits = copy_block(to + last, text.data + last);
    for (size_t i = 0; i < last; i += sizeof(block))
        hits |= copy_block(to + i, text.data + i);
    return first_hit(hits) == sizeof hits;
}

static char *put_hex(char *to, uint8_t byte, const char *digits)
{
    return mempcpy(to, (char[]){digits[byte >> 4], digits[byte & 15]}, 2);
}

static char *put_escape(char *to, uint8_t byte)
{
    static const char letters[] = {
        ['"'] = '"', ['\\'] = '\\', ['\b'] = 'b', ['\f'] = 'f', ['\n'] = 'n', ['\r'] = 'r', ['\t'] = 't'};
    if (letters[byte])
        return mempcpy(to, (char[]){'\\', letters[byte]}, 2);
    return put_hex(mempcpy(to, "\\u00", 4), byte, HEX_DIGITS);
}

/* `to` has room for every byte to be escaped. Returns the end. */
static char *put_escaped(char *to, struct slice text)
{
    while (text.size > 0) {
        bool is_block = text.size >= sizeof(block);
        size_t plain = is_block ? first_hit(copy_block(to, text.data)) : !needs_escape(*to = *text.data);
        to += plain;
        if (plain < (is_block ? sizeof(block) : 1))
            to = put_escape(to, (uint8_t)text.data[plain++]);
        text = slice_after(text, plain);
    }
    return to;
}

/* A piece at a time, or a large text would take six times its size. */
OUT_OF_LINE static void add_escaped(struct buf *out, struct slice text)
{
    enum { PIECE = 4096 };
    for (size_t size; text.size > 0; text = slice_after(text, size)) {
        size = text.size < PIECE ? text.size : PIECE;
        buf_commit(out, put_escaped(buf_reserve(out, size * MAX_ESCAPE), (struct slice){text.data, size}));
    }
}

void encode_json(struct buf *out, struct slice text)
{
    char *at = buf_reserve(out, text.size + 2);
    at[0] = at[text.size + 1] = '"';
    if (copy_plain(at + 1, text)) {
        out->size += text.size + 2;
        return;
    }
    out->size++;
    add_escaped(out, text);
    buf_add_char(out, '"');
}

void encode_base64(struct buf *out, struct slice bytes)
{
    uint8_t *at = (uint8_t *)buf_reserve(out, bytes.size / 3 * 4 + 5);
    out->size += (size_t)EVP_EncodeBlock(at, (const uint8_t *)bytes.data, (int)bytes.size);
}

void encode_hex(struct buf *out, struct slice bytes)
{
    char *to = buf_reserve(out, bytes.size * 2);
    for (size_t i = 0; i < bytes.size; i++)
        to = put_hex(to, (uint8_t)bytes.data[i], HEX_DIGITS);
    buf_commit(out, to);
}

void encode_uuid(struct buf *out, const char *bytes)
{
    for (size_t i = 0; i < 16; i++) {
        if (i == 4 || i == 6 || i == 8 || i == 10)
            buf_add_char(out, '-');
        encode_hex(out, (struct slice){bytes + i, 1});
    }
}

void encode_url(struct buf *out, struct slice bytes)
{
    char *to = buf_reserve(out, bytes.size * 3);
    for (size_t i = 0; i < bytes.size; i++) {
        char byte = bytes.data[i];
        bool is_unreserved = isalnum((uint8_t)byte) || byte == '-' || byte == '.' || byte == '_' || byte == '~';
        *to++ = is_unreserved ? byte : '%';
        if (!is_unreserved)
            to = put_hex(to, (uint8_t)byte, "0123456789ABCDEF");
    }
    buf_commit(out, to);
}

bool decode_hex(struct buf *out, struct slice text)
{
    for (size_t i = 0; i + 1 < text.size; i += 2) {
        int high = OPENSSL_hexchar2int((uint8_t)text.data[i]), low = OPENSSL_hexchar2int((uint8_t)text.data[i + 1]);
        if (high < 0 || low < 0)
            return false;
        buf_add_char(out, (char)(high << 4 | low));
    }
    return text.size % 2 == 0;
}

bool decode_url(struct buf *out, struct slice text)
{
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] != '%')
            buf_add_char(out, text.data[i]);
        else if (i + 2 < text.size && decode_hex(out, (struct slice){text.data + i + 1, 2}))
            i += 2;
        else
            return false;
    }
    return true;
}

void encode_doubling(struct buf *out, struct slice text, const char *special)
{
    for (size_t i = 0; i < text.size; i++) {
        if (slice_has(slice_of(special), text.data[i]))
            buf_add_char(out, text.data[i]);
        buf_add_char(out, text.data[i]);
    }
}

void encode_sql_name(struct buf *out, const char *name)
{
    buf_add_char(out, '`');
    encode_doubling(out, slice_of(name), "`");
    buf_add_char(out, '`');
}
