#version 450

layout(location = 0) in vec4 particle;

void main()
{
    gl_Position = vec4(particle.xy, 0, 1);
    gl_PointSize = 1.0;
}
