#include "daemon/auth/secrets.h"

#include "api/text/text.h"
#include "core/base/clock.h"
#include "core/base/numbers.h"
#include "daemon/log/log.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define LARGEST_FILE MIB

// A change is taken up once it has stood this long, so that no file is read half written.
#define LOOK_INTERVAL SECOND

// Whether it has changed since the last look. This follows links, which is how Kubernetes swaps the
// files of a Secret, and where inotify would not see them.
static bool look_at(struct secret_file *file)
{
    struct stat status;
    struct stamp stamp = {0}, old = file->stamp;
    if (!stat(file->path, &status)) {
        file->is_pipe |= !file->contents && !S_ISREG(status.st_mode);
        stamp = (struct stamp){status.st_dev, status.st_ino, (uint64_t)status.st_size,
                               status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
    }
    file->stamp = stamp;
    return !file->is_pipe && memcmp(&stamp, &old, sizeof stamp) != 0;
}

static bool look(struct secret *secret)
{
    bool changed = false;
    for (size_t i = 0; i < SECRET_MAX_FILES && secret->files[i].path; i++)
        changed |= look_at(&secret->files[i]);
    return changed;
}

// `text` has room for one byte more than the largest file. Returns what is wrong, or NULL.
static const char *read_text(const char *path, char *text)
{
    FILE *stream = fopen(path, "re");
    if (!stream)
        return strerror(errno);
    size_t size = fread(text, 1, LARGEST_FILE + 1, stream);
    const char *cause = ferror(stream)                   ? strerror(errno)
                        : size == 0                      ? "it is empty"
                        : size > LARGEST_FILE            ? "it is larger than 1 MiB"
                        : strnlen(text, size) + 1 < size ? "it is binary or UTF-16, not plain text"
                                                         : NULL;
    fclose(stream);
    text[min_size(size, LARGEST_FILE)] = '\0';
    return cause;
}

static bool read_file(struct secret_file *file, struct error *error)
{
    if (file->contents && file->is_pipe)
        return true;
    char *text = malloc(LARGEST_FILE + 1);
    if (!text)
        return error_out_of_memory(error);
    const char *cause = read_text(file->path, text);
    if (cause) {
        free(text);
        error_invalid(error, "cannot read %s %s: %s", file->flag, quote(text_of(file->path)).text,
                      cause);
        return false;
    }
    free(file->contents);
    file->contents = text;
    return true;
}

static bool load(struct secrets *secrets, enum secret_id id, struct error *error)
{
    struct secret_file *files = secrets->each[id].files;
    if (!read_file(&files[0], error))
        return false;
    if (id == SECRET_TOKENS)
        return tokens_load(&secrets->tokens, text_past_mark(text_of(files[0].contents)).bytes,
                           error);
    return read_file(&files[1], error) &&
           certificate_load(&secrets->certificate, files[0].contents, files[1].contents, error);
}

static bool is_in_use(const struct secret *secret)
{
    return secret->files[0].path;
}

bool secrets_open(struct secrets *secrets, struct secret_paths paths, struct error *error)
{
    secrets->tokens.lock = (pthread_rwlock_t)PTHREAD_RWLOCK_INITIALIZER;
    secrets->certificate.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    secrets->each[SECRET_TOKENS] =
        (struct secret){"tokens", .files = {{"--token-file", .path = paths.token_file}}};
    secrets->each[SECRET_CERTIFICATE] =
        (struct secret){"certificate", .files = {{"--tls-cert", .path = paths.tls_cert},
                                                 {"--tls-key", .path = paths.tls_key}}};
    for (enum secret_id id = 0; id < SECRETS; id++) {
        look(&secrets->each[id]);
        if (is_in_use(&secrets->each[id]) && !load(secrets, id, error))
            return false;
    }
    return true;
}

void secrets_close(struct secrets *secrets)
{
    tokens_unload(&secrets->tokens);
    certificate_unload(&secrets->certificate);
    for (enum secret_id id = 0; id < SECRETS; id++)
        for (size_t i = 0; i < SECRET_MAX_FILES; i++)
            free(secrets->each[id].files[i].contents);
}

// A failure may be for want of memory or descriptors, so it is retried, but reported only once.
static void reload(struct secrets *secrets, enum secret_id id, bool is_retry)
{
    struct secret *secret = &secrets->each[id];
    struct error error;
    secret->changed = false;
    secret->failing = !load(secrets, id, &error);
    if (!secret->failing) {
        log_say(LEVEL_INFO, "reloaded the %s", secret->name);
        secrets->reloads++;
    } else if (!is_retry) {
        log_say(LEVEL_ERROR, "keeping the old %s: %s", secret->name, error.detail);
        secrets->failed_reloads++;
    }
}

void secrets_reload(struct secrets *secrets)
{
    for (enum secret_id id = 0; id < SECRETS; id++) {
        look(&secrets->each[id]);
        if (is_in_use(&secrets->each[id]))
            reload(secrets, id, false);
    }
}

void secrets_watch(struct secrets *secrets)
{
    int64_t now = clock_now();
    if (now < secrets->next_look)
        return;
    secrets->next_look = now + LOOK_INTERVAL;
    for (enum secret_id id = 0; id < SECRETS; id++) {
        struct secret *secret = &secrets->each[id];
        if (look(secret))
            secret->changed = true;
        else if (secret->changed || secret->failing)
            reload(secrets, id, !secret->changed);
    }
}

bool secrets_failing(const struct secrets *secrets)
{
    return secrets->each[SECRET_TOKENS].failing || secrets->each[SECRET_CERTIFICATE].failing;
}
