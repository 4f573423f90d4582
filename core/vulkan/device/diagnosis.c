#include "core/vulkan/device/diagnosis.h"

#include "core/base/numbers.h"

#include <glob.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Mesa's Vulkan driver for each of the kernel's.
static const struct mesa_driver {
    const char *module, *vendor, *manifests;
} mesa_drivers[] = {
    {"amdgpu", "AMD", "radeon_icd*.json"},
    {"i915", "Intel", "intel_icd*.json"},
    {"xe", "Intel", "intel_icd*.json"},
};

// The result must be freed, whether or not anything is found.
static bool find(glob_t *found, const char *root, const char *folder, const char *pattern)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%s/%s", root, folder, pattern);
    *found = (glob_t){0};
    return glob(path, GLOB_BRACE, NULL, found) == 0;
}

static bool exists(const char *root, const char *folder, const char *pattern)
{
    glob_t found;
    bool any = find(&found, root, folder, pattern);
    globfree(&found);
    return any;
}

static const char *nvidia_cause(void)
{
    const char *granted = getenv("NVIDIA_DRIVER_CAPABILITIES");
    if (granted && !strstr(granted, "graphics") && !strstr(granted, "all"))
        return "NVIDIA_DRIVER_CAPABILITIES lacks graphics, so the Vulkan driver was not mounted";
    return "an NVIDIA GPU is visible but its Vulkan driver did not load: it needs libegl1 and "
           "libxext6, headless driver packages leave it out, and MIG instances have no Vulkan";
}

// A driver passes over any GPU that is newer than itself.
static bool blames_old_driver(struct diagnosis *diagnosis, const char *root, const char *node)
{
    char path[PATH_MAX], module[32] = "", id[16] = "";
    snprintf(path, sizeof path, "%s/sys/class/drm%s/device/uevent", root, strrchr(node, '/'));
    FILE *file = fopen(path, "r");
    if (!file)
        return false;
    for (char line[256]; fgets(line, sizeof line, file);)
        if (sscanf(line, "DRIVER=%31s", module) != 1)
            sscanf(line, "PCI_ID=%15s", id);
    fclose(file);

    for (size_t i = 0; i < COUNT_OF(mesa_drivers); i++) {
        const struct mesa_driver *driver = &mesa_drivers[i];
        if (strcmp(module, driver->module) != 0 ||
            !exists(root, "/{etc,usr/share,usr/local/share}/vulkan/icd.d", driver->manifests))
            continue;
        snprintf(diagnosis->text, sizeof diagnosis->text,
                 "Mesa's %s driver is installed but did not take the GPU %s, so it is probably too "
                 "old: install a newer mesa-vulkan-drivers (on Debian 12, from bookworm-backports)",
                 driver->vendor, id);
        return true;
    }
    return false;
}

struct diagnosis diagnose_missing_gpu(const char *root)
{
    struct diagnosis diagnosis;
    glob_t nodes;
    const char *cause =
        find(&nodes, root, "/dev/dri", "renderD*")
            ? "this user may not open /dev/dri/renderD*: add the host's render group, by number"
            : "neither /dev/nvidiactl nor /dev/dri is visible: a container needs --gpus all or "
              "--device /dev/dri, and systemd's PrivateDevices hides them";
    bool too_old = false;
    for (size_t i = 0; i < nodes.gl_pathc && !too_old; i++) {
        if (access(nodes.gl_pathv[i], R_OK | W_OK) != 0)
            continue;
        cause = "/dev/dri has a GPU but no driver took it: install mesa-vulkan-drivers";
        too_old = blames_old_driver(&diagnosis, root, nodes.gl_pathv[i]);
    }
    globfree(&nodes);
    bool nvidia = exists(root, "/dev", "nvidiactl");
    if (nvidia || !too_old)
        snprintf(diagnosis.text, sizeof diagnosis.text, "%s", nvidia ? nvidia_cause() : cause);
    return diagnosis;
}
