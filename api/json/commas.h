// Scans a long array of numbers on many threads, by cutting it at its commas.
#ifndef API_JSON_COMMAS_H
#define API_JSON_COMMAS_H

#include "api/json/scanner.h"
#include "core/base/threads.h"

enum { COMMAS_MAX_PARTS = 1024 };

struct commas {
    struct scanner scanner; // at the opening bracket
    size_t size, step;      // the bytes up to the closing one, and in each part
    size_t count;           // of items
    struct span *spans;
    _Atomic bool failed;
    uint32_t firsts[COMMAS_MAX_PARTS]; // each part's first item
};

// Counts the items. False if the array is short, or has a string or a nest in it.
bool commas_count(struct commas *commas, const struct scanner *scanner,
                  struct thread_pool *threads);

// Fills `spans` and passes the array. False, with nothing passed, if its syntax is at fault.
bool commas_scan(struct commas *commas, struct scanner *scanner, struct span *spans,
                 struct thread_pool *threads);

#endif
