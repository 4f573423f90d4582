// Callers' text: checking it, and making it safe to repeat.
#ifndef API_TEXT_TEXT_H
#define API_TEXT_TEXT_H

#include "core/data/keys.h"

// The length of the well-formed UTF-8 character that `text` begins with, or 0.
size_t text_character_length(struct text text);

bool text_equal_folded(struct text text, const char *word);
bool text_starts_with(struct text text, const char *prefix);
// Takes a time that depends only on `sent`. The secret is not empty.
bool text_is_secret(struct text sent, struct text secret);
struct text text_trim(struct text text);
// Without the byte order mark that Windows puts before UTF-8.
struct text text_past_mark(struct text text);

struct quoted {
    char text[80];
};

// In double quotes and cut short if long, with all but printable UTF-8 written as \xNN.
struct quoted quote(struct text text);

#endif
