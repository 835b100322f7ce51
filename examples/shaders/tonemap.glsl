// Linear RGB light of any brightness, by Reinhard's curve and then sRGB's.
const float EXPOSURE = 1.0;

vec4 shade(ivec2 at)
{
    vec3 light = max(value(at).rgb * EXPOSURE, 0.0), linear = 1.0 - 1.0 / (1.0 + light); // 1 at infinity
    return vec4(mix(12.92 * linear, 1.055 * pow(linear, vec3(1.0 / 2.4)) - 0.055, step(0.0031308, linear)), 1);
}
