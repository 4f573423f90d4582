// Runs of combining marks. ICU puts each in canonical order by an insertion sort, and searches it
// for contractions from each mark, so a long one would take quadratic time.
#ifndef CORE_TEXT_MARKS_H
#define CORE_TEXT_MARKS_H

#include <stdbool.h>
#include <unicode/utypes.h>

bool marks_run_long(const UChar *units, int32_t count);

// The string in NFD, with a combining grapheme joiner after every 64 marks, which ends a run and
// which collation ignores. For free(); NULL for want of memory.
UChar *marks_cut_runs(const UChar *units, int32_t *count);

#endif
