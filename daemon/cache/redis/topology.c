#include "cache/redis/topology.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "cache/redis/resp.h"
#include "cache/redis/session.h"
#include "model/member.h"

enum { NO_OWNER = UINT16_MAX };

/* CRC-16/XMODEM */
static unsigned crc16(struct slice bytes)
{
    unsigned crc = 0;
    for (size_t i = 0; i < bytes.size; i++) {
        unsigned top = (crc >> 8 ^ (uint8_t)bytes.data[i]) & 0xFF;
        top ^= top >> 4;
        crc = (crc << 8 ^ top << 12 ^ top << 5 ^ top) & 0xFFFF;
    }
    return crc;
}

/* Only the text in the first braces counts, if there is any. */
unsigned topology_slot(const struct cache_config *config, struct slice key)
{
    struct buf joined = {0};
    key = member_split(key).key;
    if (config->prefix.size > 0) {
        buf_add_slice(&joined, config->prefix);
        buf_add_slice(&joined, key);
        key = buf_slice(&joined);
    }
    const char *open = memchr(key.data, '{', key.size);
    const char *close = open ? memchr(open, '}', key.size - (size_t)(open - key.data)) : NULL;
    unsigned slot =
        crc16(close && close > open + 1 ? (struct slice){open + 1, (size_t)(close - open) - 1} : key) % SLOT_COUNT;
    buf_free(&joined);
    return slot;
}

bool topology_parse_address(struct slice text, const struct address *asked, struct address *address)
{
    const char *colon = memrchr(text.data, ':', text.size);
    struct buf written = {0};
    struct error ignored;
    if (!colon)
        return false;
    struct slice host =
        colon == text.data ? slice_of(asked->host) : (struct slice){text.data, (size_t)(colon - text.data)};
    buf_printf(&written, "[%.*s]%.*s", SLICE_ARGS(host), (int)(text.data + text.size - colon), colon);
    bool parsed = address_parse(address, buf_text(&written), 0, &ignored);
    buf_free(&written);
    return parsed;
}

static bool add_slots(struct topology *topology, const char *range, uint16_t owner)
{
    char *end;
    unsigned long first = strtoul(range, &end, 10), last = *end == '-' ? strtoul(end + 1, &end, 10) : first;
    for (unsigned long slot = first; slot <= last && slot < SLOT_COUNT; slot++)
        topology->owners[slot] = owner;
    return !*end;
}

/* Reads ip:port@bus, which may be followed by a comma and the node's name, and by more commas and settings. */
static bool parse_node_address(const char *text, const struct address *asked, bool by_name, struct address *address)
{
    const char *name = text + strcspn(text, ", ");
    size_t name_size = *name == ',' ? strcspn(++name, ", ") : 0;
    if (!topology_parse_address((struct slice){text, strcspn(text, "@ ")}, asked, address))
        return false;
    if (!by_name || name_size == 0)
        return true;
    struct buf named = {0};
    buf_printf(&named, "%.*s:%u", (int)name_size, name, (unsigned)address->port);
    bool parsed = topology_parse_address(buf_slice(&named), asked, address);
    buf_free(&named);
    return parsed;
}

/* A line without its id: address flags master ping pong epoch link slots... */
static bool add_node(struct topology *topology, char *line, const struct address *asked, bool by_name)
{
    enum { WORDS_BEFORE_SLOTS = 7 };
    struct address address;
    bool has_address = parse_node_address(line, asked, by_name, &address), has_slots = false;
    size_t index = 0;
    for (char *word; (word = strtok_r(NULL, " \r", &line)); index++) {
        if (index < WORDS_BEFORE_SLOTS)
            continue;
        if (word[0] == '[')
            topology->migrating = true;
        else if (!has_address || !add_slots(topology, word, (uint16_t)topology->master_count))
            return false;
        else
            has_slots = true;
    }
    if (has_slots)
        *APPEND(topology->masters, topology->master_count) = address;
    return true;
}

