// For tests: loads as libvulkan.so.1, in front of the real loader. It has lavapipe pass for a card, and injects faults.
//
// FAKE_VULKAN_LOADER  the real loader
// FAKE_VULKAN_TYPE    discrete or integrated
// FAKE_VULKAN_UUID    32 hexadecimal digits
// FAKE_VULKAN_TWICE   if set, the device is listed twice, as with two drivers for one card
// FAKE_VULKAN_FAIL    KIND:N, for a fault from the Nth such call on. The kinds are:
//                       allocate, buffer, pipeline, submit  the call fails
//                       crash     the compiler aborts
//                       dispatch  no kernel runs
//                       speed     each kernel is slow
//                       watchdog  a kernel loses the device
//                       fill      a rule is broken, which the validation layer must notice
// FAKE_VULKAN_LOG     a file to which the name of each kernel that is launched is appended

#define VK_NO_PROTOTYPES
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <vulkan/vulkan.h>

static PFN_vkGetDeviceProcAddr real_vkGetDeviceProcAddr;
static PFN_vkEnumeratePhysicalDevices real_vkEnumeratePhysicalDevices;
static PFN_vkGetPhysicalDeviceProperties real_vkGetPhysicalDeviceProperties;
static PFN_vkGetPhysicalDeviceProperties2 real_vkGetPhysicalDeviceProperties2;
static PFN_vkAllocateMemory real_vkAllocateMemory;
static PFN_vkCreateBuffer real_vkCreateBuffer;
static PFN_vkCreateComputePipelines real_vkCreateComputePipelines;
static PFN_vkCmdBindPipeline real_vkCmdBindPipeline;
static PFN_vkQueueSubmit real_vkQueueSubmit;
static PFN_vkCmdDispatchBase real_vkCmdDispatchBase;
static PFN_vkCmdFillBuffer real_vkCmdFillBuffer;

static struct {
    VkPipeline pipeline;
    char name[64];
} kernels[4096];
static atomic_int kernel_count;
static atomic_int is_lost;

static int fails(const char *kind) {
    static atomic_int calls;
    const char *fault = getenv("FAKE_VULKAN_FAIL");
    size_t length = strlen(kind);
    return fault && strncmp(fault, kind, length) == 0 && ++calls >= atoi(fault + length + 1);
}

static VkResult fake_vkEnumeratePhysicalDevices(VkInstance instance, uint32_t *count, VkPhysicalDevice *devices) {
    VkResult result = real_vkEnumeratePhysicalDevices(instance, count, devices);
    if (result == VK_SUCCESS && getenv("FAKE_VULKAN_TWICE")) {
        *count = 2;
        if (devices) devices[1] = devices[0];
    }
    return result;
}

static void fake_vkGetPhysicalDeviceProperties(VkPhysicalDevice device, VkPhysicalDeviceProperties *properties) {
    real_vkGetPhysicalDeviceProperties(device, properties);
    const char *type = getenv("FAKE_VULKAN_TYPE");
    if (!type) return;
    int is_discrete = strcmp(type, "discrete") == 0;
    properties->deviceType = is_discrete ? VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU : VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
}

static void fake_vkGetPhysicalDeviceProperties2(VkPhysicalDevice device, VkPhysicalDeviceProperties2 *properties) {
    real_vkGetPhysicalDeviceProperties2(device, properties);
    VkPhysicalDeviceIDProperties *id = properties->pNext;
    const char *uuid = getenv("FAKE_VULKAN_UUID");
    if (!uuid || !id || id->sType != VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES) return;
    for (int byte = 0; byte < (int)VK_UUID_SIZE; byte++) sscanf(uuid + 2 * byte, "%2hhx", &id->deviceUUID[byte]);
}

static VkResult fake_vkAllocateMemory(VkDevice device, const VkMemoryAllocateInfo *info,
                                      const VkAllocationCallbacks *callbacks, VkDeviceMemory *memory) {
    return fails("allocate") ? VK_ERROR_OUT_OF_DEVICE_MEMORY : real_vkAllocateMemory(device, info, callbacks, memory);
}

