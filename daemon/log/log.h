// The log: a JSON object to a line, on standard error. Any thread may write to it, and none waits
// for its reader: lines are queued, and dropped once the queue is full.
#ifndef DAEMON_LOG_LOG_H
#define DAEMON_LOG_LOG_H

#include <cjson/cJSON.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum log_level { LEVEL_ERROR, LEVEL_WARN, LEVEL_INFO, LEVEL_DEBUG };

extern const char *const log_level_names[LEVEL_DEBUG + 1];

// Before any other thread starts. Until it succeeds, nothing is logged.
bool log_start(enum log_level level);

// Waits for queued lines to be written, but no longer than `timeout`.
void log_flush(int64_t timeout);

// A line of plain text for standard output, after those logged so far. Only the main thread.
void log_print(const char *line);

__attribute__((format(printf, 2, 3))) void log_say(enum log_level level, const char *format, ...);

// For lines that callers can provoke. These are rationed, and the first to be dropped.
// Returns NULL, or a line to add fields to and hand to log_end.
cJSON *log_begin_rationed(enum log_level level, const char *message);
void log_end(cJSON *line);

size_t log_lines_dropped(void);

#endif
