// The log: a JSON object to a line, on standard error. Any thread may write to it.
#ifndef DAEMON_LOG_H
#define DAEMON_LOG_H

#include <cjson/cJSON.h>
#include <stdbool.h>
#include <stddef.h>

enum log_level { LEVEL_ERROR, LEVEL_WARN, LEVEL_INFO, LEVEL_DEBUG };

extern const char *const log_level_names[LEVEL_DEBUG + 1];

// Before any other thread starts.
void log_set_level(enum log_level level);

__attribute__((format(printf, 2, 3))) void log_say(enum log_level level, const char *format, ...);

// For lines that callers can provoke. These are rationed, and dropped rather than waited for.
// Returns NULL, or a line to add fields to and hand to log_end.
cJSON *log_begin_rationed(enum log_level level, const char *message);
void log_end(cJSON *line);

size_t log_lines_dropped(void);

#endif
