// Turns each measured minimum and maximum into the range that is shown.
#version 450
#define SCRATCH_ACCESS
#include "values.glsl"

layout(local_size_x = TP_GROUP_WIDTH, local_size_y = TP_GROUP_HEIGHT) in;

int exponent_of(uvec2 key) { return WIDE ? f64_exponent(f64_bits(key)) : int(float_bits(key.xxxx).x >> 23 & 255u) - 127; }

void main()
{
    uint group = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
    uint index = group * TP_GROUP_WIDTH * TP_GROUP_HEIGHT + gl_LocalInvocationIndex;
    if (index >= (has(TP_PAINT_PER_TILE) ? p.tiles : 1u))
        return;

    uvec2 low = uvec2(~ranges[index].not_min_key[0], WIDE ? ~ranges[index].not_min_key[1] : 0u);
    uvec2 high = uvec2(ranges[index].max_key[0], ranges[index].max_key[1]);
    if (less(high, low)) // nothing is finite
        low = high = key_of(0.0);
    // Colour data that is roughly within the usual range, 0 to 1 or 0 to 255, is shown in that range.
    if (channels() > 1u && !less(low, key_of(is_float() ? -0.25 : 0.0)) && !less(key_of(is_float() ? 1.25 : 255.0), high)) {
        low = key_of(0.0);
        high = key_of(is_float() ? 1.0 : 255.0);
    }

    vec2 residuals = vec2(0);
    if (has(TP_PAINT_LOW_SET)) {
        low = uvec2(p.low_key[0], p.low_key[1]);
        residuals.x = p.low_residual;
    }
    if (has(TP_PAINT_HIGH_SET)) {
        high = uvec2(p.high_key[0], p.high_key[1]);
        residuals.y = p.high_residual;
    }

    // In a range that runs backwards only the high end counts, so that is where the precision must go.
    if (WIDE && is_float() && !has(TP_PAINT_SYMMETRIC) && less(high, low))
        low = high;

    // Mean and deviation apply to the values as they are.
    bool plain = has(TP_PAINT_DENORMALISE);
    uvec2 origin = plain || has(TP_PAINT_SYMMETRIC) ? key_of(0.0) : low;
    int exponent = plain || !is_float() ? 0 : max(exponent_of(low), exponent_of(high));
    vec2 ends = measured(Keys(uvec2(low.x, high.x).xyxy, uvec2(low.y, high.y).xyxy), origin, exponent).xy + residuals;
    if (has(TP_PAINT_SYMMETRIC))
        ends = vec2(-1, 1) * (max(abs(ends.x), abs(ends.y)) / p.gain);
    else if (p.gain != 1.0)
        ends.y = ends.x + (ends.y - ends.x) / p.gain;
    ranges[index].origin[0] = origin.x;
    ranges[index].origin[1] = origin.y;
    ranges[index].exponent = exponent;
    ranges[index].low = ends.x;
    ranges[index].span = ends.y - ends.x;
}
