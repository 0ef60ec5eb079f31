/* Acts on the stream's events: has the follower gather each transaction, and sends its effects when it commits. */
#pragma once

#include "capture/follower.h"

struct engine;

void follower_init(struct engine *engine);

enum follow_result {
    FOLLOW_DONE,
    FOLLOW_UNREADABLE, /* the event is damaged */
    FOLLOW_FAILED,     /* a definition could not be read, or the engine is stopping */
};
enum follow_result follow_event(struct engine *engine, struct slice event, struct error *error);