static VkResult fake_vkCreateBuffer(VkDevice device, const VkBufferCreateInfo *info,
                                    const VkAllocationCallbacks *callbacks, VkBuffer *buffer) {
    return fails("buffer") ? VK_ERROR_OUT_OF_DEVICE_MEMORY : real_vkCreateBuffer(device, info, callbacks, buffer);
}

static VkResult fake_vkCreateComputePipelines(VkDevice device, VkPipelineCache cache, uint32_t count,
                                              const VkComputePipelineCreateInfo *infos,
                                              const VkAllocationCallbacks *callbacks, VkPipeline *pipelines) {
    if (fails("crash")) abort();
    if (fails("pipeline")) return VK_ERROR_UNKNOWN;
    VkResult result = real_vkCreateComputePipelines(device, cache, count, infos, callbacks, pipelines);
    int index = kernel_count++;
    snprintf(kernels[index].name, sizeof kernels[index].name, "%s", infos->stage.pName);
    kernels[index].pipeline = pipelines[0];
    return result;
}

static void fake_vkCmdBindPipeline(VkCommandBuffer commands, VkPipelineBindPoint point, VkPipeline pipeline) {
    real_vkCmdBindPipeline(commands, point, pipeline);
    const char *path = getenv("FAKE_VULKAN_LOG");
    if (!path) return;
    // A handle may have been reused, so the latest one counts.
    int index = kernel_count - 1;
    while (kernels[index].pipeline != pipeline) index--;
    FILE *log = fopen(path, "a");
    fprintf(log, "%s\n", kernels[index].name);
    fclose(log);
}

static VkResult fake_vkQueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo *batches, VkFence fence) {
    return is_lost || fails("submit") ? VK_ERROR_DEVICE_LOST : real_vkQueueSubmit(queue, count, batches, fence);
}

static void fake_vkCmdDispatchBase(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z, uint32_t width,
                                   uint32_t height, uint32_t depth) {
    if (fails("watchdog")) is_lost = 1;
    if (fails("speed")) usleep(30000);
    if (!fails("dispatch")) real_vkCmdDispatchBase(commands, x, y, z, width, height, depth);
}

static void fake_vkCmdFillBuffer(VkCommandBuffer commands, VkBuffer buffer, VkDeviceSize offset, VkDeviceSize size,
                                 uint32_t word) {
    real_vkCmdFillBuffer(commands, buffer, offset, fails("fill") ? size - 1 : size, word);
}

#define INTERCEPT(function)                           \
    if (real && strcmp(name, #function) == 0) {       \
        real_##function = (PFN_##function)real;       \
        return (PFN_vkVoidFunction)fake_##function;   \
    }

static PFN_vkVoidFunction fake_vkGetDeviceProcAddr(VkDevice device, const char *name) {
    PFN_vkVoidFunction real = real_vkGetDeviceProcAddr(device, name);
    INTERCEPT(vkAllocateMemory)
    INTERCEPT(vkCreateBuffer)
    INTERCEPT(vkCreateComputePipelines)
    INTERCEPT(vkCmdBindPipeline)
    INTERCEPT(vkQueueSubmit)
    INTERCEPT(vkCmdDispatchBase)
    INTERCEPT(vkCmdFillBuffer)
    return real;
}

PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char *name) {
    void *loader = dlopen(getenv("FAKE_VULKAN_LOADER"), RTLD_NOW | RTLD_DEEPBIND);
    PFN_vkVoidFunction real = ((PFN_vkGetInstanceProcAddr)dlsym(loader, "vkGetInstanceProcAddr"))(instance, name);
    INTERCEPT(vkGetDeviceProcAddr)
    INTERCEPT(vkEnumeratePhysicalDevices)
    INTERCEPT(vkGetPhysicalDeviceProperties)
    INTERCEPT(vkGetPhysicalDeviceProperties2)
    return real;
}
