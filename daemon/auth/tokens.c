#include "daemon/auth/tokens.h"

#include "api/text/text.h"

#include <stdlib.h>

// Moves `rest` past the token. Empty once there are no more.
static struct text next_token(const char **rest)
{
    *rest += strspn(*rest, " \t\v\f\r\n");
    struct text line = {*rest, strcspn(*rest, "\r\n")};
    *rest += line.length;
    return text_trim(line);
}

// A line that was meant as a comment would be a token that is easy to guess.
static bool check(const char *lines, struct error *error)
{
    size_t count = 0;
    bool has_comment = false;
    for (struct text token; (token = next_token(&lines)).length; count++)
        has_comment |= text_starts_with(token, "#") || memmem(token.bytes, token.length, " #", 2);
    if (count > 1 && has_comment)
        return error_invalid(error, "--token-file cannot have comments, and a line looks like one");
    return count || error_invalid(error, "--token-file holds no token; it needs one on each line");
}

static void replace(struct tokens *tokens, char *lines)
{
    pthread_rwlock_wrlock(&tokens->lock);
    char *old = tokens->lines;
    tokens->lines = lines;
    pthread_rwlock_unlock(&tokens->lock);
    free(old);
}

bool tokens_load(struct tokens *tokens, const char *lines, struct error *error)
{
    if (!check(lines, error))
        return false;
    char *copy = strdup(lines);
    if (!copy)
        return error_out_of_memory(error);
    replace(tokens, copy);
    return true;
}

void tokens_unload(struct tokens *tokens)
{
    replace(tokens, NULL);
}

bool tokens_include(struct tokens *tokens, struct text sent)
{
    bool found = false;
    sent = text_trim(sent);
    pthread_rwlock_rdlock(&tokens->lock);
    const char *rest = tokens->lines;
    for (struct text token; (token = next_token(&rest)).length;)
        found |= text_is_secret(sent, token);
    pthread_rwlock_unlock(&tokens->lock);
    return found;
}
