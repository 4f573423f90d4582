#include "daemon/log.h"

#include "core/clock.h"

#include <poll.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

enum { LINES_A_SECOND = 100, LONGEST_MESSAGE = 1024 };

const char *const log_level_names[] = {"error", "warn", "info", "debug"};

static enum log_level threshold = LEVEL_INFO;
static _Atomic int64_t current_second;
static atomic_size_t lines_this_second, dropped;

void log_set_level(enum log_level level)
{
    threshold = level;
}

static cJSON *begin(enum log_level level, const char *message)
{
    struct timespec now;
    struct tm utc;
    char stamp[64];
    clock_gettime(CLOCK_REALTIME, &now);
    size_t used = strftime(stamp, sizeof stamp, "%FT%T", gmtime_r(&now.tv_sec, &utc));
    snprintf(stamp + used, sizeof stamp - used, ".%03dZ", (int)(now.tv_nsec / MILLISECOND));

    cJSON *line = cJSON_CreateObject();
    cJSON_AddStringToObject(line, "time", stamp);
    cJSON_AddStringToObject(line, "level", log_level_names[level]);
    cJSON_AddStringToObject(line, "message", message);
    return line;
}

void log_end(cJSON *line)
{
    char *text = cJSON_PrintUnformatted(line);
    if (text)
        fprintf(stderr, "%s\n", text);
    cJSON_free(text);
    cJSON_Delete(line);
}

void log_say(enum log_level level, const char *format, ...)
{
    if (level > threshold)
        return;
    char message[LONGEST_MESSAGE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    log_end(begin(level, message));
}

cJSON *log_begin_rationed(enum log_level level, const char *message)
{
    if (level > threshold)
        return NULL;
    int64_t second = clock_now() / SECOND;
    if (atomic_exchange(&current_second, second) != second)
        lines_this_second = 0;
    bool allowed = threshold == LEVEL_DEBUG || lines_this_second++ < LINES_A_SECOND;
    if (allowed && poll(&(struct pollfd){STDERR_FILENO, POLLOUT, 0}, 1, 0) == 1)
        return begin(level, message);
    dropped++;
    return NULL;
}

size_t log_lines_dropped(void)
{
    return dropped;
}
