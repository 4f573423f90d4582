// Checks every kernel of the chosen device against the CPU engine, and times it.
#ifndef DAEMON_SELFTEST_SELF_TEST_H
#define DAEMON_SELFTEST_SELF_TEST_H

#include "daemon/service/config.h"

// Prints a line for each exercise. Fails if an answer differs, or if some kernel never ran.
bool self_test(const struct config *config, FILE *out);

#endif
