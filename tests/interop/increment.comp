#version 450

layout(local_size_x = 1) in;
layout(binding = 1, r32ui) uniform uimage2D counts;
layout(push_constant) uniform Push { uint factor; };

void main()
{
    ivec2 at = ivec2(gl_GlobalInvocationID.xy);
    imageStore(counts, at, imageLoad(counts, at) * factor + 1u);
}
