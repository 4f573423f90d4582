// A dictionary's entries are sorted once, and its codes then stand for their ranks.
#ifndef CORE_TABLE_DICTIONARY_H
#define CORE_TABLE_DICTIONARY_H

#include "core/scheduler.h"

bool dictionary_rank(const struct column *column, bool nans_are_null, struct schedule *schedule,
                     struct account *account);

#endif
