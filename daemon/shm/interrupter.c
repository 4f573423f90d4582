#include "daemon/shm/interrupter.h"

#include "core/base/clock.h"

#include <signal.h>
#include <unistd.h>

#ifndef sigev_notify_thread_id // before glibc 2.41
#define sigev_notify_thread_id _sigev_un._tid
#endif

static void do_nothing(int signal)
{
    (void)signal;
}

static bool make_timer(timer_t *timer)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGRTMIN};
    event.sigev_notify_thread_id = gettid();
    struct sigaction action = {.sa_handler = do_nothing, .sa_flags = SA_RESTART};
    return sigaction(SIGRTMIN, &action, NULL) == 0 &&
           timer_create(CLOCK_MONOTONIC, &event, timer) == 0;
}

void interrupter_set(struct interrupter *interrupter, bool on)
{
    if (on && !interrupter->made)
        interrupter->made = make_timer(&interrupter->timer);
    if (!interrupter->made || on == interrupter->on)
        return;
    struct timespec period = {.tv_nsec = on ? MILLISECOND : 0};
    timer_settime(interrupter->timer, 0, &(struct itimerspec){period, period}, NULL);
    interrupter->on = on;
}

void interrupter_close(struct interrupter *interrupter)
{
    if (interrupter->made)
        timer_delete(interrupter->timer);
}
