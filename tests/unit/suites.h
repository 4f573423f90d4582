#ifndef TESTS_UNIT_SUITES_H
#define TESTS_UNIT_SUITES_H

#include <check.h>

Suite *engines_suite(void);
Suite *long_segments_suite(void);

Suite *library_suite(void);
Suite *memory_suite(void);
Suite *machine_suite(void);
Suite *text_suite(void);

// The engines suite runs these on each engine.
void add_table_tests(TCase *tests);
void add_ordinary_tests(TCase *tests);
void add_shortcut_tests(TCase *tests);
void add_merge_tests(TCase *tests);
void add_bare_key_tests(TCase *tests);

void add_library_arrow_tests(TCase *tests);

#endif
