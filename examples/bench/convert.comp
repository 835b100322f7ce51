#version 450
// frame/gl-no-cuda: the conversion of an f32 [3, H, W] tensor as an OpenGL shader, with four pixels to an invocation.

layout(local_size_x = 32, local_size_y = 8) in;
layout(binding = 0) readonly buffer Tensor { vec4 quads[]; };
layout(binding = 1, rgba8) uniform writeonly image2D frame;

void main()
{
    ivec2 at = ivec2(gl_GlobalInvocationID.xy), size = imageSize(frame) / ivec2(4, 1);
    if (any(greaterThanEqual(at, size)))
        return;
    int i = at.y * size.x + at.x, plane = size.x * size.y;
    vec4 r = quads[i], g = quads[i + plane], b = quads[i + 2 * plane];
    for (int x = 0; x < 4; x++)
        imageStore(frame, ivec2(4 * at.x + x, at.y), vec4(r[x], g[x], b[x], 1));
}
