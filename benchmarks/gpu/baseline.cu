// Traversal in CUDA C, for nvcc to compile: baselines for the Rust kernels, not peers. Both have one level, persistent
// warps and the Moller-Trumbore test, which is quicker than tandem's and not watertight.

constexpr unsigned ALL = 0xffffffffu, LEAF = 0x80000000u;
constexpr int REFILL_AT = 22;

struct Ray {
    float3 origin, direction, inverse;
    float far;
};

__device__ float3 minus(float3 a, float3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
__device__ float dot(float3 a, float3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
__device__ float3 cross(float3 a, float3 b) { return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x}; }
__device__ float inverse_of(float x) { return 1 / copysignf(fmaxf(fabsf(x), 1e-12f), x); }

__device__ void test_triangle(const float4 *triangle, Ray &ray) {
    float4 p = __ldg(triangle), q = __ldg(triangle + 1), r = __ldg(triangle + 2);
    float3 a = {p.x, p.y, p.z}, first = minus({p.w, q.x, q.y}, a), second = minus({q.z, q.w, r.x}, a);
    float3 offset = minus(ray.origin, a), across = cross(ray.direction, second), along = cross(offset, first);
    float scale = 1 / dot(first, across);
    float u = dot(offset, across) * scale, v = dot(ray.direction, along) * scale, t = dot(second, along) * scale;
    if (u >= 0 && v >= 0 && u + v <= 1 && t > 0 && t < ray.far) ray.far = t;
}

// `counts` holds the number of rays, and of those taken. A traversal's `step` says whether it goes on.
template <class Traversal>
__device__ void trace_all(Traversal traversal, const float4 *rays, unsigned *counts, float *distances) {
    const unsigned total = counts[0], lane = threadIdx.x % 32;
    unsigned index = 0;
    bool is_active = false;
    Ray ray = {};
    for (bool has_more = true; has_more;) {
        unsigned idle = __ballot_sync(ALL, !is_active);
        unsigned first = __shfl_sync(ALL, lane == 0 ? atomicAdd(counts + 1, __popc(idle)) : 0, 0);
        has_more = first + __popc(idle) < total;
        if (!is_active && (index = first + __popc(idle & ((1u << lane) - 1))) < total) {
            float4 o = __ldg(rays + 2 * index), d = __ldg(rays + 2 * index + 1);
            ray = {{o.x, o.y, o.z}, {d.x, d.y, d.z}, {inverse_of(d.x), inverse_of(d.y), inverse_of(d.z)}, INFINITY};
            traversal.start(ray);
            is_active = true;
        }
        while (__popc(__ballot_sync(ALL, is_active)) > (has_more ? REFILL_AT : 0)) {
            if (is_active && !(is_active = traversal.step(ray))) distances[index] = ray.far;
        }
    }
}

// The nodes of bvh/src/compressed/node.rs.
struct SameTree {
    const uint4 *nodes;
    const float4 *triangles;
    uint2 *stack, group;
    unsigned depth, octant;

    __device__ void start(const Ray &ray) {
        group = {0, LEAF}, depth = 0;
        octant = (ray.inverse.x > 0) | (ray.inverse.y > 0) << 1 | (ray.inverse.z > 0) << 2;
    }

    __device__ bool step(Ray &ray) {
        unsigned bit = 31 - __clz(group.y & 0x88888888u), slot = bit / 4 ^ octant;
        const uint4 *node = nodes + 5 * (group.x + __popc(group.y & 0x11111111u & ((1u << 4 * slot) - 1)));
        uint4 grid = __ldg(node), links = __ldg(node + 1), a = __ldg(node + 2), b = __ldg(node + 3), c = __ldg(node + 4);
        if ((group.y ^= 1u << bit) & 0x88888888u) stack[depth++] = group;

        const unsigned low[3][2] = {{a.x, a.y}, {a.z, a.w}, {b.x, b.y}}, high[3][2] = {{b.z, b.w}, {c.x, c.y}, {c.z, c.w}};
        const float inverse[3] = {ray.inverse.x, ray.inverse.y, ray.inverse.z};
        const float offset[3] = {__uint_as_float(grid.x) - ray.origin.x, __uint_as_float(grid.y) - ray.origin.y,
                                 __uint_as_float(grid.z) - ray.origin.z};
        unsigned inner = 0, leaves = 0;
#pragma unroll
        for (int slot = 0; slot < 8; slot++) {
            float enter = 0, leave = ray.far;
#pragma unroll
            for (int axis = 0; axis < 3; axis++) {
                float step = __uint_as_float((grid.w >> 8 * axis & 0xff) << 23) * inverse[axis];
                unsigned near = inverse[axis] > 0 ? low[axis][slot / 4] : high[axis][slot / 4];
                unsigned far = inverse[axis] > 0 ? high[axis][slot / 4] : low[axis][slot / 4];
                enter = fmaxf(enter, (near >> slot % 4 * 8 & 0xff) * step + offset[axis] * inverse[axis]);
                leave = fminf(leave, (far >> slot % 4 * 8 & 0xff) * step + offset[axis] * inverse[axis]);
            }
            if (enter <= leave) {
                inner |= (links.z >> 4 * slot & 1) << (4 * (slot ^ octant) + 3);
                leaves |= links.w & 0xfu << 4 * slot;
            }
        }
        for (; leaves; leaves &= leaves - 1) {
            test_triangle(triangles + 3 * (links.y + __popc(links.w & ((leaves & -leaves) - 1))), ray);
        }
        if (!inner && !depth) return false;
        group = inner ? uint2{links.x, inner | links.z} : stack[--depth];
        return true;
    }
};

// Float boxes, nearest child first. The nodes are `FourWide` in kernels.rs.
struct FourWide {
    const float4 *nodes, *triangles;
    unsigned *stack, link, depth;

    __device__ void start(const Ray &) { link = depth = 0; }

    __device__ bool step(Ray &ray) {
        if (link < LEAF) {
            const float4 *node = nodes + 8 * link;
            const float origin[3] = {ray.origin.x, ray.origin.y, ray.origin.z};
            const float inverse[3] = {ray.inverse.x, ray.inverse.y, ray.inverse.z};
            float enter[4] = {}, leave[4] = {ray.far, ray.far, ray.far, ray.far};
#pragma unroll
            for (int axis = 0; axis < 3; axis++) {
                float4 n = __ldg(node + 2 * axis + (inverse[axis] < 0)), f = __ldg(node + 2 * axis + (inverse[axis] > 0));
                const float near[4] = {n.x, n.y, n.z, n.w}, far[4] = {f.x, f.y, f.z, f.w};
#pragma unroll
                for (int slot = 0; slot < 4; slot++) {
                    enter[slot] = fmaxf(enter[slot], near[slot] * inverse[axis] - origin[axis] * inverse[axis]);
                    leave[slot] = fminf(leave[slot], far[slot] * inverse[axis] - origin[axis] * inverse[axis]);
                }
            }
            uint4 all = __ldg((const uint4 *)node + 6);
            unsigned links[4] = {all.x, all.y, all.z, all.w};
#pragma unroll
            for (int slot = 0; slot < 4; slot++) enter[slot] = enter[slot] <= leave[slot] ? enter[slot] : INFINITY;
            auto order = [&](int i, int j) {
                bool swaps = enter[j] < enter[i];
                unsigned first = swaps ? links[j] : links[i], second = swaps ? links[i] : links[j];
                float t_near = fminf(enter[i], enter[j]), t_far = fmaxf(enter[i], enter[j]);
                links[i] = first, links[j] = second, enter[i] = t_near, enter[j] = t_far;
            };
            order(0, 1), order(2, 3), order(0, 2), order(1, 3), order(1, 2);
#pragma unroll
            for (int slot = 3; slot > 0; slot--) {
                if (enter[slot] < INFINITY) stack[depth++] = links[slot];
            }
            link = enter[0] < INFINITY ? links[0] : LEAF;
        }
        if (link >= LEAF) {
            for (unsigned at = 0; at < link % 8; at++) test_triangle(triangles + 3 * ((link - LEAF) / 8 + at), ray);
            if (!depth) return false;
            link = stack[--depth];
        }
        return true;
    }
};

extern "C" __global__ void same_tree(const uint4 *nodes, const float4 *triangles, const float4 *rays, unsigned *counts,
                                     float *distances) {
    uint2 stack[48];
    trace_all(SameTree{nodes, triangles, stack}, rays, counts, distances);
}

extern "C" __global__ void four_wide(const float4 *nodes, const float4 *triangles, const float4 *rays, unsigned *counts,
                                     float *distances) {
    unsigned stack[7 * 48];
    trace_all(FourWide{nodes, triangles, stack}, rays, counts, distances);
}
