#include "config/difference.h"

#include <xxhash.h>

#include "base/alloc.h"

/* The top-level option that `group` is or lies in; for the top level itself, `option`. */
static const char *top_level_name(const config_setting_t *group, const struct option *option)
{
    const char *name = option->name;
    for (; !config_setting_is_root(group); group = config_setting_parent(group))
        name = config_setting_get_hook(group);
    return name;
}

static uint64_t *digest_of(struct config *config, const char *name)
{
    for (size_t i = 0; i < config->digest_count; i++)
        if (strcmp(config->digests[i].name, name) == 0)
            return &config->digests[i].value;
    struct setting_digest *added = APPEND(config->digests, config->digest_count);
    *added = (struct setting_digest){.name = name};
    return &added->value;
}

static void mix(uint64_t *digest, const void *data, size_t size)
{
    *digest = XXH3_64bits_withSeed(data, size, *digest);
}

static void mix_text(uint64_t *digest, const char *text)
{
    mix(digest, text, strlen(text) + 1);
}

void difference_record(struct config *config, const config_setting_t *group, const struct option *option,
                       bool has_value)
{
    uint64_t *digest = digest_of(config, top_level_name(group, option));
    const struct texts *texts = option->target;
    const struct pairs *pairs = option->target;
    mix_text(digest, option->name);
    if (!has_value && option->type != OPTION_FLAG)
        return;
    switch (option->type) {
    case OPTION_TEXT:
    case OPTION_TEMPLATE:
        mix_text(digest, *(char **)option->target);
        break;
    case OPTION_TEXTS:
    case OPTION_TEMPLATES:
        for (size_t i = 0; i < texts->count; i++)
            mix_text(digest, texts->at[i]);
        break;
    case OPTION_PAIRS:
        for (size_t i = 0; i < pairs->count; i++) {
            mix_text(digest, pairs->at[i].name);
            mix_text(digest, pairs->at[i].text);
        }
        break;
    case OPTION_FLAG:
        mix(digest, option->target, sizeof(bool));
        break;
    case OPTION_NUMBER:
    case OPTION_DURATION:
    case OPTION_SIZE:
        mix(digest, option->target, sizeof(int64_t));
        break;
    case OPTION_GROUPS: /* their options are recorded as they are read */
        break;
    }
}

/* Both lists begin with the top-level table. What follows it are the defaults of a `caches` that was left out. */
const char *config_difference(const struct config *a, const struct config *b)
{
    for (size_t i = 0; i < a->digest_count && i < b->digest_count; i++)
        if (a->digests[i].value != b->digests[i].value && strcmp(a->digests[i].name, "rules") != 0)
            return a->digests[i].name;
    return NULL;
}
