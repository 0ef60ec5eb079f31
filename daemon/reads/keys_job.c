/* READ_KEYS and READ_COMPARISON: what some keys of one route should hold, and whether they do. */
#include "base/alloc.h"
#include "cache/browse.h"
#include "reads/rewrite.h"

bool keys_job(struct job *job, struct error *error)
{
    struct rewrite rewrite;
    struct effect effect;
    bool going = true;
    rewrite_init(&rewrite, job, error);
    for (struct slice rest = buf_slice(&job->task->input); going && effect_next(&rest, &effect);)
        going = rewrite_key(&rewrite, 0, effect.key, effect.value.size ? &effect.value : NULL, 0);
    return rewrite_finish(&rewrite, going);
}

static void note_digest(void *digests, size_t index, uint64_t digest, uint64_t version)
{
    (void)version;
    ((uint64_t *)digests)[index] = digest;
}

bool comparison_job(struct job *job, struct error *error)
{
    const struct task_route *route = job->task->routes;
    struct slice *keys = xcalloc(job->task->input.size / sizeof(struct effect_header) + 1, sizeof *keys);
    struct effect effect;
    size_t count = 0;
    for (struct slice rest = buf_slice(&job->task->input); effect_next(&rest, &effect);)
        keys[count++] = effect.key;
    uint64_t *digests = xcalloc(count + 1, sizeof *digests), *cached = digests;
    bool going =
        browse_fetch(route->server,
                     &(struct fetch){keys, count, rule_encoding(route->rule), note_digest, .context = digests}, error);
    for (struct slice rest = buf_slice(&job->task->input); going && effect_next(&rest, &effect); cached++) {
        uint64_t expected;
        memcpy(&expected, effect.value.data, sizeof expected);
        if (*cached != expected)
            going = job_emit(job, route,
                             &(struct effect){*cached ? EFFECT_REREAD : EFFECT_DELETE, effect.rule, .key = effect.key});
    }
    free(digests);
    free(keys);
    return going;
}
