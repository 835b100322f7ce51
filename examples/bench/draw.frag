#version 450

layout(binding = 0) uniform sampler2D frame;
layout(location = 0) out vec4 pixel;

void main()
{
    pixel = texelFetch(frame, ivec2(gl_FragCoord.xy), 0);
}
