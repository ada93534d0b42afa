/* Embree's side of `benchmarks/updates`, which gives the protocol. Each case is timed in every mode that Embree has
 * for it, and the fastest counts. */
#include <embree4/rtcore.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { POSES = 8, FRAMES = 64 };

typedef struct { char *bytes; size_t size; } Blob;
typedef struct { enum RTCSceneFlags flags; enum RTCBuildQuality scene, geometry; } Mode;

static const Mode BUILDS[] = {
    {RTC_SCENE_FLAG_DYNAMIC, RTC_BUILD_QUALITY_LOW, RTC_BUILD_QUALITY_LOW},
    {RTC_SCENE_FLAG_DYNAMIC, RTC_BUILD_QUALITY_MEDIUM, RTC_BUILD_QUALITY_MEDIUM},
    {RTC_SCENE_FLAG_NONE, RTC_BUILD_QUALITY_LOW, RTC_BUILD_QUALITY_LOW},
    {RTC_SCENE_FLAG_NONE, RTC_BUILD_QUALITY_MEDIUM, RTC_BUILD_QUALITY_MEDIUM},
};
static const Mode REFITS[] = {
    {RTC_SCENE_FLAG_DYNAMIC, RTC_BUILD_QUALITY_LOW, RTC_BUILD_QUALITY_REFIT},
    {RTC_SCENE_FLAG_NONE, RTC_BUILD_QUALITY_LOW, RTC_BUILD_QUALITY_REFIT},
};

static RTCDevice device;
static const char *folder;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

static Blob read_file(const char *name, const char *extension) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s.%s", folder, name, extension);
    FILE *file = fopen(path, "rb");
    if (!file) { perror(path); exit(1); }
    fseek(file, 0, SEEK_END);
    Blob blob = {NULL, ftell(file)};
    rewind(file);
    blob.bytes = malloc(blob.size);
    if (fread(blob.bytes, 1, blob.size, file) != blob.size) { perror(path); exit(1); }
    fclose(file);
    return blob;
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *times) {
    qsort(times, FRAMES, sizeof *times, by_value);
    return times[FRAMES / 2];
}

static RTCScene new_scene(Mode mode) {
    RTCScene scene = rtcNewScene(device);
    rtcSetSceneFlags(scene, mode.flags);
    rtcSetSceneBuildQuality(scene, mode.scene);
    return scene;
}

/* The scene owns what is returned. */
static RTCGeometry attach(RTCScene scene, enum RTCGeometryType type) {
    RTCGeometry geometry = rtcNewGeometry(device, type);
    rtcAttachGeometry(scene, geometry);
    rtcReleaseGeometry(geometry);
    return geometry;
}

static void *new_buffer(RTCGeometry mesh, enum RTCBufferType type, size_t bytes) {
    enum RTCFormat format = type == RTC_BUFFER_TYPE_INDEX ? RTC_FORMAT_UINT3 : RTC_FORMAT_FLOAT3;
    return rtcSetNewGeometryBuffer(mesh, type, 0, format, 12, bytes / 12);
}

static double time_mesh(const char *name, Mode mode) {
    Blob poses = read_file(name, "positions"), triangles = read_file(name, "triangles");
    size_t pose = poses.size / POSES;
    RTCScene scene = new_scene(mode);
    RTCGeometry mesh = attach(scene, RTC_GEOMETRY_TYPE_TRIANGLE);
    rtcSetGeometryBuildQuality(mesh, mode.geometry);
    void *vertices = new_buffer(mesh, RTC_BUFFER_TYPE_VERTEX, pose);
    void *indices = new_buffer(mesh, RTC_BUFFER_TYPE_INDEX, triangles.size);
    double times[FRAMES];
    for (int frame = 0; frame < FRAMES; frame++) {
        double start = now();
        memcpy(vertices, poses.bytes + frame % POSES * pose, pose);
        rtcUpdateGeometryBuffer(mesh, RTC_BUFFER_TYPE_VERTEX, 0);
        if (frame == 0 || mode.geometry != RTC_BUILD_QUALITY_REFIT) {
            memcpy(indices, triangles.bytes, triangles.size);
            rtcUpdateGeometryBuffer(mesh, RTC_BUFFER_TYPE_INDEX, 0);
        }
        rtcCommitGeometry(mesh);
        rtcCommitScene(scene);
        times[frame] = now() - start;
    }
    rtcReleaseScene(scene);
    free(poses.bytes), free(triangles.bytes);
    return median(times);
}

static double time_instances(const char *name, Mode mode) {
    Blob positions = read_file(name, "positions"), triangles = read_file(name, "triangles");
    Blob poses = read_file(name, "transforms");
    RTCScene shape = rtcNewScene(device), scene = new_scene(mode);
    RTCGeometry mesh = attach(shape, RTC_GEOMETRY_TYPE_TRIANGLE);
    memcpy(new_buffer(mesh, RTC_BUFFER_TYPE_VERTEX, positions.size), positions.bytes, positions.size);
    memcpy(new_buffer(mesh, RTC_BUFFER_TYPE_INDEX, triangles.size), triangles.bytes, triangles.size);
    rtcCommitGeometry(mesh);
    rtcCommitScene(shape);
    size_t count = poses.size / POSES / 64;
    RTCGeometry *instances = malloc(count * sizeof *instances);
    for (size_t i = 0; i < count; i++) {
        instances[i] = attach(scene, RTC_GEOMETRY_TYPE_INSTANCE);
        rtcSetGeometryInstancedScene(instances[i], shape);
    }
    double times[FRAMES];
    for (int frame = 0; frame < FRAMES; frame++) {
        double start = now();
        for (size_t i = 0; i < count; i++) {
            const char *matrix = poses.bytes + 64 * (frame % POSES * count + i);
            rtcSetGeometryTransform(instances[i], 0, RTC_FORMAT_FLOAT4X4_COLUMN_MAJOR, matrix);
            rtcCommitGeometry(instances[i]);
        }
        rtcCommitScene(scene);
        times[frame] = now() - start;
    }
    rtcReleaseScene(scene), rtcReleaseScene(shape);
    free(instances), free(poses.bytes), free(positions.bytes), free(triangles.bytes);
    return median(times);
}

static double fastest(double (*run)(const char *, Mode), const char *name, const Mode *modes, size_t count) {
    double best = INFINITY;
    for (size_t mode = 0; mode < count; mode++) best = fmin(best, run(name, modes[mode]));
    return best;
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    char config[64];
    snprintf(config, sizeof config, "threads=%d", atoi(argv[2]));
    folder = argv[1], device = rtcNewDevice(config);
    size_t builds = sizeof BUILDS / sizeof *BUILDS, refits = sizeof REFITS / sizeof *REFITS;
    printf("{\"instances\": %g", fastest(time_instances, "instances", BUILDS, builds));
    printf(", \"refit\": %g", fastest(time_mesh, "refit", REFITS, refits));
    printf(", \"rebuild\": %g}\n", fastest(time_mesh, "rebuild", BUILDS, builds));
    return rtcGetDeviceError(device) != RTC_ERROR_NONE;
}
