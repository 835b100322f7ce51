// Normals from a depth map. The range of depths counts as half of the picture's width.
vec4 shade(ivec2 at)
{
    vec2 slope = vec2(value(at + ivec2(1, 0)).r - value(at - ivec2(1, 0)).r,
                      value(at + ivec2(0, 1)).r - value(at - ivec2(0, 1)).r) / 2.0;
    vec3 normal = normalize(vec3(slope * float(size.x) / 2.0 / max(range.y - range.x, 1e-30), 1));
    return vec4(0.5 + 0.5 * normal, 1);
}
