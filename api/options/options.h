// A job's options, gathered from the query string and from a JSON body.
#ifndef API_OPTIONS_OPTIONS_H
#define API_OPTIONS_OPTIONS_H

#include "core/operations/operation.h"

enum option {
    OPTION_DTYPE,
    OPTION_ORDER,
    OPTION_NAN,
    OPTION_NULLS,
    OPTION_COLLATE,
    OPTION_BY,
    OPTION_GROUP,
    OPTION_LIMIT,
    OPTION_OFFSET,
    OPTION_CLUSTER,
    OPTION_TIES,
    OPTION_MISSING,
    OPTION_SCALE,
    OPTION_KEEP,
    OPTION_INVERSE,
    OPTION_Q,
    OPTION_METHOD,
    OPTION_RESULT,
    OPTION_WEIGHT,
    OPTION_WINDOW,
    OPTION_MIN_COUNT,
    OPTION_AMONG,
    OPTION_FIND,
    OPTION_EXACT,
    OPTION_TOLERANCE,
    OPTION_COLS,
    OPTION_RAGGED,
    OPTION_ENGINE,
    OPTION_COUNT,
};

// Room for every per-key option of every key, and for the quantiles, twice over.
enum { OPTIONS_MAX = 2 * QUERY_MAX_QUANTILES + 2 * 6 * QUERY_MAX_COLUMNS + OPTION_COUNT };

struct setting {
    enum option option;
    union {
        size_t number; // or which of the option's words it is
        double fraction;
    };
    struct text name; // of a column, a collation's tag, or a distance; it must outlive the options
};

// Empty once `count` is zeroed.
struct options {
    size_t count;
    struct setting settings[OPTIONS_MAX];
};

bool option_find(struct text name, enum option *option, struct error *error);
const char *option_name(enum option option);

// Adds one more value. `value` must be followed by a byte that cannot continue a number.
bool options_add(struct options *options, enum option option, struct text value,
                 struct error *error);

// The settings from `first` on are all of one option. If that was given before, they must agree.
bool options_merge(struct options *options, size_t first, struct error *error);

size_t options_count(const struct options *options, enum option option);

// An option's value for one key, or the one given for all keys; NULL if none was given.
const struct setting *options_get(const struct options *options, enum option option, size_t key);
size_t options_number(const struct options *options, enum option option, size_t key,
                      size_t otherwise);

// Copies to the query each option that is simply one of its members.
void options_apply(const struct options *options, struct query *query);

// Fails if an option is not for the operation, or has more values than it can use.
bool options_check(const struct options *options, const struct operation *operation,
                   struct error *error);

#endif
