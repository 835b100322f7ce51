#version 450
// A floor and a ring of boxes, one for each instance. The benchmark gives the same text to OpenGL.

#ifdef VULKAN
layout(push_constant) uniform Push { vec4 view; };
#define VERTEX gl_VertexIndex
#define INSTANCE gl_InstanceIndex
#else
layout(location = 0) uniform vec4 view;
#define VERTEX gl_VertexID
#define INSTANCE gl_InstanceID
#endif
// view: the camera's number, its width over its height, and the time

layout(location = 0) out vec3 place;
layout(location = 1) flat out vec3 colour;
layout(location = 2) flat out uint object;

const int OBJECTS = 10;
const float NEAR = 0.5, FAR = 30.0, FOCAL = 2.0;

void main()
{
    int camera = int(view.x), index = OBJECTS - 1 - INSTANCE; // the floor comes last
    float turn = 0.7 * float(index), height = 0.3 + 0.1 * float(index * 7 % 9);
    vec3 centre = index == 0 ? vec3(0, -0.1, 0) : vec3(2.4 * cos(turn), height, 2.4 * sin(turn));
    vec3 reach = index == 0 ? vec3(4, 0.1, 4) : vec3(0.45, height, 0.45);

    int face = VERTEX / 6, axis = face / 2, corner = VERTEX % 6 / 3 + VERTEX % 3;
    vec3 normal = vec3(0), local;
    normal[axis] = local[axis] = face % 2 == 0 ? -1.0 : 1.0;
    local[(axis + 1) % 3] = corner % 2 == 0 ? -1.0 : 1.0;
    local[(axis + 2) % 3] = corner < 2 ? -1.0 : 1.0;
    place = centre + local * reach;
    object = uint(index + 1);
    colour = (index == 0 ? vec3(0.8) : 0.6 + 0.4 * cos(turn + vec3(0, 2.1, 4.2))) *
             (0.7 + 0.3 * dot(normal, vec3(0.48, 0.8, 0.36)));

    float angle = 6.2831853 * fract(0.382 * float(camera)) + view.z;
    vec3 eye = vec3(7.0 * cos(angle), 1.5 + 0.6 * float(camera % 7), 7.0 * sin(angle));
    vec3 ahead = normalize(-eye), right = normalize(cross(ahead, vec3(0, 1, 0))), down = cross(ahead, right);
    vec3 seen = vec3(dot(place - eye, right), dot(place - eye, down), dot(place - eye, ahead));
    gl_Position = vec4(seen.x * FOCAL / view.y, seen.y * FOCAL, (seen.z - NEAR) * FAR / (FAR - NEAR), seen.z);
    if (dot(normal, eye - place) < 0.0) // a face that is turned away
        gl_Position = vec4(0, 0, 2, 1);
}
