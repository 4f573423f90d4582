// Preloaded, this answers for the kernel's i915 driver, so that Mesa finds the Intel GPU whose PCI
// ID is $INTEL_GPU and compiles for it. Its memory is a sparse file, and nothing is ever executed.
#include "core/base/numbers.h"

#include <errno.h>
#include <libdrm/i915_drm.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <xf86drm.h>

#define MEMORY (16 * GIB)
#define PAGE (4 * KIB)

enum { SUBSLICES = 32, UNITS = 16 }; // execution units in each

static char path[32];
static char *nodes[DRM_NODE_MAX] = {[DRM_NODE_PRIMARY] = path, [DRM_NODE_RENDER] = path};
static drmPciBusInfo bus;
static drmPciDeviceInfo pci = {.vendor_id = 0x8086, .revision_id = 8};
static drmDevice gpu = {nodes, 1 << DRM_NODE_PRIMARY | 1 << DRM_NODE_RENDER, DRM_BUS_PCI,
                        .businfo.pci = &bus, .deviceinfo.pci = &pci};

__attribute__((constructor)) static void plug_in(void)
{
    const char *id = getenv("INTEL_GPU");
    int file = memfd_create("gpu", 0);
    if (!id || file < 0 || ftruncate(file, MEMORY) != 0)
        abort();
    pci.device_id = (uint16_t)strtoul(id, NULL, 16);
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
}

int drmGetDevices2(uint32_t flags, drmDevicePtr devices[], int max_devices)
{
    (void)flags;
    if (devices && max_devices > 0)
        devices[0] = &gpu;
    return 1;
}

int drmGetDevice2(int fd, uint32_t flags, drmDevicePtr *device)
{
    (void)fd;
    return drmGetDevices2(flags, device, 1) - 1;
}

void drmFreeDevice(drmDevicePtr *device)
{
    *device = NULL;
}

// libdrm asks once for the lengths, and again for the text.
static void tell_version(struct drm_version *version)
{
    static const char name[] = "i915";
    char *texts[] = {version->name, version->date, version->desc};
    version->name_len = version->date_len = version->desc_len = strlen(name);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (texts[i])
            memcpy(texts[i], name, version->name_len);
}

// Most ask whether a feature is there.
static int parameter(int which)
{
    return which == I915_PARAM_CHIPSET_ID         ? pci.device_id
           : which == I915_PARAM_MMAP_GTT_VERSION ? 4
                                                  : 1;
}

// One slice, with all of its units present.
static size_t tell_topology(struct drm_i915_query_topology_info *topology)
{
    size_t masks = 1 + SUBSLICES / 8 + SUBSLICES * UNITS / 8;
    *topology = (struct drm_i915_query_topology_info){.max_slices = 1,
                                                      .max_subslices = SUBSLICES,
                                                      .max_eus_per_subslice = UNITS,
                                                      .subslice_offset = 1,
                                                      .subslice_stride = SUBSLICES / 8,
                                                      .eu_offset = 1 + SUBSLICES / 8,
                                                      .eu_stride = UNITS / 8};
    memset(topology->data, 0xff, masks);
    topology->data[0] = 1;
    return sizeof *topology + masks;
}

static size_t tell_engines(struct drm_i915_query_engine_info *list)
{
    list->num_engines = 1;
    list->engines[0].engine.engine_class = I915_ENGINE_CLASS_RENDER;
    return sizeof *list + sizeof *list->engines;
}

static size_t tell_memory(struct drm_i915_query_memory_regions *list)
{
    list->num_regions = 2;
    for (size_t i = 0; i < list->num_regions; i++)
        list->regions[i] = (struct drm_i915_memory_region_info){
            .region.memory_class = i ? I915_MEMORY_CLASS_DEVICE : I915_MEMORY_CLASS_SYSTEM,
            .probed_size = MEMORY / 2,
            .unallocated_size = MEMORY / 2};
    return sizeof *list + list->num_regions * sizeof *list->regions;
}

// NOLINTBEGIN(performance-no-int-to-ptr): the kernel's interface holds pointers as integers
static void answer_query(const struct drm_i915_query *query)
{
    struct drm_i915_query_item *item = (struct drm_i915_query_item *)query->items_ptr;
    void *answer = calloc(1, PAGE);
    size_t size = 0;
    if (!answer)
        abort();
    if (item->query_id == DRM_I915_QUERY_TOPOLOGY_INFO ||
        item->query_id == DRM_I915_QUERY_GEOMETRY_SUBSLICES)
        size = tell_topology(answer);
    else if (item->query_id == DRM_I915_QUERY_ENGINE_INFO)
        size = tell_engines(answer);
    else if (item->query_id == DRM_I915_QUERY_MEMORY_REGIONS)
        size = tell_memory(answer);
    if (item->length > 0)
        memcpy((void *)item->data_ptr, answer, size);
    item->length = size ? (int)size : -EINVAL;
    free(answer);
}
// NOLINTEND(performance-no-int-to-ptr)

// A buffer's handle is the number of its first page in the file.
static uint32_t allocate(size_t size)
{
    static atomic_size_t pages = 1;
    return (uint32_t)atomic_fetch_add(&pages, divide_up(size, PAGE));
}

// Any other request succeeds, and does nothing.
static void answer(unsigned long request, void *argument)
{
    union {
        struct drm_get_cap capability;
        struct drm_syncobj_create sync;
        struct drm_i915_getparam parameter;
        struct drm_i915_gem_create buffer;
        struct drm_i915_gem_create_ext placed_buffer;
        struct drm_i915_gem_mmap_offset mapping;
        struct drm_i915_gem_context_create context;
        struct drm_i915_gem_context_param setting;
        struct drm_i915_gem_get_aperture aperture;
    } *as = argument;
    switch (_IOC_NR(request)) {
    case _IOC_NR(DRM_IOCTL_VERSION):
        tell_version(argument);
        break;
    case _IOC_NR(DRM_IOCTL_I915_QUERY):
        answer_query(argument);
        break;
    case _IOC_NR(DRM_IOCTL_GET_CAP):
        as->capability.value = 1;
        break;
    case _IOC_NR(DRM_IOCTL_SYNCOBJ_CREATE):
        as->sync.handle = 1;
        break;
    case _IOC_NR(DRM_IOCTL_I915_GETPARAM):
        *as->parameter.value = parameter(as->parameter.param);
        break;
    case _IOC_NR(DRM_IOCTL_I915_GEM_CREATE):
        as->buffer.handle = allocate(as->buffer.size);
        break;
    case _IOC_NR(DRM_IOCTL_I915_GEM_CREATE_EXT):
        as->placed_buffer.handle = allocate(as->placed_buffer.size);
        break;
    case _IOC_NR(DRM_IOCTL_I915_GEM_MMAP_OFFSET):
        as->mapping.offset = as->mapping.handle * PAGE;
        break;
    case _IOC_NR(DRM_IOCTL_I915_GEM_CONTEXT_CREATE):
        as->context.ctx_id = 1;
        break;
    case _IOC_NR(DRM_IOCTL_I915_GEM_CONTEXT_GETPARAM): // the size of the address space
        as->setting.value = UINT64_C(1) << 48;
        break;
    case _IOC_NR(DRM_IOCTL_I915_GEM_GET_APERTURE):
        as->aperture.aper_size = as->aperture.aper_available_size = MEMORY;
        break;
    default:
        break;
    }
}

int ioctl(int fd, unsigned long request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    if (_IOC_TYPE(request) != DRM_IOCTL_BASE)
        return (int)syscall(SYS_ioctl, fd, request, argument);
    answer(request, argument);
    return 0;
}
