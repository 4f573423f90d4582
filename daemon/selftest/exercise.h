// A made-up job for the self-test. It has the same keys each time.
#ifndef DAEMON_SELFTEST_EXERCISE_H
#define DAEMON_SELFTEST_EXERCISE_H

#include "core/job.h"

// Lopsided keys lie in a narrow range, but for a rare outlier.
enum pattern { PATTERN_RANDOM, PATTERN_FEW, PATTERN_SORTED, PATTERN_LOPSIDED, PATTERNS };

struct exercise {
    size_t operation; // in `operations`
    enum dtype dtype;
    size_t columns, segments, length;
    enum pattern pattern; // of the last column; those before it have few values
    size_t limit;         // 0 for none
    enum ties ties;
    bool descending;
    bool ragged;     // each row is half of the one before, down to none, and then over again
    bool takes_rows; // instead of all that but its length
};

// Gives an open job its query, with keys in the memory that suits its engine.
bool exercise_set(const struct exercise *exercise, struct job *job);

void exercise_describe(const struct exercise *exercise, char *text, size_t size);

#endif
