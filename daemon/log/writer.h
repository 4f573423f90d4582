// Lines on their way to a descriptor that may block, such as a pipe that nobody reads. Only the
// log writer's own thread waits for it. Any thread may call these functions.
#ifndef DAEMON_LOG_WRITER_H
#define DAEMON_LOG_WRITER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// An log writer lasts as long as the process, since its thread may be stuck in a write. NULL on
// failure.
struct log_writer *log_writer_create(int descriptor);

// Queues `line` and a newline, or drops both. Expendable lines leave room for the others.
void log_writer_add(struct log_writer *log_writer, const char *line, bool expendable);

// Waits until all that is queued has been written, but no longer than `timeout`.
void log_writer_flush(struct log_writer *log_writer, int64_t timeout);

size_t log_writer_lines_dropped(const struct log_writer *log_writer);

#endif
