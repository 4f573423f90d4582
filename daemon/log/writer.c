#include "daemon/log/writer.h"

#include "core/base/clock.h"
#include "core/base/numbers.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CAPACITY = 256 * KIB, KEPT_FROM_EXPENDABLE = 32 * KIB };

struct log_writer {
    int descriptor;
    atomic_size_t dropped;
    pthread_mutex_t lock;
    pthread_cond_t filled, emptied;
    bool writing;
    size_t used;
    char *filling; // one of the buffers; the thread writes out the other
    char buffers[2][CAPACITY];
};

static bool write_all(int descriptor, const char *bytes, size_t size)
{
    while (size) {
        ssize_t written = write(descriptor, bytes, size);
        if (written > 0) {
            bytes += written;
            size -= (size_t)written;
        } else if (written < 0 && errno == EAGAIN) { // it was handed to us non-blocking
            poll(&(struct pollfd){descriptor, POLLOUT, 0}, 1, -1);
        } else if (written == 0 || errno != EINTR) {
            return false;
        }
    }
    return true;
}

// A pipe takes up to PIPE_BUF bytes whole or not at all, so neither another writer nor our exit
// can cut a line.
static void write_lines(struct log_writer *log_writer, const char *lines, size_t size)
{
    while (size) {
        const char *last = memrchr(lines, '\n', min_size(size, PIPE_BUF));
        last = last ? last : memchr(lines, '\n', size);
        size_t length = (size_t)(last - lines) + 1;
        if (!write_all(log_writer->descriptor, lines, length))
            for (size_t i = 0; i < length; i++)
                log_writer->dropped += lines[i] == '\n';
        lines += length;
        size -= length;
    }
}

static void *write_queued(void *argument)
{
    struct log_writer *log_writer = argument;
    pthread_setname_np(pthread_self(), "log");
    pthread_mutex_lock(&log_writer->lock);
    for (;;) {
        while (!log_writer->used) {
            log_writer->writing = false;
            pthread_cond_broadcast(&log_writer->emptied);
            pthread_cond_wait(&log_writer->filled, &log_writer->lock);
        }
        const char *lines = log_writer->filling;
        size_t size = log_writer->used;
        log_writer->filling = log_writer->buffers[lines == log_writer->buffers[0]];
        log_writer->used = 0;
        log_writer->writing = true;
        pthread_mutex_unlock(&log_writer->lock);
        write_lines(log_writer, lines, size);
        pthread_mutex_lock(&log_writer->lock);
    }
    return NULL;
}

struct log_writer *log_writer_create(int descriptor)
{
    struct log_writer *log_writer = calloc(1, sizeof *log_writer);
    if (!log_writer)
        return NULL;
    log_writer->descriptor = descriptor;
    log_writer->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    log_writer->filled = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    log_writer->emptied = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    log_writer->filling = log_writer->buffers[0];
    pthread_t thread;
    if (pthread_create(&thread, NULL, write_queued, log_writer)) {
        free(log_writer);
        return NULL;
    }
    pthread_detach(thread);
    return log_writer;
}

void log_writer_add(struct log_writer *log_writer, const char *line, bool expendable)
{
    size_t size = strlen(line) + 1;
    pthread_mutex_lock(&log_writer->lock);
    if (log_writer->used + size <= CAPACITY - (expendable ? KEPT_FROM_EXPENDABLE : 0)) {
        memcpy(log_writer->filling + log_writer->used, line, size);
        log_writer->used += size;
        log_writer->filling[log_writer->used - 1] = '\n';
        pthread_cond_signal(&log_writer->filled);
    } else {
        log_writer->dropped++;
    }
    pthread_mutex_unlock(&log_writer->lock);
}

void log_writer_flush(struct log_writer *log_writer, int64_t timeout)
{
    struct timespec deadline = clock_timespec(clock_now() + timeout);
    pthread_mutex_lock(&log_writer->lock);
    while (log_writer->used || log_writer->writing)
        if (pthread_cond_clockwait(&log_writer->emptied, &log_writer->lock, CLOCK_MONOTONIC,
                                   &deadline))
            break;
    pthread_mutex_unlock(&log_writer->lock);
}

size_t log_writer_lines_dropped(const struct log_writer *log_writer)
{
    return log_writer->dropped;
}
