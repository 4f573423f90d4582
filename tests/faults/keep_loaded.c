// The sanitizers' builds unload nothing. On AMD processors Mesa's drivers keep a map of the caches
// in a global, which would look like a leak. And a library that TSan ignores must stay loaded.
#include <dlfcn.h>

__attribute__((visibility("default"))) int dlclose(void *handle)
{
    (void)handle;
    return 0;
}
