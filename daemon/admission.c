#include "daemon/admission.h"

#include "core/clock.h"
#include "core/numbers.h"

// A brisk upload begins within the grace, and is on course to end within the horizon.
#define GRACE (50 * MILLISECOND)
#define HORIZON (2 * SECOND)

enum { TRIFLE = 1024 }; // a job below this fraction of the budget needs no promise

static size_t claim_of(const struct ticket *ticket, int64_t now)
{
    double due = (double)(now - ticket->issued - GRACE) / HORIZON * (double)ticket->length;
    size_t received = ticket->received;
    return received >= ticket->length || (double)received >= due ? ticket->footprint : received;
}

bool admission_enter(struct admission *admission, struct ticket *ticket, size_t length,
                     size_t footprint)
{
    *ticket =
        (struct ticket){.footprint = min_size(footprint, admission->budget), .length = length};
    if (footprint < admission->budget / TRIFLE)
        return true;
    ticket->issued = clock_now();
    size_t claimed = ticket->footprint;
    pthread_mutex_lock(&admission->lock);
    for (const struct ticket *other = admission->tickets; other; other = other->next)
        claimed += claim_of(other, ticket->issued);
    // A guess never turns away a job that has the daemon nearly to itself.
    ticket->listed =
        claimed <= admission->budget || claimed - ticket->footprint < admission->budget / 16;
    if (ticket->listed) {
        ticket->next = admission->tickets;
        ticket->link = &admission->tickets;
        if (ticket->next)
            ticket->next->link = &ticket->next;
        admission->tickets = ticket;
    }
    pthread_mutex_unlock(&admission->lock);
    return ticket->listed;
}

void admission_leave(struct admission *admission, struct ticket *ticket)
{
    if (!ticket->listed)
        return;
    pthread_mutex_lock(&admission->lock);
    *ticket->link = ticket->next;
    if (ticket->next)
        ticket->next->link = ticket->link;
    pthread_mutex_unlock(&admission->lock);
    ticket->listed = false;
}
