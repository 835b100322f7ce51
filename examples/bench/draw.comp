#version 450
// The draw of every compute row, in Vulkan and in OpenGL: the frame, 1:1, into the target.

layout(local_size_x = 32, local_size_y = 8) in;
layout(binding = 0) uniform sampler2D frame;
layout(binding = 1, rgba8) uniform writeonly image2D target;

// Two pixels a thread, since starting a group takes longer than its work.
void main()
{
    ivec2 size = imageSize(target), upper = ivec2(gl_WorkGroupID.xy * uvec2(32, 16) + gl_LocalInvocationID.xy);
    ivec2 lower = upper + ivec2(0, 8);
    vec4 above = texelFetch(frame, min(upper, size - 1), 0), below = texelFetch(frame, min(lower, size - 1), 0);
    if (all(lessThan(upper, size)))
        imageStore(target, upper, above);
    if (all(lessThan(lower, size)))
        imageStore(target, lower, below);
}
