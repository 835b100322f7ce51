// Turns each measured minimum and maximum into the range that is shown.
#version 450
#define SCRATCH_ACCESS
#include "values.glsl"

layout(local_size_x = TP_GROUP_WIDTH, local_size_y = TP_GROUP_HEIGHT) in;

int exponent_of(uint key) { return int(float_bits(uvec4(key)).x >> 23 & 255u) - 127; }

void main()
{
    uint group = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
    uint index = group * TP_GROUP_WIDTH * TP_GROUP_HEIGHT + gl_LocalInvocationIndex;
    if (index >= (has(TP_PAINT_PER_TILE) ? p.tiles : 1u))
        return;

    uint low = ~ranges[index].not_min_key, high = ranges[index].max_key;
    if (low > high) // nothing is finite
        low = high = key_of(0u);
    if (channels() > 1u) { // colour that looks as if it is in the usual range is shown in it
        uvec2 usual = is_float() ? float_keys(floatBitsToUint(vec4(-0.25, 1.25, 0, 0))).xy : uvec2(key_of(0u), key_of(255u));
        if (low >= usual.x && high <= usual.y) {
            low = key_of(0u);
            high = key_of(is_float() ? 1u : 255u);
        }
    }

    vec2 rests = vec2(0);
    if (has(TP_PAINT_LOW_SET)) {
        low = p.low_key;
        rests.x = p.low_rest;
    }
    if (has(TP_PAINT_HIGH_SET)) {
        high = p.high_key;
        rests.y = p.high_rest;
    }

    // Mean and deviation apply to the values as they are.
    bool plain = has(TP_PAINT_DENORMALISE);
    uint origin = plain || has(TP_PAINT_SYMMETRIC) ? key_of(0u) : low;
    int exponent = plain || !is_float() ? 0 : max(exponent_of(low), exponent_of(high));
    vec2 ends = measured(uvec4(low, high, low, low), origin, exponent).xy + rests;
    if (has(TP_PAINT_SYMMETRIC))
        ends = vec2(-1, 1) * (max(abs(ends.x), abs(ends.y)) / p.gain);
    else if (p.gain != 1.0)
        ends.y = ends.x + (ends.y - ends.x) / p.gain;
    ranges[index].origin = origin;
    ranges[index].exponent = exponent;
    ranges[index].low = ends.x;
    ranges[index].span = ends.y - ends.x;
}
