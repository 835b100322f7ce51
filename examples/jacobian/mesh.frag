#version 450

layout(binding = 0) uniform sampler2D skin;
layout(location = 0) in vec4 flow_and_uv;
layout(location = 0) out float intensity;
layout(location = 1) out float flow_x;
layout(location = 2) out float flow_y;
layout(location = 3) out float mask;

void main()
{
    intensity = texture(skin, flow_and_uv.zw).r;
    flow_x = flow_and_uv.x;
    flow_y = flow_and_uv.y;
    mask = 1.0;
}
