// The arithmetic of quantiles: what lies a share of the way from one key to the next.
#ifndef CORE_OPERATIONS_INTERPOLATE_H
#define CORE_OPERATIONS_INTERPOLATE_H

#include "core/data/answer.h"
#include "core/data/query.h"

enum { MOST_LIMBS = 4 };

// A key's own bits, the lowest first.
struct number {
    uint64_t limbs[MOST_LIMBS];
};

// From its first part in ascending order, which is not clamped.
struct number number_of_word(const struct column *key, uint64_t word);

// Of a key in ascending order. `column` is that key, or has its first parts.
struct number number_of_row(const struct column *key, const struct column *column,
                            uint32_t position);

// The nearest.
double number_as_double(const struct column *key, struct number number);

// Of up to COLUMN_BLOCK numbers or booleans. A null gives 0.
void column_read_doubles(const struct column *column, const uint32_t *positions, size_t count,
                         double *values);

// Among `count` sorted keys, of which there is at least one. It is whole if the method picks.
double quantile_place(enum method method, size_t count, double fraction);

// Gives the answer its values, and its nulls if no value can stand for one.
bool interpolate_allocate(struct answer *answer, struct account *account);

// Writes it as the answer's value at `index`. False if that is an integer, with a `share` of 0,
// which the answer's float64 rounds.
bool interpolate(const struct column *key, struct number low, struct number high, double share,
                 struct answer *answer, size_t index);

// Writes that there is none.
void interpolate_nothing(struct answer *answer, size_t index);

// The words on either side of some quantiles. A share is NaN if there is none.
struct neighbours {
    size_t count;
    uint64_t lows[COLUMN_BLOCK], highs[COLUMN_BLOCK];
    double shares[COLUMN_BLOCK];
};

// As those two, from the answer's value at `first` on.
bool interpolate_words(const struct column *key, const struct neighbours *neighbours,
                       struct answer *answer, size_t first);

// Fails if a key was picked, and `was_rounded`.
bool interpolate_check(enum method method, bool was_rounded, struct error *error);

#endif
