// Limits from control groups and affinity, the thread pool that keep to them, and why a GPU is
// missing.
#include "core/base/machine.h"
#include "core/base/clock.h"
#include "core/base/numbers.h"
#include "core/base/threads.h"
#include "core/context.h"
#include "core/vulkan/device/diagnosis.h"
#include "daemon/service/workers.h"
#include "tests/unit/suites.h"

#include <ftw.h>
#include <limits.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static char root[PATH_MAX / 2];

static void make_root(void)
{
    snprintf(root, sizeof root, P_tmpdir "/argsortd-XXXXXX");
    ck_assert_ptr_nonnull(mkdtemp(root));
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void remove_root(void)
{
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void put(const char *name, const char *text)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    ck_assert_ptr_nonnull(file);
    fputs(text, file);
    fclose(file);
}

START_TEST(the_tightest_ancestor_counts)
{
    put("proc/self/cgroup", "0::/pod/container\n");
    put("sys/fs/cgroup/pod/container/cpu.max", "max 100000\n");
    put("sys/fs/cgroup/pod/container/memory.max", "max\n");
    put("sys/fs/cgroup/pod/cpu.max", "50000 100000\n");
    put("sys/fs/cgroup/pod/memory.max", "268435456\n");
    ck_assert_uint_eq(machine_cores(root), 1);
    ck_assert_uint_eq(machine_memory(root), 256 * MIB);
}
END_TEST

static void check_diagnosis(const char *words)
{
    struct diagnosis diagnosis = diagnose_missing_gpu(root);
    ck_assert_msg(strstr(diagnosis.text, words), "%s", diagnosis.text);
}

START_TEST(a_driver_is_too_old_only_if_it_is_installed_and_the_gpu_is_its_own)
{
    check_diagnosis("--device /dev/dri");
    put("dev/dri/renderD128", "");
    put("sys/class/drm/renderD128/device/uevent", "DRIVER=xe\nPCI_CLASS=30000\nPCI_ID=8086:E20B\n");
    put("usr/share/vulkan/icd.d/radeon_icd.x86_64.json", "");
    check_diagnosis("no driver took it");
    put("usr/share/vulkan/icd.d/intel_icd.x86_64.json", "");
    check_diagnosis("Intel driver is installed but did not take the GPU 8086:E20B");
    check_diagnosis("too old");
    put("dev/nvidiactl", "");
    check_diagnosis("NVIDIA");
}
END_TEST

START_TEST(version_one_groups_are_read_from_inside_a_container)
{
    put("proc/self/cgroup", "4:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc\n");
    put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "100000\n");
    put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "134217728\n");
    ck_assert_uint_eq(machine_cores(root), 1);
    ck_assert_uint_eq(machine_memory(root), 128 * MIB);
}
END_TEST

START_TEST(affinity_counts)
{
    cpu_set_t all, one;
    sched_getaffinity(0, sizeof all, &all);
    ck_assert_uint_eq(machine_cores(root), CPU_COUNT(&all));
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    size_t cores = machine_cores(root);
    sched_setaffinity(0, sizeof all, &all);
    ck_assert_uint_eq(cores, 1);
}
END_TEST

static void wait_on(void *semaphore)
{
    sem_wait(semaphore);
}

static void post_to(void *semaphore)
{
    sem_post(semaphore);
}

START_TEST(a_small_task_passes_any_number_of_large_ones)
{
    struct workers *workers = workers_create(2);
    struct task large[20];
    sem_t gate, passed;
    sem_init(&gate, 0, 0);
    sem_init(&passed, 0, 0);
    for (size_t i = 0; i < COUNT_OF(large); i++) {
        large[i] = (struct task){wait_on, .context = &gate};
        workers_post(workers, &large[i], GIB);
    }
    struct task small = {post_to, .context = &passed};
    workers_post(workers, &small, KIB);
    int late = sem_timedwait(&passed, &(struct timespec){time(NULL) + 60, 0});
    for (size_t i = 0; i < COUNT_OF(large); i++)
        sem_post(&gate);
    workers_destroy(workers);
    ck_assert_int_eq(late, 0);
}
END_TEST

enum { LOOPERS = 70, LOOP_THREADS = 4, LOOP_LENGTH = 500 }; // more loops than can have help

struct looper {
    pthread_t thread;
    struct thread_pool *threads;
    pthread_barrier_t *all_inside;
    size_t slots, visits[LOOP_LENGTH];
    atomic_bool busy[LOOP_THREADS], clashed;
};

