#include "daemon/service/config.h"

#include "api/text/text.h"
#include "core/base/clock.h"
#include "core/base/machine.h"
#include "core/base/numbers.h"
#include "core/engine/engine.h"
#include "daemon/log/log.h"
#include "daemon/net/cors.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#define TIB (1024.0 * GIB)

enum { DAY = 86400, MAX_THREADS = 1024 };

// An action is a switch with no environment variable.
enum flag_kind { FLAG_TEXT, FLAG_CHOICE, FLAG_SIZE, FLAG_SECONDS, FLAG_SWITCH, FLAG_ACTION };

#define AT(field) offsetof(struct config, field)
#define CHOICES(list) .choices = (list), .choice_count = COUNT_OF(list)

static const struct flag {
    const char *name, *argument, *preset, *help;
    size_t offset;
    enum flag_kind kind;
    double least, most;
    const char *const *choices;
    size_t choice_count;
} flags[] = {
    {"listen", "ADDRESS", "127.0.0.1:8080", "HOST:PORT or unix:PATH", AT(listen),
     .kind = FLAG_TEXT},
    {"admin-listen", "ADDRESS", NULL, "a second listener, without TLS, for probes and metrics",
     AT(admin_listen), .kind = FLAG_TEXT},
    {"engine", "auto|vulkan|cpu", "auto", "auto sends each job where it will finish first",
     AT(engine), FLAG_CHOICE, CHOICES(engine_names)},
    {"device", "N|NAME", NULL, "which Vulkan device (default: the best GPU)", AT(device),
     .kind = FLAG_TEXT},
    {"require-gpu", NULL, NULL, "exit unless there is a hardware GPU; not ready while it is lost",
     AT(require_gpu), .kind = FLAG_SWITCH},
    {"pipeline-cache", "PATH", NULL, "a file that keeps compiled shaders between runs",
     AT(pipeline_cache), .kind = FLAG_TEXT},
    {"threads", "N", NULL, "threads that sort and parse (default: the cores allowed)", AT(threads),
     FLAG_SIZE, 1, .most = MAX_THREADS},
    {"io-threads", "N", NULL, "threads that serve connections (default: --threads)", AT(io_threads),
     FLAG_SIZE, 1, .most = MAX_THREADS},
    {"memory", "SIZE", NULL, "for all jobs in flight (default: half the memory allowed)",
     AT(memory), FLAG_SIZE, 16 * MIB, .most = 64 * TIB},
    {"max-shared", "SIZE", NULL,
     "all the memory that callers share; 0 for none (default: --memory)", AT(max_shared), FLAG_SIZE,
     0, .most = 64 * TIB},
    {"max-body", "SIZE", "1G", "largest request body, compressed or not", AT(max_body), FLAG_SIZE,
     1, .most = 64 * GIB},
    {"max-keys", "N", "256M", "most keys, and most rows, in one job", AT(max_keys), FLAG_SIZE, 1,
     .most = SEGMENTS_MAX_KEYS},
    {"max-connections", "N", "4096", "connections beyond these are refused jobs",
     AT(max_connections), FLAG_SIZE, 1, .most = MIB},
    {"min-rate", "SIZE", "16K", "slowest upload or download, in bytes a second", AT(pace.min_rate),
     FLAG_SIZE, 1, .most = TIB},
    {"stall-timeout", "SECONDS", "10", "longest pause in an upload or a download",
     AT(pace.stall_timeout), FLAG_SECONDS, 0.1, .most = DAY},
    {"idle-timeout", "SECONDS", "120", "longest wait for a connection's next request",
     AT(idle_timeout), FLAG_SECONDS, 0.1, .most = DAY},
    {"queue-timeout", "SECONDS", "30", "longest wait of a job for a thread", AT(queue_timeout),
     FLAG_SECONDS, 0.001, .most = DAY},
    {"gpu-timeout", "SECONDS", "10", "how late a batch may be before the device counts as hung",
     AT(gpu_timeout), FLAG_SECONDS, 0.01, .most = DAY},
    {"drain-timeout", "SECONDS", "30", "longest wait for accepted jobs at shutdown",
     AT(drain_timeout), FLAG_SECONDS, 0, .most = DAY},
    {"token-file", "PATH", NULL, "bearer tokens, one a line, of which callers must send one",
     AT(token_file), .kind = FLAG_TEXT},
    {"tls-cert", "PATH", NULL, "serve HTTPS with this PEM certificate chain", AT(tls_cert),
     .kind = FLAG_TEXT},
    {"tls-key", "PATH", NULL, "and this PEM private key", AT(tls_key), .kind = FLAG_TEXT},
    {"public-metrics", NULL, NULL, "/metrics on --admin-listen needs no token", AT(public_metrics),
     .kind = FLAG_SWITCH},
    {"cors-origin", "ORIGIN[,ORIGIN]|*", NULL, "whose web pages may call the daemon",
     AT(cors_origin), .kind = FLAG_TEXT},
    {"log-level", "error|warn|info|debug", "info", "info logs refused requests, debug all requests",
     AT(log_level), FLAG_CHOICE, CHOICES(log_level_names)},
    {"list-devices", NULL, NULL, "show the Vulkan devices, and exit", AT(list_devices),
     .kind = FLAG_ACTION},
    {"self-test", NULL, NULL, "check and time every kernel against the CPU engine, and exit",
     AT(self_test), .kind = FLAG_ACTION},
    {"version", NULL, NULL, "show the version, and exit", AT(version), .kind = FLAG_ACTION},
    {"help", NULL, NULL, "show this, and exit", AT(help), .kind = FLAG_ACTION},
};

