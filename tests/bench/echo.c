// The floor for service.py: the daemon's own listener, sending each body straight back from a
// reused buffer. Usage: echo-server THREADS. It prints its address, and runs until it is killed.
// The path /streaming copies as the daemon does a large body, past the cache.
#include "core/base/numbers.h"
#include "core/memory/copy.h"
#include "daemon/net/listener.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct echo {
    struct echo *next;
    size_t capacity, size;
    char bytes[];
};

static _Thread_local struct echo *spare;

static struct echo *take(size_t capacity)
{
    struct echo *echo = spare;
    spare = echo ? echo->next : NULL;
    if (!echo || echo->capacity < capacity) {
        free(echo);
        size_t page = capacity < MIB ? 4 * KIB : 2 * MIB;
        size_t size = round_up(sizeof *echo + capacity, page);
        if (!(echo = aligned_alloc(page, size)))
            abort();
        madvise(echo, size, MADV_HUGEPAGE);
        echo->capacity = capacity;
    }
    echo->size = 0;
    return echo;
}

static enum MHD_Result handle(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *bytes,
                              size_t *size, void **state)
{
    (void)context, (void)method, (void)version;
    struct echo *echo = *state;
    if (!echo) {
        const char *length =
            MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Content-Length");
        *state = take(length ? strtoul(length, NULL, 10) : 0);
        return MHD_YES;
    }
    if (*size) {
        if (*size > echo->capacity - echo->size)
            return MHD_NO;
        if (strcmp(path, "/streaming") == 0)
            copy_past_cache(echo->bytes + echo->size, bytes, *size);
        else
            memcpy(echo->bytes + echo->size, bytes, *size);
        echo->size += *size;
        *size = 0;
        return MHD_YES;
    }
    struct MHD_Response *response =
        MHD_create_response_from_buffer(echo->size, echo->bytes, MHD_RESPMEM_PERSISTENT);
    enum MHD_Result result = MHD_queue_response(connection, MHD_HTTP_OK, response);
    MHD_destroy_response(response);
    return result;
}

static void complete(void *context, struct MHD_Connection *connection, void **state,
                     enum MHD_RequestTerminationCode code)
{
    (void)context, (void)connection, (void)code;
    struct echo *echo = *state;
    if (echo) {
        echo->next = spare;
        spare = echo;
    }
}

int main(int count, char **arguments)
{
    signal(SIGPIPE, SIG_IGN);
    struct listener_options options = {.address = "127.0.0.1:0",
                                       .threads = count > 1 ? strtoul(arguments[1], NULL, 10) : 1,
                                       .max_connections = 1024,
                                       .handle = handle,
                                       .complete = complete};
    struct error error;
    struct listener *listener = listener_open(&options, &error);
    puts(listener ? listener_address(listener)->name : error.detail);
    fflush(stdout);
    return listener ? pause() : EXIT_FAILURE;
}
