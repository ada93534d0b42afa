// The peer for a GPU: the driver's own trees and traversal, through a Vulkan ray-tracing pipeline.
// `vulkan_rays FOLDER` traces what `gpu_rays` left there, and prints the same JSON. The driver's memory is left for the
// end of the process to free.

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan.h>

#include "GENERATE.h"
#include "HIT.h"
#include "MISS.h"

#define PASSES 5
#define NEW(type, kind, ...) (&(type){.sType = VK_STRUCTURE_TYPE_##kind, __VA_ARGS__})
#define FIND(name) ((PFN_##name)vkGetDeviceProcAddr(device, #name))
#define CHECK(call) require((call) >= VK_SUCCESS, #call " failed")

static VkPhysicalDevice card;
static VkDevice device;
static VkQueue queue;
static VkCommandBuffer commands;

typedef struct {
    VkBuffer buffer;
    VkDeviceAddress address;
    void *mapped;
} Buffer;

static void require(int holds, const char *otherwise) {
    if (!holds) fprintf(stderr, "vulkan_rays: %.100s\n", otherwise), exit(1);
}

// The first card that has the pipeline, a real one before any other.
static void open_device(void) {
    VkInstance instance;
    VkApplicationInfo *program = NEW(VkApplicationInfo, APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_2);
    CHECK(vkCreateInstance(NEW(VkInstanceCreateInfo, INSTANCE_CREATE_INFO, .pApplicationInfo = program), 0, &instance));
    VkPhysicalDevice cards[16];
    uint32_t count = 16, family = 0;
    CHECK(vkEnumeratePhysicalDevices(instance, &count, cards));
    VkPhysicalDeviceRayTracingPipelineFeaturesKHR *pipeline =
        NEW(VkPhysicalDeviceRayTracingPipelineFeaturesKHR, PHYSICAL_DEVICE_RAY_TRACING_PIPELINE_FEATURES_KHR);
    for (uint32_t at = count; at--;) {
        VkPhysicalDeviceProperties properties;
        pipeline->rayTracingPipeline = 0;
        vkGetPhysicalDeviceProperties(cards[at], &properties);
        vkGetPhysicalDeviceFeatures2(cards[at], NEW(VkPhysicalDeviceFeatures2, PHYSICAL_DEVICE_FEATURES_2, .pNext = pipeline));
        if (pipeline->rayTracingPipeline && (!card || properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU)) {
            card = cards[at];
        }
    }
    require(card != 0, "no device has a ray-tracing pipeline");

    VkQueueFamilyProperties families[16];
    count = 16;
    vkGetPhysicalDeviceQueueFamilyProperties(card, &count, families);
    while (family + 1 < count && !(families[family].queueFlags & VK_QUEUE_COMPUTE_BIT)) family++;
    *pipeline = (VkPhysicalDeviceRayTracingPipelineFeaturesKHR){.sType = pipeline->sType, .rayTracingPipeline = 1};
    void *trees = NEW(VkPhysicalDeviceAccelerationStructureFeaturesKHR, PHYSICAL_DEVICE_ACCELERATION_STRUCTURE_FEATURES_KHR,
                      .pNext = pipeline, .accelerationStructure = 1);
    void *features =
        NEW(VkPhysicalDeviceVulkan12Features, PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, .pNext = trees, .bufferDeviceAddress = 1);
    const char *extensions[] = {"VK_KHR_acceleration_structure", "VK_KHR_deferred_host_operations", "VK_KHR_ray_tracing_pipeline"};
    VkDeviceQueueCreateInfo *queues = NEW(VkDeviceQueueCreateInfo, DEVICE_QUEUE_CREATE_INFO, .queueFamilyIndex = family,
                                          .queueCount = 1, .pQueuePriorities = &(float){1});
    CHECK(vkCreateDevice(card,
                         NEW(VkDeviceCreateInfo, DEVICE_CREATE_INFO, .pNext = features, .queueCreateInfoCount = 1,
                             .pQueueCreateInfos = queues, .enabledExtensionCount = 3, .ppEnabledExtensionNames = extensions),
                         0, &device));
    vkGetDeviceQueue(device, family, 0, &queue);
    VkCommandPool pool;
    CHECK(vkCreateCommandPool(device,
                              NEW(VkCommandPoolCreateInfo, COMMAND_POOL_CREATE_INFO, .queueFamilyIndex = family,
                                  .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT),
                              0, &pool));
    CHECK(vkAllocateCommandBuffers(
        device, NEW(VkCommandBufferAllocateInfo, COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool, .commandBufferCount = 1),
        &commands));
}

