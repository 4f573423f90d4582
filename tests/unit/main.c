// CK_RUN_SUITE and CK_RUN_CASE choose among the tests. TEST_DEVICE picks a Vulkan device as
// --device does, and TEST_SEED gives the property tests other keys.
#include "tests/unit/suites.h"

#include <stdbool.h>
#include <stdlib.h>

int main(void)
{
    SRunner *runner = srunner_create(memory_suite());
    srunner_add_suite(runner, machine_suite());
    srunner_add_suite(runner, text_suite());
    srunner_add_suite(runner, engines_suite());
    srunner_add_suite(runner, long_segments_suite());
    srunner_add_suite(runner, library_suite());
    // Vulkan drivers do not survive a fork.
    srunner_set_fork_status(runner, CK_NOFORK);
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
