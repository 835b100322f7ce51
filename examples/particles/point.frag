#version 450

layout(location = 0) out vec4 light;

void main()
{
    light = vec4(10, 16, 32, 255) / 255.0;
}
