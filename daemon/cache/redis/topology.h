/* Which master of a Redis cluster has which keys. */
#pragma once

#include "cache/link.h"

enum { SLOT_COUNT = 16384 };

struct topology {
    struct address *masters; /* those with slots, sorted */
    size_t master_count;
    uint16_t owners[SLOT_COUNT]; /* indexes into those */
    bool migrating;              /* the node that was asked is handing a slot over, or taking one */
};

/* The key is an operation's, without the prefix. */
unsigned topology_slot(const struct cache_config *config, struct slice key);

/* Asks the configured servers and the known masters, from number `turn` on. Fails unless every slot has a master. */
struct topology *topology_fetch(const struct cache_setup *setup, size_t turn, struct error *error);
/* Fails unless the node at the link has this very view, and is moving no slot. */
bool topology_confirm(struct link *link, const struct topology *topology, struct error *error);
/* Reads the answer to CLUSTER NODES, which it alters. `asked` stands in for a node that does not know its address. With
 * `by_name`, a node that announces a name is reached by it. */
struct topology *topology_parse(char *nodes, const struct address *asked, bool by_name, struct error *error);

bool topology_equal(const struct topology *a, const struct topology *b);
struct topology *topology_copy(const struct topology *topology);
void topology_free(struct topology *topology);

/* Reads "host:port" as nodes write it: an IPv6 address has no brackets, and an empty host is that of `asked`. */
bool topology_parse_address(struct slice text, const struct address *asked, struct address *address);
