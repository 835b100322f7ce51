#version 450

layout(push_constant) uniform Push { vec2 nudge; int nudged; float side; };
layout(location = 0) in vec4 place_and_flow;
layout(location = 1) in vec4 texture_place;
layout(location = 0) out vec4 flow_and_uv;

void main()
{
    vec2 place = place_and_flow.xy + (gl_VertexIndex == nudged ? nudge : vec2(0));
    gl_Position = vec4(2.0 * place / side - 1.0, 0, 1);
    flow_and_uv = vec4(place_and_flow.zw, texture_place.xy);
}
