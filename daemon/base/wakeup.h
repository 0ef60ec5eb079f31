/* A wakeup is a file descriptor that any thread can signal, and that one thread polls for POLLIN. */
#pragma once

/* The caller closes it. */
int wakeup_new(void);
void wakeup_signal(int wakeup);
/* Clear it before looking for what it announced, so that a later signal is not lost. */
void wakeup_clear(int wakeup);
