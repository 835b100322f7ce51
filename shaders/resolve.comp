// Turns what has been measured into the range that is shown, and makes the choices that depend on it.
#version 450
#define SCRATCH_ACCESS
#include "values.glsl"

#include "layers.glsl"
#include "range.glsl"

#include "choices.glsl"

layout(local_size_x = TP_GROUP_WIDTH, local_size_y = TP_GROUP_HEIGHT) in;

// Over a smaller ratio, the logarithm is a straight line as far as 8 bits can tell, and a float would not resolve it.
const float LEAST_LOG_SPAN = 1.0 / 512.0;

uvec2 given_low() { return uvec2(header.rules.low_key[0], header.rules.low_key[1]); }
uvec2 given_high() { return uvec2(header.rules.high_key[0], header.rules.high_key[1]); }

Split split_end(bool given, uvec2 given_key, float residual, uvec2 found)
{
    if (has(TP_PAINT_DENORMALISE) && !given)
        return Split(uintBitsToFloat(float_bits(found.xxxx).x), 0);
    Split end = split(given ? given_key : found);
    return Split(end.mantissa + (given ? residual : 0.0), end.exponent);
}

// Returns false if the range had better be linear.
bool resolve_logarithmic(uint index, uvec2 least, uvec2 greatest)
{
    Split low = split_end(has(TP_PAINT_LOW_SET), given_low(), header.rules.low_residual, least);
    Split high = split_end(has(TP_PAINT_HIGH_SET), given_high(), header.rules.high_residual, greatest);
    int exponent = low.exponent + int(floor(log2(max(low.mantissa, 1e-37))));
    float from = logarithm(low, exponent), span = logarithm(high, exponent) - from;
    if (low.mantissa <= 0.0 || span < LEAST_LOG_SPAN)
        return false;
    ranges[index].origin[0] = key_of(0.0).x;
    ranges[index].origin[1] = key_of(0.0).y;
    ranges[index].logarithmic = 1u;
    ranges[index].exponent = exponent;
    ranges[index].low = from;
    ranges[index].span = span / header.rules.gain;
    return true;
}

void main()
{
    uint group = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
    uint index = group * TP_GROUP_WIDTH * TP_GROUP_HEIGHT + gl_LocalInvocationIndex;
    if (index >= (has(TP_PAINT_PER_TILE) ? p.tiles : 1u))
        return;
    if (index == 0u && channels() == 4u)
        header.opaque = choose_opaque();
    if (index == 0u && has(TP_PAINT_OVERLAY))
        resolve_overlay();

    uvec2 low = uvec2(~ranges[index].not_min_key[0], WIDE ? ~ranges[index].not_min_key[1] : 0u);
    uvec2 high = uvec2(ranges[index].max_key[0], ranges[index].max_key[1]);
    if (less(high, low)) // nothing is finite
        low = high = searched_zero();
    if (has_extra(TP_PAINT_LOG) && resolve_logarithmic(index, low, high))
        return;
    if (has_rule(TP_RULE_BITS))
        high = key_of(float((1u << (header.bits = raise_bits(TP_CHOICE_BITS, high.x))) - 1u));
    if (has_rule(TP_RULE_USUAL) && takes_usual_range(index, low, high)) {
        low = key_of(0.0);
        high = key_of(header.rules.usual_top);
    }
    float weight = EXTRAS ? ranges[index].inner_weight : 0.0;
    uvec2 inner_low = weight > 0.0 ? uvec2(ranges[index].inner_keys[0], ranges[index].inner_keys[1]) : low;
    uvec2 inner_high = weight > 0.0 ? uvec2(ranges[index].inner_keys[2], ranges[index].inner_keys[3]) : high;

    // Each value is measured from the low end, in units of the larger end. In a range that runs backwards only the high
    // end counts, so that is where the precision must go.
    bool symmetric = has_extra(TP_PAINT_SYMMETRIC);
    uvec2 from = has(TP_PAINT_LOW_SET) ? given_low() : low, to = has(TP_PAINT_HIGH_SET) ? given_high() : high;
    bool backwards = WIDE && is_float() && !symmetric && !has(TP_PAINT_DENORMALISE) && less(to, from);
    from = backwards ? to : from;
    uvec2 origin = symmetric || has(TP_PAINT_DENORMALISE) ? key_of(0.0) : from;
    int exponent = max(exponent_of(from), exponent_of(to));
    if (symmetric)
        exponent = max(exponent, max(exponent_of(low), exponent_of(high)));

    vec4 found = searched_values(keys_of(low, high, inner_low, inner_high), origin, exponent);
    vec2 ends = weight > 0.0 ? found.xy + weight * (found.zw - found.xy) : found.xy;
    if (symmetric)
        ends = vec2(-1, 1) * max(abs(ends.x), abs(ends.y));
    if (symmetric && ends.y == 0.0 && !has(TP_PAINT_LOW_SET) && !has(TP_PAINT_HIGH_SET)) { // 0 stays in the middle
        ends = vec2(-1, 1);
        exponent = 0;
    }
    // A constant takes the low end, unless that is needed for what lies below it, as in an attention mask.
    uint beyond = ranges[index].beyond;
    if (ends.x == ends.y && (beyond & 1u) != 0u && !has(TP_PAINT_LOW_SET) && !has(TP_PAINT_HIGH_SET)) {
        exponent = low.x - (SIGN - 1u) <= 1u ? 0 : exponent;
        ends += vec2(-1, beyond >> 1);
    }
    vec2 given = measured(keys_of(given_low(), given_high(), origin, origin), origin, exponent).xy +
                 vec2(header.rules.low_residual, header.rules.high_residual);
    ends = mix(ends, given, bvec2(has(TP_PAINT_LOW_SET), has(TP_PAINT_HIGH_SET)));
    ends.x = backwards ? ends.y : ends.x;
    if (symmetric)
        ends /= header.rules.gain;
    else if (header.rules.gain != 1.0)
        ends.y = ends.x + (ends.y - ends.x) / header.rules.gain;
    bool is_plain = !symmetric && !has(TP_PAINT_DENORMALISE | TP_PAINT_HIGH_SET) && header.rules.gain == 1.0;
    ranges[index].ends_at_max = uint(is_plain && ends.x < ends.y && ends.y == found.y && weight == 0.0 &&
                                     high == uvec2(ranges[index].max_key[0], ranges[index].max_key[1]));
    ranges[index].origin[0] = origin.x;
    ranges[index].origin[1] = origin.y;
    ranges[index].exponent = exponent;
    ranges[index].low = ends.x;
    ranges[index].span = ends.y - ends.x;
}
