#include "core/base/clock.h"
#include "daemon/lifecycle.h"
#include "daemon/log/log.h"
#include "daemon/selftest/self_test.h"
#include "daemon/service/gpu.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

// How long an exit waits for the log's reader. Why a start failed is worth a longer wait.
#define LAST_LINES_TIMEOUT (250 * MILLISECOND)
#define FATAL_LINE_TIMEOUT (5 * SECOND)

#define CANNOT_START "argsortd: there are too few threads or too little memory to start\n"

enum { EXIT_USAGE = 2, TEARDOWN_SECONDS = 10 };

// Tends the server for a moment. True if it was told to stop.
static bool tick(struct server *server, const sigset_t *signals, int64_t moment)
{
    struct timespec timeout = clock_timespec(moment);
    server_tend(server);
    int signal = sigtimedwait(signals, NULL, &timeout);
    if (signal == SIGHUP)
        secrets_reload(&server->secrets);
    return signal == SIGTERM || signal == SIGINT;
}

static void drain(struct server *server, const sigset_t *signals)
{
    server_begin_drain(server);
    log_say(LEVEL_INFO, "draining %zu jobs", server->jobs);
    int64_t deadline = clock_now() + server->config.drain_timeout;
    while (server->jobs && clock_now() < deadline)
        tick(server, signals, 5 * MILLISECOND);
    size_t left = server->jobs;
    if (left) {
        // Nothing can be torn down under a running job.
        log_say(LEVEL_WARN, "--drain-timeout has passed; abandoning %zu jobs", left);
        log_flush(LAST_LINES_TIMEOUT);
        _exit(EXIT_SUCCESS);
    }
}

static void exit_at_once(int signal)
{
    (void)signal;
    _exit(EXIT_SUCCESS);
}

static int serve(struct server *server)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    if (!log_start(server->config.log_level)) {
        pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
        fputs(CANNOT_START, stderr);
        return EXIT_FAILURE;
    }

    struct error error = {0};
    bool started = server_start(server, &error);
    if (started) {
        while (!tick(server, &signals, 100 * MILLISECOND))
            continue;
        drain(server, &signals);
        // A hung driver must not keep a drained daemon alive.
        signal(SIGALRM, exit_at_once);
        alarm(TEARDOWN_SECONDS);
    } else {
        log_say(LEVEL_ERROR, "%s", error.detail);
    }
    server_stop(server);
    log_flush(started ? LAST_LINES_TIMEOUT : FATAL_LINE_TIMEOUT);
    return started ? EXIT_SUCCESS : EXIT_FAILURE;
}

// The log is for the device's faults.
static int run_self_test(const struct config *config)
{
    if (!log_start(LEVEL_ERROR)) {
        fputs(CANNOT_START, stderr);
        return EXIT_FAILURE;
    }
    bool passed = self_test(config, stdout);
    log_flush(LAST_LINES_TIMEOUT);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int count, char **arguments)
{
    static struct server server;
    struct error error;
    if (!config_read(&server.config, arguments + (count > 0), &error)) {
        fprintf(stderr, "argsortd: %s\nSee argsortd --help.\n", error.detail);
        return EXIT_USAGE;
    }
    if (server.config.help)
        config_print_help(stdout);
    else if (server.config.version)
        puts("argsortd " ARGSORTD_VERSION);
    else if (server.config.list_devices)
        gpu_print_devices(stdout);
    else if (server.config.self_test)
        return run_self_test(&server.config);
    else
        return serve(&server);
    return EXIT_SUCCESS;
}
