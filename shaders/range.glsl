// Where values lie in a range, and the keys among which a range is searched for. Include values.glsl first.

// The part of a tp_paint_range that colouring needs.
struct Range {
    uvec2 origin;
    int exponent;
    float low, span;
    bool logarithmic;
};

Range range_at(uint i)
{
    return Range(uvec2(ranges[i].origin[0], ranges[i].origin[1]), ranges[i].exponent, ranges[i].low, ranges[i].span,
                 EXTRAS && ranges[i].logarithmic != 0u);
}

Keys keys_of(uvec2 r, uvec2 g, uvec2 b, uvec2 a) { return Keys(uvec4(r.x, g.x, b.x, a.x), uvec4(r.y, g.y, b.y, a.y)); }

vec3 denormalised(vec3 value)
{
    return value * vec3(p.deviation[0], p.deviation[1], p.deviation[2]) + vec3(p.mean[0], p.mean[1], p.mean[2]);
}

// A scale applies after mean and std, so with those the search is among the keys of 32-bit floats.
Keys searched(Keys keys)
{
    if (!has_extra(TP_PAINT_DENORMALISE))
        return keys;
    return Keys(float_keys(floatBitsToUint(denormalised(measured(keys, key_of(0.0), 0).rgb).rgbr)), uvec4(0u));
}

uvec2 searched_zero() { return has_extra(TP_PAINT_DENORMALISE) ? uvec2(SIGN, 0u) : key_of(0.0); }

vec4 searched_values(Keys keys, uvec2 origin, int exponent)
{
    return has_extra(TP_PAINT_DENORMALISE) ? uintBitsToFloat(float_bits(keys.high)) : measured(keys, origin, exponent);
}

int exponent_of(uvec2 key)
{
    if (!is_float() || has(TP_PAINT_DENORMALISE))
        return 0;
    return WIDE ? f64_exponent(f64_bits(key)) : int(float_bits(key.xxxx).x >> 23 & 255u) - 127;
}

// A value is mantissa * 2^exponent. No float could hold every value of a range that spans hundreds of decades.
struct Split {
    float mantissa;
    int exponent;
};

Split split(uvec2 key)
{
    int exponent = exponent_of(key);
    return Split(measured(keys_of(key, key, key, key), key_of(0.0), exponent).x, exponent);
}

// log2(value / 2^exponent), or far below any range if the value is not positive.
float logarithm(Split value, int exponent)
{
    int more;
    float fraction = frexp(value.mantissa, more);
    return value.mantissa > 0.0 ? float(value.exponent + more - exponent) + log2(fraction) : -1e9;
}

// How far the colour channels are above the low end of a range.
vec3 above_low(Keys keys, Range range)
{
    vec3 value = measured(keys, range.origin, has_extra(TP_PAINT_DENORMALISE) ? 0 : range.exponent).rgb;
    if (has(TP_PAINT_DENORMALISE))
        value = denormalised(value);
    if (has_extra(TP_PAINT_LOG) && range.logarithmic)
        for (int c = 0; c < 3; c++)
            value[c] = logarithm(has(TP_PAINT_DENORMALISE) ? Split(value[c], 0) : split(uvec2(keys.high[c], keys.low[c])),
                                 range.exponent);
    return value - range.low;
}

// From 0 to 1. In a range with no width, only what lies above it is at the high end.
vec3 fraction_of(vec3 above, float span)
{
    return span > 0.0 ? clamp(above / span, 0.0, 1.0) : vec3(greaterThan(above, vec3(span)));
}