void config_print_help(FILE *out)
{
    fputs("Usage: argsortd [FLAG]...\n"
          "Sorts, argsorts and ranks over HTTP, on a GPU through Vulkan or on the CPU.\n\n",
          out);
    for (const struct flag *flag = flags; flag < flags + COUNT_OF(flags); flag++) {
        fprintf(out, "  --%s%s%s\n      %s", flag->name, flag->argument ? " " : "",
                flag->argument ? flag->argument : "", flag->help);
        fprintf(out, flag->preset ? " (default: %s)\n" : "\n", flag->preset);
    }
    fputs("\nEach setting is also an environment variable: --max-body is ARGSORTD_MAX_BODY.\n"
          "Sizes and counts take K, M, G and T, which are powers of 1024.\n"
          "Tokens and certificates are read again on SIGHUP, and when their files change.\n",
          out);
}

// 512M, 512Mi, 512MB and 512MiB are all one size.
static double scale_of(const char *suffix)
{
    static const char units[] = "KMGT";
    const char *unit = *suffix ? strchr(units, toupper((uint8_t)*suffix)) : NULL;
    suffix += unit != NULL;
    suffix += unit && tolower((uint8_t)*suffix) == 'i';
    suffix += tolower((uint8_t)*suffix) == 'b';
    return *suffix ? NAN : unit ? pow(1024, (double)(unit - units + 1)) : 1;
}

static bool set_number(void *field, const struct flag *flag, const char *value)
{
    char *suffix;
    double number = strtod(value, &suffix);
    if (flag->kind == FLAG_SIZE)
        number *= scale_of(suffix + (*suffix == ' '));
    else if (*suffix && strcmp(suffix, "s") != 0)
        return false;
    if (suffix == value || !(number >= flag->least && number <= flag->most))
        return false;
    if (flag->kind == FLAG_SIZE)
        *(size_t *)field = (size_t)number;
    else
        *(int64_t *)field = (int64_t)(number * SECOND);
    return true;
}

static bool find_word(const char *value, const char *const *words, size_t count, size_t *index)
{
    for (*index = 0; *index < count; ++*index)
        if (text_equal_folded(text_trim(text_of(value)), words[*index]))
            return true;
    return false;
}

