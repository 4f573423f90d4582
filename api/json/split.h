// Scans a long array of numbers on many threads, by splitting it at its commas.
#ifndef API_JSON_SPLIT_H
#define API_JSON_SPLIT_H

#include "api/json/scanner.h"
#include "core/workers.h"

enum { SPLIT_MOST_PARTS = 1024 };

struct split {
    struct scanner scanner; // at the opening bracket
    size_t size, step;      // the bytes up to the closing one, and in each part
    size_t count;           // of items
    struct span *spans;
    _Atomic bool failed;
    uint32_t firsts[SPLIT_MOST_PARTS]; // each part's first item
};

// Counts the items. False if the array is short, or has a string or a nest in it.
bool split_count(struct split *split, const struct scanner *scanner, struct workers *workers);

// Fills `spans` and passes the array. False, with nothing passed, if its syntax is at fault.
bool split_scan(struct split *split, struct scanner *scanner, struct span *spans,
                struct workers *workers);

#endif
