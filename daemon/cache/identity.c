#include "cache/identity.h"

static bool differs(const struct identity *before, const struct identity *now, enum identity_sign sign)
{
    return now->signs[sign] != before->signs[sign];
}

/* A sign that has gone back to 0 was only reset. */
static bool is_new(const struct identity *before, const struct identity *now, enum identity_sign sign)
{
    return now->signs[sign] != 0 && (differs(before, now, sign) || now->commands < before->commands);
}

static bool is_in_sample(const struct identity *identity, uint64_t name)
{
    for (size_t i = 0; i < identity->sample_count; i++)
        if (identity->sample[i] == name)
            return true;
    return false;
}

static bool has_kept_its_keys(const struct identity *before, const struct identity *now)
{
    for (size_t i = 0; i < before->sample_count && i < IDENTITY_SAMPLE_SOUGHT; i++)
        if (!is_in_sample(now, before->sample[i]))
            return false;
    return before->sample_count > 0 && now->keys >= before->keys - before->keys / 10;
}

static bool has_been_a_replica(const struct identity *before, const struct identity *now)
{
    bool was_promoted = now->signs[SIGN_PROMOTED_FROM] != 0 && differs(before, now, SIGN_PROMOTED_FROM);
    return differs(before, now, SIGN_HISTORY) && (was_promoted || is_new(before, now, SIGN_ROLE_CHANGES));
}

/*
 * SWAPDB could bring in an old copy with the very same names. The keys that stoker's database had would then be in
 * another of about its size, unless that has been flushed since. Two swaps could have taken them away and brought them
 * back.
 */
static enum cache_change compare_redis(const struct cache_config *config, const struct identity *before,
                                       const struct identity *now)
{
    if (has_been_a_replica(before, now))
        return CHANGE_REPLACED;
    bool swapped = is_new(before, now, SIGN_SWAPS);
    bool may_be_flushed = differs(before, now, SIGN_FLUSHES) || now->commands < before->commands;
    if (!swapped && !may_be_flushed)
        return CHANGE_NONE;
    if (now->keys == 0)
        return config->cluster ? CHANGE_LOST_KEYS : CHANGE_EMPTIED;
    if (!has_kept_its_keys(before, now))
        return swapped ? CHANGE_REPLACED : CHANGE_LOST_KEYS;
    bool swapped_once = now->signs[SIGN_SWAPS] == before->signs[SIGN_SWAPS] + 1;
    return swapped && (!swapped_once || may_be_flushed || now->has_twin) ? CHANGE_REPLACED : CHANGE_NONE;
}

/* memcached counts a delayed flush when it is ordered. Any second one may have taken effect already. */
static enum cache_change compare_memcached(const struct identity *before, const struct identity *now)
{
    if (now->flush_is_pending)
        return now->signs[SIGN_FLUSHES] > before->signs[SIGN_FLUSHES] + 1 ? CHANGE_LOST_KEYS : CHANGE_NONE;
    return is_new(before, now, SIGN_FLUSHES) || is_new(before, now, SIGN_FLUSHED_AT) ? CHANGE_EMPTIED : CHANGE_NONE;
}

enum cache_change identity_compare(const struct cache_config *config, const struct identity *before,
                                   const struct identity *now)
{
    if (!before->signs[SIGN_INCARNATION])
        return before->digest && before->digest != now->digest ? CHANGE_REPLACED : CHANGE_NONE;
    if (differs(before, now, SIGN_INCARNATION))
        return CHANGE_REPLACED;
    return config->kind == CACHE_REDIS ? compare_redis(config, before, now) : compare_memcached(before, now);
}

void identity_add(struct identity *cluster, const struct identity *master)
{
    cluster->digest += master->digest;
    for (size_t i = 0; i < SIGN_COUNT; i++)
        cluster->signs[i] += master->signs[i];
    cluster->keys += master->keys;
}
