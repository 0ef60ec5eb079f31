/* Brings the rules in line with a config that has been read again. */
#pragma once

#include "rules/rules.h"

struct renewal {
    size_t kept, added, retired; /* of the config's rules, so a table pattern counts once */
};

/*
 * Takes what is new out of `fresh`, and retires the rules that `fresh` does not have. A rule that would cache the same
 * is kept, and gets its new name and intervals, so no other thread may be using it.
 */
struct renewal rules_renew(struct rules *rules, struct rules *fresh);
/* Whether two versions of a rule would leave the same in the same caches. */
bool rule_stores_the_same(const struct rule_config *a, const struct rule_config *b);
