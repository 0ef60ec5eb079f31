/* The grammar of RFC 8259, with no limit on a number's size. Each function steps over what it is named for. */
#include "fuzz/fuzz.h"

#define DIGITS "0123456789"

static bool one_of(const char **at, const char *bytes)
{
    bool found = **at && strchr(bytes, **at);
    *at += found;
    return found;
}

static bool some_of(const char **at, const char *bytes)
{
    size_t count = strspn(*at, bytes);
    *at += count;
    return count > 0;
}

static bool token(const char **at, const char *text)
{
    some_of(at, " \t\r\n");
    bool found = strncmp(*at, text, strlen(text)) == 0;
    *at += found ? strlen(text) : 0;
    return found;
}

static bool number(const char **at)
{
    one_of(at, "-");
    if (!(one_of(at, "0") || some_of(at, DIGITS)) || (one_of(at, ".") && !some_of(at, DIGITS)))
        return false;
    if (!one_of(at, "eE"))
        return true;
    one_of(at, "+-");
    return some_of(at, DIGITS);
}

static bool rest_of_string(const char **at)
{
    for (uint8_t byte; (byte = (uint8_t)(*at)[0]) >= ' ';) {
        ++*at;
        if (byte == '"')
            return true;
        if (byte == '\\' && !one_of(at, "\"\\/bfnrt") && !(one_of(at, "u") && strspn(*at, DIGITS "abcdefABCDEF") >= 4))
            return false;
    }
    return false;
}

static bool value(const char **at)
{
    bool object = token(at, "{");
    if (!object && !token(at, "["))
        return token(at, "\"") ? rest_of_string(at)
                               : token(at, "null") || token(at, "true") || token(at, "false") || number(at);
    if (token(at, object ? "}" : "]"))
        return true;
    do {
        if ((object && !(token(at, "\"") && rest_of_string(at) && token(at, ":"))) || !value(at))
            return false;
    } while (token(at, ","));
    return token(at, object ? "}" : "]");
}

bool is_json(struct slice text)
{
    char *copy = memcpy(xcalloc(text.size + 1, 1), text.data, text.size);
    const char *at = copy;
    bool valid = value(&at) && at == copy + text.size;
    free(copy);
    return valid;
}
