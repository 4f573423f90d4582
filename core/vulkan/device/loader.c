#include "core/vulkan/device/loader.h"

#include <dlfcn.h>
#include <pthread.h>

#define DEFINE(name) PFN_##name name;
LOADER_FUNCTIONS(DEFINE)

static struct error failure;

// By the global scope, as a linked call would go, so that a preloaded library can interpose.
static void *find(const char *name)
{
    void *function = dlsym(RTLD_DEFAULT, name);
    if (!function)
        error_set(&failure, ERROR_ENGINE, "the Vulkan loader is older than 1.2: it lacks %s", name);
    return function;
}

static void load(void)
{
    if (!dlopen("libvulkan.so.1", RTLD_NOW | RTLD_GLOBAL)) {
        error_set(&failure, ERROR_ENGINE, "there is no Vulkan loader (on Debian, libvulkan1): %s",
                  dlerror());
        return;
    }
#define FIND(name) name = (PFN_##name)find(#name);
    LOADER_FUNCTIONS(FIND)
}

bool loader_open(struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (failure.code)
        *error = failure;
    return !failure.code;
}
