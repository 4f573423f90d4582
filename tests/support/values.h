// A column's values, as the reference understands them. It shares no code with the engines.
#ifndef TESTS_SUPPORT_VALUES_H
#define TESTS_SUPPORT_VALUES_H

#include "core/data/column.h"

struct value {
    enum { VALUE_NUMBER, VALUE_WIDE, VALUE_STRING, VALUE_NULL, VALUE_FAULT } kind;
    bool is_signed; // of a wide integer
    // The nearest, and what an integer exceeds that by. On Arm, long doubles compare in software.
    double number;
    int excess;
    struct text bytes;
};

struct value value_at(const struct column *column, size_t position);

// For two of one column that are not null or NaN.
int value_compare(const struct value *a, const struct value *b);

#endif