static void begin(void) {
    CHECK(vkBeginCommandBuffer(commands, NEW(VkCommandBufferBeginInfo, COMMAND_BUFFER_BEGIN_INFO)));
}

static void run(void) {
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                         VK_PIPELINE_STAGE_ALL_COMMANDS_BIT | VK_PIPELINE_STAGE_HOST_BIT, 0, 1,
                         NEW(VkMemoryBarrier, MEMORY_BARRIER, .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
                             .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT),
                         0, 0, 0, 0);
    CHECK(vkEndCommandBuffer(commands));
    CHECK(vkQueueSubmit(queue, 1, NEW(VkSubmitInfo, SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands), 0));
    CHECK(vkQueueWaitIdle(queue));
}

// In the card's own memory, unless it `is_mapped`.
static Buffer allocate(size_t bytes, int is_mapped) {
    Buffer made = {0};
    VkBufferUsageFlags usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
                               VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT |
                               VK_BUFFER_USAGE_ACCELERATION_STRUCTURE_BUILD_INPUT_READ_ONLY_BIT_KHR |
                               VK_BUFFER_USAGE_ACCELERATION_STRUCTURE_STORAGE_BIT_KHR |
                               VK_BUFFER_USAGE_SHADER_BINDING_TABLE_BIT_KHR;
    CHECK(vkCreateBuffer(device, NEW(VkBufferCreateInfo, BUFFER_CREATE_INFO, .size = bytes, .usage = usage), 0, &made.buffer));
    VkMemoryRequirements needs;
    VkPhysicalDeviceMemoryProperties kinds;
    vkGetBufferMemoryRequirements(device, made.buffer, &needs);
    vkGetPhysicalDeviceMemoryProperties(card, &kinds);
    uint32_t kind = 0, wanted = is_mapped ? VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
                                          : VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
    while (!(needs.memoryTypeBits >> kind & 1) || (kinds.memoryTypes[kind].propertyFlags & wanted) != wanted) {
        require(++kind < kinds.memoryTypeCount, "the device has no fit memory");
    }
    VkDeviceMemory memory;
    void *flags = NEW(VkMemoryAllocateFlagsInfo, MEMORY_ALLOCATE_FLAGS_INFO, .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT);
    CHECK(vkAllocateMemory(
        device, NEW(VkMemoryAllocateInfo, MEMORY_ALLOCATE_INFO, .pNext = flags, .allocationSize = needs.size, .memoryTypeIndex = kind),
        0, &memory));
    CHECK(vkBindBufferMemory(device, made.buffer, memory, 0));
    if (is_mapped) CHECK(vkMapMemory(device, memory, 0, bytes, 0, &made.mapped));
    made.address = vkGetBufferDeviceAddress(device, NEW(VkBufferDeviceAddressInfo, BUFFER_DEVICE_ADDRESS_INFO, .buffer = made.buffer));
    return made;
}

static Buffer moved(Buffer from, size_t bytes, int is_mapped) {
    Buffer to = allocate(bytes, is_mapped);
    begin();
    vkCmdCopyBuffer(commands, from.buffer, to.buffer, 1, &(VkBufferCopy){.size = bytes});
    run();
    return to;
}

// Mapped. `bytes` is 0 if there is no such file.
static Buffer read_file(const char *folder, const char *name, size_t *bytes) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "rb");
    if (!(*bytes = file && !fseek(file, 0, SEEK_END) ? ftell(file) : 0)) return (Buffer){0};
    Buffer read = allocate(*bytes, 1);
    rewind(file);
    require(fread(read.mapped, 1, *bytes, file) == *bytes && !fclose(file), path);
    return read;
}

