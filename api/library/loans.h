// Strings that a result shares with the caller's chunks, which it keeps alive.
//
// A caller's library takes all of an array's buffers to have one owner. So if each result held the
// chunk that it was taken from, a loop of sorts would keep every result that it had made. Instead a
// result holds whichever chunk first lent those buffers.
#ifndef API_LIBRARY_LOANS_H
#define API_LIBRARY_LOANS_H

#include "api/library/argsortd.h"
#include "core/take/node.h"

#include <pthread.h>

struct loans {
    pthread_mutex_t lock;
    void *by_address; // a tree of the buffers that are on loan
};

// The data buffers of one array of views.
struct shared_strings {
    size_t count;
    const void **buffers; // as Arrow lists them: two for the caller to set, these, and their sizes
    struct loan *loans[];
};

// For a node of views, which was made of these chunks. They are the library's to release, and that
// is still to be done. NULL, with the node unchanged, if its strings had better be copied.
struct shared_strings *loans_share(struct loans *loans, struct node *node,
                                   struct ArrowArray *chunks);

void loans_return(struct shared_strings *shared);

#endif
