#include "engine/fences.h"

#include "base/alloc.h"
#include "base/clock.h"

static void add_fence(struct engine *engine, const struct reader_config *reader)
{
    *APPEND(engine->fences, engine->fence_count) =
        fence_start(&engine->replica.server, reader, core_window_ms(engine->config));
}

void fences_restart(struct engine *engine)
{
    const struct config *config = engine->config;
    fences_stop(engine);
    add_fence(engine, NULL);
    for (size_t i = 0; i < config->reader_count; i++)
        if (config->readers[i].host.count > 0)
            add_fence(engine, &config->readers[i]);
    core_reset_fences(engine->core, engine->fence_count);
}

/* On MariaDB, the binlog's end is not what the fence samples. */
void fences_sample_end(struct engine *engine, const struct position *end)
{
    const struct replica *replica = &engine->replica;
    if (replica->server.mariadb)
        return;
    struct fence_sample sample = {
        .asked_ms = replica->began_ms, .taken_ms = clock_ms(), .grace_ms = fence_grace_ms(&replica->server)};
    position_copy(&sample.position, end);
    core_fence_sample(engine->core, 0, &sample);
}

void fences_stop(struct engine *engine)
{
    while (engine->fence_count > 0)
        fence_stop(engine->fences[--engine->fence_count]);
    free(engine->fences);
    engine->fences = NULL;
}

void fences_tick(struct engine *engine)
{
    for (size_t i = 0; i < engine->fence_count; i++) {
        size_t count;
        struct fence_sample *samples = fence_take_samples(engine->fences[i], &count);
        for (size_t j = 0; j < count; j++)
            core_fence_sample(engine->core, i, &samples[j]);
        free(samples);
    }
}
