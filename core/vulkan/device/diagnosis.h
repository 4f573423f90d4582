// Why Vulkan finds no hardware GPU, as far as the machine's files tell.
#ifndef CORE_VULKAN_DEVICE_DIAGNOSIS_H
#define CORE_VULKAN_DEVICE_DIAGNOSIS_H

struct diagnosis {
    char text[320];
};

// `root` is "" for this machine.
struct diagnosis diagnose_missing_gpu(const char *root);

#endif
