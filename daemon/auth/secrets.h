// The tokens and the certificate, kept in step with their files. Each is reloaded alone, so that a
// bad certificate cannot keep a revoked token alive. Only the main thread calls these functions.
#ifndef DAEMON_AUTH_SECRETS_H
#define DAEMON_AUTH_SECRETS_H

#include "daemon/auth/certificate.h"
#include "daemon/auth/tokens.h"

#include <stdatomic.h>

enum secret_id { SECRET_TOKENS, SECRET_CERTIFICATE, SECRETS };
enum { SECRET_MAX_FILES = 2 };

// These two are private to secrets.c.
struct secret_file {
    const char *flag, *path;
    char *contents;
    bool is_pipe; // or anything else that can be read only once
    struct stamp {
        uint64_t device, inode, size;
        int64_t seconds, nanoseconds;
    } stamp;
};

struct secret {
    const char *name;
    struct secret_file files[SECRET_MAX_FILES];
    bool changed;
    atomic_bool failing;
};

struct secrets {
    struct tokens tokens;
    struct certificate_slot certificate;
    atomic_size_t reloads, failed_reloads;
    struct secret each[SECRETS];
    int64_t next_look;
};

// Each is NULL if it is not in use.
struct secret_paths {
    const char *token_file, *tls_cert, *tls_key;
};

// secrets_close follows whether or not this succeeds.
bool secrets_open(struct secrets *secrets, struct secret_paths paths, struct error *error);
void secrets_close(struct secrets *secrets);

// A secret whose files are bad is logged, and stays as it was.
void secrets_reload(struct secrets *secrets);

// Reloads those whose files have changed; called several times a second.
void secrets_watch(struct secrets *secrets);

// Whether an old secret is in use because its files are bad. Any thread may ask.
bool secrets_failing(const struct secrets *secrets);

#endif