static int compare_lines(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

struct topology *topology_parse(char *nodes, const struct address *asked, bool by_name, struct error *error)
{
    struct topology *topology = xcalloc(1, sizeof *topology);
    char **lines = NULL;
    size_t count = 0;
    bool valid = true;
    memset(topology->owners, 0xFF, sizeof topology->owners);
    for (char *line; (line = strtok_r(NULL, "\n", &nodes));)
        if (strchr(line, ' '))
            *APPEND(lines, count) = strchr(line, ' ') + 1;
    if (count > 0)
        qsort(lines, count, sizeof *lines, compare_lines);
    for (size_t i = 0; valid && i < count; i++)
        valid = add_node(topology, lines[i], asked, by_name) ||
                FAIL(error, "%s lists a node that stoker cannot read", asked->text);
    for (size_t slot = 0; valid && slot < SLOT_COUNT; slot++)
        valid = topology->owners[slot] != NO_OWNER || FAIL(error, "%s knows no master for slot %zu", asked->text, slot);
    free(lines);
    if (valid)
        return topology;
    topology_free(topology);
    return NULL;
}

static bool announces_names(const char *nodes)
{
    for (const char *at = nodes; (at = strchr(at, '@')); at++) {
        const char *end = at + strcspn(at, ", ");
        if (*end == ',' && !strchr(", ", end[1]))
            return true;
    }
    return false;
}

/*
 * Finds out whether the cluster sends its clients to the nodes' names, as cluster-preferred-endpoint-type decides. Only
 * CLUSTER SLOTS shows that: its first string is a node's endpoint, or "?" for a node that lacks the preferred name. A
 * user who may not run it gets the names under TLS, as certificates are usually made out to names.
 */
static bool ask_if_by_name(struct link *link, const char *nodes, bool *by_name, struct error *error)
{
    struct resp element = {0};
    struct buf endpoint = {0};
    if (!resp_ask(link, (const char *[]){"CLUSTER", "SLOTS", NULL}, '*', &element, error)) {
        *by_name = link->setup->tls && !link->setup->config->tls.name;
        return element.type == '-';
    }
    bool read = true;
    for (int64_t left = element.number; left > 0 && (read = resp_read(link, &element, error)); left--) {
        left += element.type == '*' && element.number > 0 && element.number <= SLOT_COUNT ? element.number : 0;
        if (element.type == '$' && endpoint.size == 0)
            buf_printf(&endpoint, ",%.*s", element.number > 0 ? (int)element.text.size : 0, element.text.data);
    }
    *by_name = slice_is(buf_slice(&endpoint), ",?") || (endpoint.size > 1 && strstr(nodes, buf_text(&endpoint)));
    buf_free(&endpoint);
    return read;
}

static struct topology *ask(struct link *link, struct error *error)
{
    struct resp reply;
    struct buf nodes = {0};
    if (!resp_ask(link, (const char *[]){"CLUSTER", "NODES", NULL}, '$', &reply, error))
        return NULL;
    buf_add_slice(&nodes, reply.text);
    char *text = (char *)buf_text(&nodes);
    bool by_name = false;
    struct topology *topology = !announces_names(text) || ask_if_by_name(link, text, &by_name, error)
                                    ? topology_parse(text, &link->address, by_name, error)
                                    : NULL;
    buf_free(&nodes);
    return topology;
}

static void add_addresses(struct addresses *list, const struct address *addresses, size_t count)
{
    for (size_t i = 0; i < count; i++)
        *APPEND(list->at, list->count) = addresses[i];
}

struct topology *topology_fetch(const struct cache_setup *setup, size_t turn, struct error *error)
{
    struct known_masters *known = setup->known;
    struct addresses nodes = {0};
    struct topology *topology = NULL;
    add_addresses(&nodes, setup->config->servers.at, setup->config->servers.count);
    pthread_mutex_lock(&known->lock);
    add_addresses(&nodes, known->addresses.at, known->addresses.count);
    pthread_mutex_unlock(&known->lock);
    for (size_t i = 0; !topology && i < nodes.count; i++) {
        struct link link = LINK_CLOSED;
        if (redis_connect(&link, setup, &nodes.at[(turn + i) % nodes.count], error))
            topology = ask(&link, error);
        link_close(&link);
    }
    free(nodes.at);
    if (!topology)
        return NULL;
    pthread_mutex_lock(&known->lock);
    known->addresses.count = 0;
    add_addresses(&known->addresses, topology->masters, topology->master_count);
    pthread_mutex_unlock(&known->lock);
    return topology;
}

bool topology_confirm(struct link *link, const struct topology *topology, struct error *error)
{
    struct topology *now = ask(link, error);
    bool same = now && ((!now->migrating && topology_equal(now, topology)) ||
                        FAIL(error, "slots are moving between the masters, so a listing could miss keys"));
    topology_free(now);
    return same;
}

bool topology_equal(const struct topology *a, const struct topology *b)
{
    if (a->master_count != b->master_count || memcmp(a->owners, b->owners, sizeof a->owners) != 0)
        return false;
    for (size_t i = 0; i < a->master_count; i++)
        if (strcmp(a->masters[i].text, b->masters[i].text) != 0)
            return false;
    return true;
}

struct topology *topology_copy(const struct topology *topology)
{
    struct topology *copy = xcalloc(1, sizeof *copy);
    *copy = *topology;
    copy->masters = xcalloc(topology->master_count, sizeof *copy->masters);
    memcpy(copy->masters, topology->masters, topology->master_count * sizeof *copy->masters);
    return copy;
}

void topology_free(struct topology *topology)
{
    if (topology)
        free(topology->masters);
    free(topology);
}