static VkAccelerationStructureKHR build_tree(VkAccelerationStructureTypeKHR level, VkGeometryTypeKHR kind,
                                             VkAccelerationStructureGeometryDataKHR data, uint32_t count) {
    VkAccelerationStructureBuildGeometryInfoKHR *build =
        NEW(VkAccelerationStructureBuildGeometryInfoKHR, ACCELERATION_STRUCTURE_BUILD_GEOMETRY_INFO_KHR, .type = level,
            .flags = VK_BUILD_ACCELERATION_STRUCTURE_PREFER_FAST_TRACE_BIT_KHR, .geometryCount = 1,
            .pGeometries = NEW(VkAccelerationStructureGeometryKHR, ACCELERATION_STRUCTURE_GEOMETRY_KHR, .geometryType = kind,
                               .geometry = data, .flags = VK_GEOMETRY_OPAQUE_BIT_KHR));
    VkAccelerationStructureBuildSizesInfoKHR *sizes =
        NEW(VkAccelerationStructureBuildSizesInfoKHR, ACCELERATION_STRUCTURE_BUILD_SIZES_INFO_KHR);
    FIND(vkGetAccelerationStructureBuildSizesKHR)(device, VK_ACCELERATION_STRUCTURE_BUILD_TYPE_DEVICE_KHR, build, &count, sizes);
    VkAccelerationStructureCreateInfoKHR *tree =
        NEW(VkAccelerationStructureCreateInfoKHR, ACCELERATION_STRUCTURE_CREATE_INFO_KHR, .type = level,
            .buffer = allocate(sizes->accelerationStructureSize, 0).buffer, .size = sizes->accelerationStructureSize);
    CHECK(FIND(vkCreateAccelerationStructureKHR)(device, tree, 0, &build->dstAccelerationStructure));
    build->scratchData.deviceAddress = (allocate(sizes->buildScratchSize + 256, 0).address + 255) & ~255ull;
    const VkAccelerationStructureBuildRangeInfoKHR *range = &(VkAccelerationStructureBuildRangeInfoKHR){.primitiveCount = count};
    begin();
    FIND(vkCmdBuildAccelerationStructuresKHR)(commands, 1, build, &range);
    run();
    return build->dstAccelerationStructure;
}

static VkAccelerationStructureKHR build_scene(const char *folder) {
    size_t bytes;
    Buffer corners = read_file(folder, "scene.triangles", &bytes), placed = allocate(sizeof(VkAccelerationStructureInstanceKHR), 1);
    require(bytes > 0, "the folder has no scene.triangles");
    VkAccelerationStructureGeometryDataKHR data;
    data.triangles = *NEW(VkAccelerationStructureGeometryTrianglesDataKHR, ACCELERATION_STRUCTURE_GEOMETRY_TRIANGLES_DATA_KHR,
                          .vertexFormat = VK_FORMAT_R32G32B32_SFLOAT, .vertexData.deviceAddress = corners.address,
                          .vertexStride = 12, .maxVertex = bytes / 12 - 1, .indexType = VK_INDEX_TYPE_NONE_KHR);
    VkAccelerationStructureDeviceAddressInfoKHR *mesh =
        NEW(VkAccelerationStructureDeviceAddressInfoKHR, ACCELERATION_STRUCTURE_DEVICE_ADDRESS_INFO_KHR,
            .accelerationStructure =
                build_tree(VK_ACCELERATION_STRUCTURE_TYPE_BOTTOM_LEVEL_KHR, VK_GEOMETRY_TYPE_TRIANGLES_KHR, data, bytes / 36));
    *(VkAccelerationStructureInstanceKHR *)placed.mapped = (VkAccelerationStructureInstanceKHR){
        .transform = {{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}}},
        .mask = 0xff,
        .accelerationStructureReference = FIND(vkGetAccelerationStructureDeviceAddressKHR)(device, mesh)};
    data.instances = *NEW(VkAccelerationStructureGeometryInstancesDataKHR, ACCELERATION_STRUCTURE_GEOMETRY_INSTANCES_DATA_KHR,
                          .data.deviceAddress = placed.address);
    return build_tree(VK_ACCELERATION_STRUCTURE_TYPE_TOP_LEVEL_KHR, VK_GEOMETRY_TYPE_INSTANCES_KHR, data, 1);
}

typedef struct {
    VkPipeline pipeline;
    VkPipelineLayout layout;
    VkDescriptorSet set;
    // Of the shaders that generate, miss and hit; the last is empty.
    VkStridedDeviceAddressRegionKHR tables[4];
} Tracer;

