#version 450
// The draw of every compute row, in Vulkan and in OpenGL: the frame, 1:1, into the target.

layout(local_size_x = 32, local_size_y = 8) in;
layout(binding = 0) uniform sampler2D frame;
layout(binding = 1, rgba8) uniform writeonly image2D target;

void main()
{
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
    if (all(lessThan(pixel, imageSize(target))))
        imageStore(target, pixel, texelFetch(frame, pixel, 0));
}