static void visit(void *context, struct grain grain)
{
    struct looper *looper = context;
    if (grain.slot >= looper->slots || atomic_exchange(&looper->busy[grain.slot], true))
        looper->clashed = true;
    if (grain.index == 0 && !looper->visits[0])
        pthread_barrier_wait(looper->all_inside);
    for (size_t i = grain.begin; i < grain.end; i++)
        looper->visits[i]++;
    looper->busy[grain.slot] = false;
}

static void *loop_often(void *argument)
{
    struct looper *looper = argument;
    for (size_t step = 7; step < LOOP_LENGTH; step += 10) {
        looper->slots = parallel_slots(looper->threads, LOOP_LENGTH, step);
        parallel_for(looper->threads, LOOP_LENGTH, step, visit, looper);
        if (step % 100 == 7) // long enough for the helpers to fall asleep
            usleep(1000);
    }
    return NULL;
}

START_TEST(loops_from_many_threads_each_do_every_grain_once)
{
    size_t count = _i ? LOOPERS : 1, wrong = 0;
    struct thread_pool *threads = thread_pool_create(LOOP_THREADS);
    struct looper *loopers = calloc(count, sizeof *loopers);
    pthread_barrier_t all_inside;
    pthread_barrier_init(&all_inside, NULL, (unsigned)count);
    for (struct looper *each = loopers; each < loopers + count; each++) {
        *each = (struct looper){.threads = threads, &all_inside};
        ck_assert(thread_start(&each->thread, loop_often, each));
    }
    for (struct looper *each = loopers; each < loopers + count; each++) {
        pthread_join(each->thread, NULL);
        for (size_t i = 0; i < LOOP_LENGTH; i++)
            wrong += each->clashed || each->visits[i] != LOOP_LENGTH / 10;
    }
    thread_pool_destroy(threads);
    free(loopers);
    ck_assert_uint_eq(wrong, 0);
}
END_TEST

static void meet(void *barrier, struct grain grain)
{
    (void)grain;
    pthread_barrier_wait(barrier);
}

// No grain ends until every thread has one.
START_TEST(a_loop_wakes_all_the_helpers_that_it_can_use)
{
    struct thread_pool *threads = thread_pool_create(LOOP_THREADS);
    for (unsigned round = 0; round < 30; round++) {
        pthread_barrier_t barrier;
        pthread_barrier_init(&barrier, NULL, 2 + round % 3);
        parallel_for(threads, 2 + round % 3, 1, meet, &barrier);
        pthread_barrier_destroy(&barrier);
        usleep(round * 20);
    }
    thread_pool_destroy(threads);
}
END_TEST

// Once after the devices are listed, and once among the kernels.
START_TEST(a_start_heeds_its_token)
{
    struct context context;
    struct error error = {0};
    struct device_options options = {getenv("TEST_DEVICE"), true, .timeout = 120 * SECOND,
                                     .token = &(struct cancel_token){true}};
    ck_assert(context_open(&context, 2, GIB, &error));
    ck_assert(!context_open_device(&context, &options, &error));
    ck_assert_int_eq(error.code, ERROR_CANCELLED);

    struct device_info devices[VULKAN_MAX_DEVICES];
    const struct device_info *device =
        vulkan_choose(devices, vulkan_list(devices), options.name, &error);
    struct vulkan_options chosen = {*device, context.pool, context.threads, .token = options.token};
    error = (struct error){0};
    ck_assert_ptr_null(vulkan_create(&chosen, &error));
    ck_assert_int_eq(error.code, ERROR_CANCELLED);
    context_close(&context);
}
END_TEST

Suite *machine_suite(void)
{
    Suite *suite = suite_create("machine");
    TCase *tests = tcase_create("machine");
    tcase_add_checked_fixture(tests, make_root, remove_root);
    tcase_add_test(tests, the_tightest_ancestor_counts);
    tcase_add_test(tests, a_driver_is_too_old_only_if_it_is_installed_and_the_gpu_is_its_own);
    tcase_add_test(tests, version_one_groups_are_read_from_inside_a_container);
    tcase_add_test(tests, affinity_counts);
    tcase_add_test(tests, a_small_task_passes_any_number_of_large_ones);
    tcase_add_loop_test(tests, loops_from_many_threads_each_do_every_grain_once, 0, 2);
    tcase_add_test(tests, a_loop_wakes_all_the_helpers_that_it_can_use);
    suite_add_tcase(suite, tests);

    tests = tcase_create("machine");
    tcase_set_tags(tests, "driver");
    tcase_add_test(tests, a_start_heeds_its_token);
    suite_add_tcase(suite, tests);
    return suite;
}
