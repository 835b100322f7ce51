#version 450
// Marches through a wave from front to back. Crests are amber and troughs blue. Lengths are in cells, from the centre.

layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) uniform sampler3D volume;
layout(binding = 1, rgba8) uniform writeonly image2D canvas;
layout(push_constant) uniform Push { float angle; };

const int SAMPLES = 128;
const vec3 CREST = vec3(1.0, 0.42, 0.08), TROUGH = vec3(0.06, 0.45, 1.0), TO_LIGHT = vec3(-0.36, 0.8, 0.48);

// A wave weakens with its distance from the source, which this undoes until it nears the walls.
float amplitude(vec3 place, vec3 cells)
{
    float radius = length(place);
    return textureLod(volume, place / cells + 0.5, 0).r * radius / 19 * (1 - smoothstep(36, 56, radius));
}

void main()
{
    ivec2 pixel = ivec2(gl_GlobalInvocationID), size = imageSize(canvas);
    if (any(greaterThanEqual(pixel, size)))
        return;
    vec2 offset = (vec2(pixel) + 0.5 - 0.5 * vec2(size)) / float(size.y);
    vec3 eye = vec3(80 * cos(angle), 150, 80 * sin(angle));
    vec3 ahead = normalize(-eye), right = normalize(cross(ahead, vec3(0, 1, 0))), down = cross(ahead, right);
    vec3 ray = normalize(1.85 * ahead + offset.x * right + offset.y * down);

    // The box is small enough that no sample, nor its neighbour towards the light, leaves the grid.
    vec3 cells = vec3(textureSize(volume, 0)), reach = 0.5 * cells - 2;
    vec3 one = (-reach - eye) / ray, other = (reach - eye) / ray, entries = min(one, other), exits = max(one, other);
    float near = max(entries.x, max(entries.y, entries.z)), far = min(exits.x, min(exits.y, exits.z));
    float stride = (far - near) / SAMPLES;

    vec3 light = vec3(0);
    float transmittance = 1;
    for (int i = 0; i < SAMPLES && stride > 0; i++) {
        vec3 place = eye + (near + (float(i) + 0.5) * stride) * ray;
        float here = amplitude(place, cells);
        float opacity = 1 - exp(-0.9 * stride * smoothstep(0.55, 0.8, abs(here)));
        // Where the wave thins towards the light, it faces the light.
        float lit = clamp(0.35 + 2.5 * (abs(here) - abs(amplitude(place + TO_LIGHT, cells))), 0.1, 1.5);
        light += transmittance * opacity * lit * (here > 0 ? CREST : TROUGH);
        transmittance *= 1 - opacity;
    }
    light += transmittance * vec3(0.004, 0.006, 0.014);
    imageStore(canvas, pixel, vec4(sqrt(light), 1));
}
