/* Makes read tasks, and hands their results to the part of the core that started them. */
#pragma once

#include "core/state.h"

/* Add routes and input, then start it. */
struct task *task_new(struct core *core, enum read_kind kind);
struct task_route *task_add_route(struct core *core, struct task *task, const struct route *route);
void task_start(struct core *core, struct task *task);
/* Ends the task, if it is not NULL, and tells its starter, who must forget it. */
void task_cancel(struct core *core, struct task *task);

static inline struct route *task_route(const struct core *core, const struct task *task, size_t index)
{
    return core->routes[task->read.routes[index].id.index];
}

/* Whether the table of one of its routes has changed since it was made. */
bool task_is_outdated(const struct core *core, const struct task *task);
