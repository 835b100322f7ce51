// Optical flow, [2, H, W] or [H, W, 2], as a colour wheel: the hue is the direction, and white is still.
vec4 shade(ivec2 at)
{
    vec2 flow = value(at).xy;
    float speed = length(flow) / max(max(abs(range.x), abs(range.y)), 1e-30);
    float hue = speed > 0.0 ? atan(flow.y, flow.x) / radians(360.0) : 0.0;
    vec3 pure = clamp(abs(mod(hue * 6.0 + vec3(0, 4, 2), 6.0) - 3.0) - 1.0, 0.0, 1.0);
    return vec4(mix(vec3(1), pure, min(speed, 1.0)), 1);
}
