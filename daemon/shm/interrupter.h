// Cuts short the system calls in which one thread sleeps, by signalling it every millisecond.
#ifndef DAEMON_SHM_INTERRUPTER_H
#define DAEMON_SHM_INTERRUPTER_H

#include <stdbool.h>
#include <time.h>

struct interrupter {
    timer_t timer;
    bool made, on;
};

// The thread to be interrupted calls these. Zero the struct first. Should the system have no timer
// to spare, nothing is interrupted until a later call gets one.
void interrupter_set(struct interrupter *interrupter, bool on);
void interrupter_close(struct interrupter *interrupter);

#endif
