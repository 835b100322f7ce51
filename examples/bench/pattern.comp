#version 450
// What a round trip starts with, in Vulkan and in OpenGL: noise that depends on the frame's number.

layout(local_size_x = 32, local_size_y = 8) in;
layout(binding = 1, rgba8) uniform writeonly image2D target;
#ifdef VULKAN
layout(push_constant) uniform Push { uint number; };
#else
layout(location = 0) uniform uint number;
#endif

void main()
{
    uvec2 pixel = gl_GlobalInvocationID.xy;
    uint bits = (pixel.x + 4099u * pixel.y + 77777u * number) * 0x9e3779b1u;
    if (all(lessThan(ivec2(pixel), imageSize(target))))
        imageStore(target, ivec2(pixel), unpackUnorm4x8(bits ^ bits >> 15));
}