static Tracer make_tracer(VkAccelerationStructureKHR scene) {
    Tracer made = {0};
    VkDescriptorSetLayoutBinding bindings[3];
    VkDescriptorPoolSize sizes[3];
    VkPipelineShaderStageCreateInfo stages[3];
    VkRayTracingShaderGroupCreateInfoKHR groups[3];
    const uint32_t *codes[] = {GENERATE, MISS, HIT}, lengths[] = {sizeof GENERATE, sizeof MISS, sizeof HIT};
    const VkShaderStageFlagBits kinds[] = {VK_SHADER_STAGE_RAYGEN_BIT_KHR, VK_SHADER_STAGE_MISS_BIT_KHR,
                                           VK_SHADER_STAGE_CLOSEST_HIT_BIT_KHR};
    for (uint32_t at = 0, none = VK_SHADER_UNUSED_KHR; at < 3; at++) {
        sizes[at] = (VkDescriptorPoolSize){at ? VK_DESCRIPTOR_TYPE_STORAGE_BUFFER : VK_DESCRIPTOR_TYPE_ACCELERATION_STRUCTURE_KHR, 1};
        bindings[at] = (VkDescriptorSetLayoutBinding){at, sizes[at].type, 1, kinds[0], 0};
        stages[at] = *NEW(VkPipelineShaderStageCreateInfo, PIPELINE_SHADER_STAGE_CREATE_INFO, .stage = kinds[at], .pName = "main");
        CHECK(vkCreateShaderModule(
            device, NEW(VkShaderModuleCreateInfo, SHADER_MODULE_CREATE_INFO, .codeSize = lengths[at], .pCode = codes[at]), 0,
            &stages[at].module));
        groups[at] = *NEW(VkRayTracingShaderGroupCreateInfoKHR, RAY_TRACING_SHADER_GROUP_CREATE_INFO_KHR,
                          .type = at < 2 ? VK_RAY_TRACING_SHADER_GROUP_TYPE_GENERAL_KHR
                                         : VK_RAY_TRACING_SHADER_GROUP_TYPE_TRIANGLES_HIT_GROUP_KHR,
                          .generalShader = at < 2 ? at : none, .closestHitShader = at < 2 ? none : at, .anyHitShader = none,
                          .intersectionShader = none);
    }
    VkDescriptorSetLayout layout;
    VkDescriptorPool pool;
    CHECK(vkCreateDescriptorSetLayout(
        device, NEW(VkDescriptorSetLayoutCreateInfo, DESCRIPTOR_SET_LAYOUT_CREATE_INFO, .bindingCount = 3, .pBindings = bindings), 0,
        &layout));
    CHECK(vkCreateDescriptorPool(
        device, NEW(VkDescriptorPoolCreateInfo, DESCRIPTOR_POOL_CREATE_INFO, .maxSets = 1, .poolSizeCount = 3, .pPoolSizes = sizes), 0,
        &pool));
    CHECK(vkAllocateDescriptorSets(device,
                                   NEW(VkDescriptorSetAllocateInfo, DESCRIPTOR_SET_ALLOCATE_INFO, .descriptorPool = pool,
                                       .descriptorSetCount = 1, .pSetLayouts = &layout),
                                   &made.set));
    void *tree = NEW(VkWriteDescriptorSetAccelerationStructureKHR, WRITE_DESCRIPTOR_SET_ACCELERATION_STRUCTURE_KHR,
                     .accelerationStructureCount = 1, .pAccelerationStructures = &scene);
    vkUpdateDescriptorSets(device, 1,
                           NEW(VkWriteDescriptorSet, WRITE_DESCRIPTOR_SET, .pNext = tree, .dstSet = made.set, .descriptorCount = 1,
                               .descriptorType = sizes[0].type),
                           0, 0);
    CHECK(vkCreatePipelineLayout(
        device, NEW(VkPipelineLayoutCreateInfo, PIPELINE_LAYOUT_CREATE_INFO, .setLayoutCount = 1, .pSetLayouts = &layout), 0,
        &made.layout));
    CHECK(FIND(vkCreateRayTracingPipelinesKHR)(
        device, 0, 0, 1,
        NEW(VkRayTracingPipelineCreateInfoKHR, RAY_TRACING_PIPELINE_CREATE_INFO_KHR, .stageCount = 3, .pStages = stages,
            .groupCount = 3, .pGroups = groups, .maxPipelineRayRecursionDepth = 1, .layout = made.layout),
        0, &made.pipeline));

    // Vulkan fixes a handle at 32 bytes, and asks that a table be aligned to at most 64.
    Buffer handles = allocate(3 * 64, 1);
    for (int at = 0; at < 3; at++) {
        CHECK(FIND(vkGetRayTracingShaderGroupHandlesKHR)(device, made.pipeline, at, 1, 32, (char *)handles.mapped + 64 * at));
    }
    VkDeviceAddress first = moved(handles, 3 * 64, 0).address;
    for (int at = 0; at < 3; at++) made.tables[at] = (VkStridedDeviceAddressRegionKHR){first + 64 * at, 32, 32};
    return made;
}

