#include "rules/filter.h"

#include <openssl/evp.h>
#include <unicase.h>

#include "base/alloc.h"
#include "base/encode.h"

bool filter_find(struct slice name, enum filter *filter)
{
    static const char *const names[] = {"lower", "hex", "md5", "sha1", "urlencode", "urlpath"};
    for (*filter = 0; *filter < COUNT(names); ++*filter)
        if (slice_is_nocase(name, names[*filter]))
            return true;
    return false;
}

static void add_lower(struct slice text, struct buf *out)
{
    size_t size = text.size * 3 + 1; /* room for the worst case, so that the library does not allocate */
    uint8_t *room = (uint8_t *)buf_reserve(out, size);
    if (u8_tolower((const uint8_t *)text.data, text.size, NULL, NULL, room, &size) != room)
        abort();
    out->size += size;
}

static void add_digest(const EVP_MD *kind, struct slice text, struct buf *out)
{
    uint8_t digest[EVP_MAX_MD_SIZE];
    unsigned size;
    if (!EVP_Digest(text.data, text.size, digest, &size, kind, NULL))
        abort();
    encode_hex(out, (struct slice){(const char *)digest, size});
}

static void add_path(struct slice text, struct buf *out)
{
    for (const char *slash; text.size > 0 && (slash = memchr(text.data, '/', text.size));
         text = slice_after(text, (size_t)(slash - text.data) + 1)) {
        encode_url(out, (struct slice){text.data, (size_t)(slash - text.data)});
        buf_add_char(out, '/');
    }
    encode_url(out, text);
}

void filter_apply(enum filter filter, struct slice text, struct buf *out)
{
    if (filter == FILTER_LOWER)
        add_lower(text, out);
    else if (filter == FILTER_HEX)
        encode_hex(out, text);
    else if (filter == FILTER_URLENCODE)
        encode_url(out, text);
    else if (filter == FILTER_URLPATH)
        add_path(text, out);
    else
        add_digest(filter == FILTER_MD5 ? EVP_md5() : EVP_sha1(), text, out);
}

bool filter_reversible(enum filter filter)
{
    return filter != FILTER_MD5 && filter != FILTER_SHA1;
}

bool filter_reverse(enum filter filter, struct slice filtered, struct buf *out)
{
    if (filter == FILTER_HEX)
        return decode_hex(out, filtered);
    if (filter == FILTER_URLENCODE || filter == FILTER_URLPATH)
        return decode_url(out, filtered);
    buf_add_slice(out, filtered);
    return filter == FILTER_LOWER;
}