// `source` is the flag or the variable, as the operator wrote it.
static bool set(struct config *config, const struct flag *flag, const char *source,
                const char *value, struct error *error)
{
    static const char *const switches[] = {"0", "1", "false", "true", "no", "yes", "off", "on"};
    void *field = (char *)config + flag->offset;
    struct quoted given = quote(text_of(value));
    size_t word;
    switch (flag->kind) {
    case FLAG_TEXT:
        *(const char **)field = value;
        return *value || error_invalid(error, "%s needs a value: %s", source, flag->argument);
    case FLAG_CHOICE:
        return find_word(value, flag->choices, flag->choice_count, field) ||
               error_invalid(error, "%s is %s, but must be %s", source, given.text, flag->argument);
    case FLAG_SIZE:
    case FLAG_SECONDS:
        return set_number(field, flag, value) ||
               error_invalid(error, "%s is %s, but must be a number from %.15g to %.15g%s", source,
                             given.text, flag->least, flag->most,
                             flag->kind == FLAG_SIZE ? " (K, M and G multiply it)" : " seconds");
    default:
        if (!find_word(value, switches, COUNT_OF(switches), &word))
            return error_invalid(error, "%s is %s, but must be true or false", source, given.text);
        *(bool *)field = word % 2;
        return true;
    }
}

static bool read_environment(struct config *config, struct error *error)
{
    for (const struct flag *flag = flags; flag < flags + COUNT_OF(flags); flag++) {
        char name[64];
        snprintf(name, sizeof name, "ARGSORTD_%s", flag->name);
        for (char *letter = name; *letter; letter++)
            *letter = (char)(*letter == '-' ? '_' : toupper((uint8_t)*letter));
        const char *value = flag->kind == FLAG_ACTION ? NULL : getenv(name);
        value = value && *value ? value : flag->preset;
        if (value && !set(config, flag, name, value, error))
            return false;
    }
    return true;
}

static const struct flag *find_flag(struct text written)
{
    written = text_equal(written, text_of("-h")) ? text_of("--help") : written;
    for (const struct flag *flag = flags; flag < flags + COUNT_OF(flags); flag++)
        if (text_starts_with(written, "--") &&
            text_equal((struct text){written.bytes + 2, written.length - 2}, text_of(flag->name)))
            return flag;
    return NULL;
}

static bool read_arguments(struct config *config, char *const *arguments, struct error *error)
{
    while (*arguments) {
        const char *argument = *arguments++, *equals = strchrnul(argument, '=');
        struct text written = {argument, (size_t)(equals - argument)};
        const struct flag *flag = find_flag(written);
        if (!flag)
            return error_invalid(error, "unknown flag %s", quote(written).text);
        const char *value = *equals ? equals + 1 : flag->argument ? *arguments++ : "true";
        char source[64];
        snprintf(source, sizeof source, "--%s", flag->name);
        if (!value || (!*equals && text_starts_with(text_of(value), "--")))
            return error_invalid(error, "%s needs a value: %s", source, flag->argument);
        if (!set(config, flag, source, value, error))
            return false;
    }
    return true;
}

bool config_read(struct config *config, char *const *arguments, struct error *error)
{
    *config = (struct config){
        .threads = machine_cores(""), .memory = machine_memory("") / 2, .max_shared = SIZE_MAX};
    if (!read_environment(config, error) || !read_arguments(config, arguments, error))
        return false;
    config->io_threads = config->io_threads ? config->io_threads : config->threads;
    config->max_shared = config->max_shared == SIZE_MAX ? config->memory : config->max_shared;
    if (!config->tls_cert != !config->tls_key)
        return error_invalid(error, "--tls-cert and --tls-key must be given together");
    if (config->public_metrics && !config->admin_listen)
        return error_invalid(error, "--public-metrics needs --admin-listen");
    if (!cors_check_origins(config->cors_origin, error))
        return false;
    return config->engine != ENGINE_CPU || !(config->require_gpu || config->self_test) ||
           error_invalid(error, "%s contradicts --engine cpu",
                         config->require_gpu ? "--require-gpu" : "--self-test");
}
