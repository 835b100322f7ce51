#version 450
// A red, a green and a blue corner.
layout(location = 0) out vec3 colour;

const vec2 CORNERS[3] = vec2[](vec2(-0.25, -0.9), vec2(0.9, 0.6), vec2(-0.8, 0.9));

void main()
{
    gl_Position = vec4(CORNERS[gl_VertexIndex], 0, 1);
    colour = mat3(1)[gl_VertexIndex];
}
