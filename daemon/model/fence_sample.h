/* The commits that one database server showed to its readers at one moment, as source/fence.h samples them. */
#pragma once

#include "model/position.h"

struct fence_sample {
    struct position position;
    int64_t asked_ms; /* a commit beyond `position` happened after this */
    int64_t taken_ms; /* a commit within it was visible by this, or by `grace_ms` later */
    /* Applies only while the stream's position has no GTIDs: MySQL then has no exact answer. 0 for other servers. */
    int64_t grace_ms;
    bool everything; /* the reader turned out to be the source itself */
};