// The seconds of the quickest pass, by the card's clock.
static double time_rays(const Tracer *tracer, Buffer rays, Buffer distances, uint32_t count) {
    VkDescriptorBufferInfo buffers[] = {{rays.buffer, 0, VK_WHOLE_SIZE}, {distances.buffer, 0, VK_WHOLE_SIZE}};
    vkUpdateDescriptorSets(device, 1,
                           NEW(VkWriteDescriptorSet, WRITE_DESCRIPTOR_SET, .dstSet = tracer->set, .dstBinding = 1,
                               .descriptorCount = 2, .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, .pBufferInfo = buffers),
                           0, 0);
    VkQueryPool clock;
    VkPhysicalDeviceProperties properties;
    vkGetPhysicalDeviceProperties(card, &properties);
    CHECK(vkCreateQueryPool(
        device, NEW(VkQueryPoolCreateInfo, QUERY_POOL_CREATE_INFO, .queryType = VK_QUERY_TYPE_TIMESTAMP, .queryCount = 2), 0, &clock));
    double best = INFINITY;
    for (int pass = 0; pass < PASSES; pass++) {
        const VkStridedDeviceAddressRegionKHR *tables = tracer->tables;
        uint64_t ticks[2];
        begin();
        vkCmdResetQueryPool(commands, clock, 0, 2);
        vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_RAY_TRACING_KHR, tracer->pipeline);
        vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_RAY_TRACING_KHR, tracer->layout, 0, 1, &tracer->set, 0, 0);
        vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT, clock, 0);
        FIND(vkCmdTraceRaysKHR)(commands, tables, tables + 1, tables + 2, tables + 3, count, 1, 1);
        vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, clock, 1);
        run();
        CHECK(vkGetQueryPoolResults(device, clock, 0, 2, sizeof ticks, ticks, 8, VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT));
        best = fmin(best, 1e-9 * properties.limits.timestampPeriod * (ticks[1] - ticks[0]));
    }
    return best;
}

int main(int count, char **arguments) {
    require(count == 2, "usage: vulkan_rays FOLDER");
    open_device();
    VkPhysicalDeviceProperties properties;
    vkGetPhysicalDeviceProperties(card, &properties);
    Tracer tracer = make_tracer(build_scene(arguments[1]));
    for (int depth = 0;; depth++) {
        char name[32];
        size_t ray_bytes, hit_bytes, differing = 0;
        Buffer rays = read_file(arguments[1], (sprintf(name, "%d.rays", depth), name), &ray_bytes);
        const float *truth = read_file(arguments[1], (sprintf(name, "%d.hits", depth), name), &hit_bytes).mapped;
        if (!ray_bytes) return 0;
        require(ray_bytes == 8 * hit_bytes, "the rays and the hits differ in number");
        Buffer distances = allocate(hit_bytes, 0);
        double seconds = time_rays(&tracer, moved(rays, ray_bytes, 0), distances, hit_bytes / 4);
        const float *found = moved(distances, hit_bytes, 1).mapped;
        for (size_t at = 0; at < hit_bytes / 4; at++) differing += !(found[at] == truth[at] || fabsf(found[at] / truth[at] - 1) < 1e-3);
        printf("{\"name\": \"peer: Vulkan on %s\", \"depth\": %d, \"rays\": %zu, \"seconds\": %g, \"differing\": %zu}\n",
               properties.deviceName, depth, hit_bytes / 4, seconds, differing);
    }
}
