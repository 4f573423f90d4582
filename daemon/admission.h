// Refuses a job at its headers if the jobs already admitted will need the memory.
//
// The pool alone keeps the daemon within its budget, but it would let many uploads each take a
// share and then all fail. So a job is promised its likely footprint, for as long as its upload
// keeps a brisk pace; a slow one counts only for what has arrived. Any thread may call these.
#ifndef DAEMON_ADMISSION_H
#define DAEMON_ADMISSION_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

// Its holder updates the atomic members as the job goes on.
struct ticket {
    atomic_size_t footprint, received;
    size_t length;
    int64_t issued;
    struct ticket *next, **link;
    bool listed;
};

struct admission {
    pthread_mutex_t lock;
    size_t budget;
    struct ticket *tickets;
};

// A ticket that was filled in here must be given to admission_leave, admitted or not.
bool admission_enter(struct admission *admission, struct ticket *ticket, size_t length,
                     size_t footprint);
void admission_leave(struct admission *admission, struct ticket *ticket);

#endif
