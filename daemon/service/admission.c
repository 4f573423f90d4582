#include "daemon/service/admission.h"

#include "core/base/clock.h"
#include "core/base/numbers.h"

// A brisk upload begins within the grace, and is on course to end within the horizon.
#define GRACE (50 * MILLISECOND)
#define HORIZON (2 * SECOND)

// A job that is refused again this much later is being retried, and is not one of a burst.
#define MIN_RETRY (SECOND / 2)
#define LONGEST_RETRY (10 * SECOND)

enum { TRIFLE = 1024 }; // a job below this fraction of the budget needs no promise

static size_t claim_of(const struct ticket *ticket, int64_t now)
{
    size_t length = ticket->length, received = ticket->received;
    double due = (double)(now - ticket->issued - GRACE) / HORIZON * (double)length;
    return received >= length || (double)received >= due ? ticket->footprint : received;
}

static bool is_remembered(const struct waiting_job *job, int64_t now)
{
    return job->footprint && now - job->last_refused <= LONGEST_RETRY;
}

static struct waiting_job *find_waiting(struct admission *admission, size_t length, int64_t now)
{
    for (size_t i = 0; i < ADMISSION_MAX_WAITING; i++)
        if (admission->waiting[i].length == length && is_remembered(&admission->waiting[i], now))
            return &admission->waiting[i];
    return NULL;
}

// The job that has waited longest, of those that would fit in `attainable`.
static const struct waiting_job *next_in_line(const struct admission *admission, size_t attainable,
                                              int64_t now)
{
    const struct waiting_job *next = NULL;
    for (size_t i = 0; i < ADMISSION_MAX_WAITING; i++) {
        const struct waiting_job *job = &admission->waiting[i];
        if (now < job->room_kept_until && job->footprint <= attainable &&
            (!next || job->first_refused < next->first_refused))
            next = job;
    }
    return next;
}

static bool fits(struct admission *admission, struct ticket *ticket, size_t footprint, int64_t now)
{
    // Turning others away frees nothing of a reply that is being read slowly.
    size_t others = 0, attainable = admission->budget;
    for (const struct ticket *other = admission->tickets; other; other = other->next) {
        size_t claim = other == ticket ? 0 : claim_of(other, now);
        others += claim;
        if (other->answered && now - other->answered > HORIZON)
            attainable -= min_size(claim, attainable);
    }
    const struct waiting_job *next = next_in_line(admission, attainable, now);
    ticket->awaited |= next && next->length == ticket->length;
    others += next && !ticket->awaited ? next->footprint : 0;
    // A guess never turns away a job that has the daemon nearly to itself.
    return others + footprint <= admission->budget || others < admission->budget / 16;
}

bool admission_claim(struct admission *admission, struct ticket *ticket, size_t footprint)
{
    size_t promised = ticket->footprint;
    footprint = min_size(footprint, admission->budget);
    if (footprint < admission->budget / TRIFLE || footprint <= promised + promised / 4)
        return true;
    int64_t now = clock_now();
    pthread_mutex_lock(&admission->lock);
    struct waiting_job *own = find_waiting(admission, ticket->length, now);
    footprint = max_size(footprint, own ? own->footprint : 0);
    bool admitted = fits(admission, ticket, footprint, now);
    if (admitted) {
        ticket->footprint = footprint;
        if (own)
            *own = (struct waiting_job){0};
    }
    if (admitted && !promised) {
        ticket->issued = now;
        ticket->next = admission->tickets;
        ticket->link = &admission->tickets;
        if (ticket->next)
            ticket->next->link = &ticket->next;
        admission->tickets = ticket;
    }
    pthread_mutex_unlock(&admission->lock);
    return admitted;
}

void admission_leave(struct admission *admission, struct ticket *ticket)
{
    if (!ticket->issued)
        return;
    pthread_mutex_lock(&admission->lock);
    *ticket->link = ticket->next;
    if (ticket->next)
        ticket->next->link = ticket->link;
    pthread_mutex_unlock(&admission->lock);
    ticket->issued = 0;
}

// The largest are the likeliest to starve, so the smallest makes way.
static void add_waiting(struct admission *admission, struct waiting_job added)
{
    struct waiting_job *least = admission->waiting;
    for (struct waiting_job *job = least; job < admission->waiting + ADMISSION_MAX_WAITING; job++) {
        if (!is_remembered(job, added.last_refused))
            *job = (struct waiting_job){0};
        least = job->footprint < least->footprint ? job : least;
    }
    if (least->footprint < added.footprint)
        *least = added;
}

void admission_note_refusal(struct admission *admission, size_t length, size_t footprint)
{
    footprint = min_size(footprint, admission->budget);
    int64_t now = clock_now();
    pthread_mutex_lock(&admission->lock);
    struct waiting_job *job = find_waiting(admission, length, now);
    if (!job) {
        add_waiting(admission, (struct waiting_job){length, footprint, now, now, 0});
    } else {
        // Clients back off, so the next try may take twice as long to come.
        size_t expected = max_size(2 * (size_t)(now - job->last_refused), HORIZON);
        if (now - job->first_refused >= MIN_RETRY)
            job->room_kept_until = now + (int64_t)min_size(expected, LONGEST_RETRY);
        job->footprint = max_size(job->footprint, footprint);
        job->last_refused = now;
    }
    pthread_mutex_unlock(&admission->lock);
}
