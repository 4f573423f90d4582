// The bearer tokens that callers may send. Any thread may check one while another replaces them.
#ifndef DAEMON_AUTH_TOKENS_H
#define DAEMON_AUTH_TOKENS_H

#include "core/base/error.h"
#include "core/data/keys.h"

#include <pthread.h>

struct tokens {
    pthread_rwlock_t lock;
    char *lines; // NULL until some are loaded
};

// `lines` has a token on each that is not blank. A failure keeps the old tokens.
bool tokens_load(struct tokens *tokens, const char *lines, struct error *error);
void tokens_unload(struct tokens *tokens);

// Its time tells nothing of how near `sent` is to a token.
bool tokens_include(struct tokens *tokens, struct text sent);

#endif
