/* Reads the rows of keys whose values the binlog left uncertain. The keys have been deleted already. */
#include "engine/rewrite.h"

bool reread_work(struct job *job, struct error *error)
{
    struct rewrite rewrite;
    struct effect effect;
    bool going = true;
    rewrite_init(&rewrite, job, 0, error);
    for (struct slice rest = buf_slice(&job->input); going && effect_next(&rest, &effect);) {
        size_t route = 0;
        while (job->routes[route].index != effect.origin)
            route++;
        going = rewrite_key(&rewrite, route, effect.key, &effect.value);
    }
    return rewrite_finish(&rewrite, going);
}
