// Refuses a job as soon as it is known that the jobs already admitted will need the memory.
//
// The pool alone keeps the daemon within its budget, but it would let many uploads each take a
// part and then all fail. So a job is promised its likely footprint, for as long as its upload
// keeps a brisk pace; a slow one counts only for what has arrived.
//
// Small jobs would always fit first. So a job that is refused is remembered, by its length, and
// once it has shown that it comes back, room is kept for it. Any thread may call these functions.
#ifndef DAEMON_SERVICE_ADMISSION_H
#define DAEMON_SERVICE_ADMISSION_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum { ADMISSION_MAX_WAITING = 32 };

// It starts zeroed. Its holder updates the atomic members as the job goes on.
struct ticket {
    atomic_size_t length, received; // of the body
    atomic_size_t footprint;
    _Atomic int64_t answered; // when its reply was ready
    int64_t issued;
    bool awaited; // room was kept for it
    struct ticket *next, **link;
};

struct waiting_job {
    size_t length, footprint;
    int64_t first_refused, last_refused;
    int64_t room_kept_until;
};

struct admission {
    pthread_mutex_t lock;
    size_t budget;
    struct ticket *tickets;
    struct waiting_job waiting[ADMISSION_MAX_WAITING];
};

// Promises the ticket this much in all. It may be called again as more is learnt.
bool admission_claim(struct admission *admission, struct ticket *ticket, size_t footprint);
void admission_leave(struct admission *admission, struct ticket *ticket);

// For any job that was refused for want of memory, here or by the pool.
void admission_note_refusal(struct admission *admission, size_t length, size_t footprint);

#endif
