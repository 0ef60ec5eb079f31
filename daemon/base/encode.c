#include "base/encode.h"

#include <ctype.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>

typedef uint8_t block __attribute__((vector_size(16)));

/* Copies sixteen bytes. The result is nonzero for each that is a control character, a quote or a backslash. */
static block copy_block(char *to, const char *from)
{
    block bytes;
    memcpy(&bytes, from, sizeof bytes);
    memcpy(to, &bytes, sizeof bytes);
    return (block)((bytes < ' ') | (bytes == '"') | (bytes == '\\'));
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
    uint64_t halves[2];
    memcpy(halves, &hits, sizeof halves);
    return !(halves[0] | halves[1]);
}

static void add_escape(struct buf *out, char byte)
{
    static const char special[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
    const char *found = memchr(special, byte, sizeof special - 1);
    buf_add_char(out, '\\');
    if (found) {
        buf_add_char(out, letters[found - special]);
    } else {
        buf_add_text(out, "u00");
        encode_hex(out, (struct slice){&byte, 1});
    }
}

static void add_escaped(struct buf *out, struct slice text)
{
    size_t from = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (needs_escape(text.data[i])) {
            buf_add(out, text.data + from, i - from);
            add_escape(out, text.data[i]);
            from = i + 1;
        }
    }
    buf_add(out, text.data + from, text.size - from);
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

static void add_hex_byte(struct buf *out, char byte, const char *digits)
{
    buf_add(out, (char[]){digits[(uint8_t)byte >> 4], digits[byte & 15]}, 2);
}

void encode_hex(struct buf *out, struct slice bytes)
{
    for (size_t i = 0; i < bytes.size; i++)
        add_hex_byte(out, bytes.data[i], "0123456789abcdef");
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
    for (size_t i = 0; i < bytes.size; i++) {
        char byte = bytes.data[i];
        if (isalnum((uint8_t)byte) || slice_has(slice_of("-._~"), byte)) {
            buf_add_char(out, byte);
        } else {
            buf_add_char(out, '%');
            add_hex_byte(out, byte, "0123456789ABCDEF");
        }
    }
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
