// ICU's orders of text, by their BCP 47 tags. Any thread may call these, and share a collator.
#ifndef CORE_TEXT_COLLATOR_H
#define CORE_TEXT_COLLATOR_H

#include "core/base/error.h"
#include "core/data/keys.h"

// The longest string, in bytes. ICU's working memory grows with it, and is charged to no account.
enum { COLLATOR_LONGEST = 1 << 16 };

struct collator;

// NULL on failure. If the tag is at fault, the error is the rest of a sentence about it.
// The last few are kept, so most calls open nothing.
struct collator *collator_hold(struct text tag, struct error *error);
void collator_release(struct collator *collator);

enum collator_fault { COLLATOR_OK, COLLATOR_TOO_LONG, COLLATOR_NOT_UTF8, COLLATOR_NO_MEMORY };

// A sort key is bytes that compare as the string does. This gives its length, and writes it and a
// zero if `room` is more than that. The string may be exposed.
enum collator_fault collator_make_key(const struct collator *collator, struct text string,
                                      char *key, size_t room, size_t *length);

struct collator_version {
    char text[20];
};

// Of the ICU that is running, on which the orders depend.
struct collator_version collator_version(void);

#endif
