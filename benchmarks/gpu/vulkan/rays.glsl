// The peer's shaders. `build` compiles this once for each stage.
#version 460
#extension GL_EXT_ray_tracing : require

#if defined(GENERATE)
layout(binding = 0) uniform accelerationStructureEXT scene;
layout(binding = 1) readonly buffer Rays { vec4 rays[]; };
layout(binding = 2) writeonly buffer Distances { float distances[]; };
layout(location = 0) rayPayloadEXT float found;

void main() {
    uint index = gl_LaunchIDEXT.x;
    vec4 origin = rays[2 * index], direction = rays[2 * index + 1];
    traceRayEXT(scene, gl_RayFlagsOpaqueEXT, 0xff, 0, 0, 0, origin.xyz, 0, direction.xyz, direction.w, 0);
    distances[index] = found;
}
#else
layout(location = 0) rayPayloadInEXT float found;

void main() {
#if defined(HIT)
    found = gl_HitTEXT;
#else
    found = uintBitsToFloat(0x7f800000);
#endif
}
#endif
