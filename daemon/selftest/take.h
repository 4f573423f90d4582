// A made-up table, whose rows the self-test has each engine take.
#ifndef DAEMON_SELFTEST_TAKE_H
#define DAEMON_SELFTEST_TAKE_H

#include "core/job.h"

// Leaves the result's bytes as the job's answer, in one segment, and its query with as many rows.
bool take_exercise(struct job *job, size_t rows);

#endif
