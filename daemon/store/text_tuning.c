/*
 * The commands that tune memcached's slabs, LRU lists and crawler. The store has none of these, so a valid command
 * changes nothing, and is acknowledged for the sake of the scripts that send it.
 */
#include "store/text_commands.h"
#include "store/words.h"

#define BAD_CLASS "BADCLASS invalid class id"

enum { SMALLEST_MEMLIMIT = 8 };

static bool is_action(const struct request *request, const char *name, unsigned arguments)
{
    return request->count - request->noreply == 1 + arguments && slice_is(request->arguments[0], name);
}

static bool is_number(struct slice word)
{
    int32_t number;
    return word_to_int32(word, &number);
}

/* Reads "all", "hash" or class numbers with commas between them, and notes whether the store's class is named. */
static bool read_classes(struct slice list, bool *named)
{
    *named = slice_is(list, "all") || slice_is(list, "hash");
    if (*named)
        return true;
    while (list.size > 0) {
        const char *comma = memchr(list.data, ',', list.size);
        struct slice word = {list.data, comma ? (size_t)(comma - list.data) : list.size};
        uint64_t class;
        if (!word_to_unsigned(word, &class) || class == 0 || class >= SLAB_CLASSES)
            return false;
        *named |= class == ONLY_SLAB_CLASS;
        list = slice_after(list, word.size + (comma != NULL));
    }
    return true;
}

enum client_status text_lru_crawler(struct request *request)
{
    bool named;
    if (is_action(request, "metadump", 1)) {
        if (!read_classes(request->arguments[1], &named))
            return request_reply(request, BAD_CLASS);
        return named ? text_metadump(request) : request_reply(request, "END");
    }
    if (is_action(request, "mgdump", 1)) {
        if (!read_classes(request->arguments[1], &named))
            return request_reply(request, BAD_CLASS);
        return named ? text_mgdump(request) : request_reply(request, "EN");
    }
    if (is_action(request, "crawl", 1))
        return request_reply(request, read_classes(request->arguments[1], &named) ? "OK" : BAD_CLASS);
    if (is_action(request, "sleep", 1) || is_action(request, "tocrawl", 1))
        return request_reply(request, is_number(request->arguments[1]) ? "OK" : REPLY_BAD_FORMAT);
    return request_reply(request, is_action(request, "enable", 0) || is_action(request, "disable", 0) ? "OK" : "ERROR");
}

enum client_status text_lru(struct request *request)
{
    struct slice first = request->arguments[1];
    bool valid = is_action(request, "mode", 1)
                     ? slice_is(first, "flat") || slice_is(first, "segmented")
                     : (is_action(request, "tune", 4) || is_action(request, "temp_ttl", 1)) && is_number(first);
    return request_reply(request, valid ? "OK" : "ERROR");
}

enum client_status text_slabs(struct request *request)
{
    int32_t source, target;
    if (is_action(request, "automove", 1))
        return request_reply(
            request, word_to_int32(request->arguments[1], &source) && source >= 0 && source <= 2 ? "OK" : "ERROR");
    if (!is_action(request, "reassign", 2))
        return request_reply(request, "ERROR");
    if (!word_to_int32(request->arguments[1], &source) || !word_to_int32(request->arguments[2], &target))
        return request_reply(request, REPLY_BAD_FORMAT);
    return request_reply(request, source == target ? "SAME src and dst class are identical"
                                                   : "NOSPARE source class has no spare pages");
}

/* This one would matter, so it is refused unless it asks for the present size. */
enum client_status text_cache_memlimit(struct request *request)
{
    uint64_t megabytes;
    if (!word_to_unsigned(request->arguments[0], &megabytes))
        return request_reply(request, "ERROR");
    if (megabytes == store_totals(request->client->service->store).memory >> 20)
        return request_reply(request, "OK");
    return request_reply(request, megabytes < SMALLEST_MEMLIMIT
                                      ? "MEMLIMIT_TOO_SMALL cannot set maxbytes to less than 8m"
                                      : "MEMLIMIT_ADJUST_FAILED the store's size is `memory` in stoker's config");
}
