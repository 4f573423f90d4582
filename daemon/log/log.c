#include "daemon/log/log.h"

#include "core/base/clock.h"
#include "daemon/log/writer.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

// Ample for a reader that keeps up.
#define ORDER_TIMEOUT (250 * MILLISECOND)

enum { LINES_A_SECOND = 100, LONGEST_MESSAGE = 1024 };

const char *const log_level_names[] = {"error", "warn", "info", "debug"};

static enum log_level threshold;
static struct log_writer *standard_error, *standard_output;
static _Atomic int64_t current_second;
static atomic_size_t lines_this_second, over_ration;

bool log_start(enum log_level level)
{
    threshold = level;
    standard_output = log_writer_create(STDOUT_FILENO);
    standard_error = standard_output ? log_writer_create(STDERR_FILENO) : NULL;
    return standard_error != NULL;
}

void log_flush(int64_t timeout)
{
    log_writer_flush(standard_error, timeout);
}

void log_print(const char *line)
{
    log_writer_flush(standard_error, ORDER_TIMEOUT);
    log_writer_add(standard_output, line, false);
    log_writer_flush(standard_output, ORDER_TIMEOUT);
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

static void end(cJSON *line, bool expendable)
{
    char *text = cJSON_PrintUnformatted(line);
    if (text)
        log_writer_add(standard_error, text, expendable);
    cJSON_free(text);
    cJSON_Delete(line);
}

void log_end(cJSON *line)
{
    end(line, true);
}

void log_say(enum log_level level, const char *format, ...)
{
    if (!standard_error || level > threshold)
        return;
    char message[LONGEST_MESSAGE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    end(begin(level, message), false);
}

cJSON *log_begin_rationed(enum log_level level, const char *message)
{
    if (!standard_error || level > threshold)
        return NULL;
    int64_t second = clock_now() / SECOND;
    if (atomic_exchange(&current_second, second) != second)
        lines_this_second = 0;
    if (threshold == LEVEL_DEBUG || lines_this_second++ < LINES_A_SECOND)
        return begin(level, message);
    over_ration++;
    return NULL;
}

size_t log_lines_dropped(void)
{
    return over_ration + log_writer_lines_dropped(standard_error);
}
