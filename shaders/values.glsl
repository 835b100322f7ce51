// Reading the values in a frame's image, which holds their raw bits.
#extension GL_EXT_samplerless_texture_functions : require

#include "interface.h"
#include "words.glsl"

layout(push_constant, std430) uniform Push { tp_paint_params p; };
layout(binding = 0) uniform utexture2D values;
layout(binding = 1, std430) SCRATCH_ACCESS buffer Scratch {
    tp_paint_header header;
    tp_paint_range ranges[];
};

// A software device runs both sides of every branch, so there a large picture gets a pipeline with these fixed.
layout(constant_id = 0) const uint FIXED_FLAGS = 0u;
layout(constant_id = 1) const uint FIXED_TYPE = 0u;
layout(constant_id = 2) const uint FIXED_CHANNELS = 0u;

// 64-bit types have pipelines of their own, so the others do not pay for them.
layout(constant_id = 3) const bool WIDE = false;

// The keys of a texel's four channels.
struct Keys {
    uvec4 high, low;
};

uint flags() { return FIXED_CHANNELS != 0u ? FIXED_FLAGS : p.flags; }
uint type() { return FIXED_CHANNELS != 0u ? FIXED_TYPE : p.type; }
uint channels() { return FIXED_CHANNELS != 0u ? FIXED_CHANNELS : p.channels; }

bool has(uint flag) { return (flags() & flag) != 0u; }
uint kind() { return type() & 255u; }
uint type_bits() { return type() >> 8 & 255u; }
bool is_float() { return kind() >= TP_KIND_FLOAT; }

// Any float as the bits of a 32-bit one. This works on integers, since a GPU may flush subnormals and drop NaNs.
uvec4 widen(uvec4 bits)
{
    uint mantissa_bits = type() >> 16 & 255u, bias = type() >> 24, sign_bit = 1u << type_bits() - 1u;
    uvec4 sign = (bits & sign_bit) << 32u - type_bits(), size = bits & sign_bit - 1u;
    uvec4 shifted = size << 23u - mantissa_bits;
    if (bias == 127u)
        return sign | shifted;
    uvec4 subnormal = floatBitsToUint(vec4(size) * uintBitsToFloat(128u - bias - mantissa_bits << 23));
    uvec4 wide = mix(shifted + (127u - bias << 23), subnormal, lessThan(size, uvec4(1u << mantissa_bits)));
    uint first_special = kind() == TP_KIND_FLOAT ? 2u * bias + 1u << mantissa_bits : sign_bit - 1u;
    return sign | mix(wide, shifted | F32_INFINITY, greaterThanEqual(size, uvec4(first_special)));
}

uvec4 float_keys(uvec4 bits) { return bits ^ (uvec4(ivec4(bits) >> 31) | SIGN); }
uvec4 float_bits(uvec4 keys) { return keys ^ (~uvec4(ivec4(keys) >> 31) | SIGN); }

// A key's low word is inverted along with its high one.
uvec2 f64_key(uvec2 bits) { return bits ^ (uvec2(int(bits.x) >> 31) | uvec2(SIGN, 0u)); }
uvec2 f64_bits(uvec2 key) { return key ^ (~uvec2(int(key.x) >> 31) | uvec2(SIGN, 0u)); }

// value / 2^exponent. Infinities come out very large.
vec4 f32_measured(uvec4 bits, int exponent)
{
    ivec4 field = ivec4(bits >> 23 & 255u);
    vec4 mantissa = vec4(bits & 0x7fffffu | uvec4(min(field, 1)) << 23);
    ivec4 count = mix(clamp(max(field, 1) - 150 - exponent, -120, 60), ivec4(60), equal(field, ivec4(255)));
    return mantissa * uintBitsToFloat(uvec4(count + 127) << 23 | bits & SIGN);
}

// Of a complex number, as a double with 24 bits. The parts are scaled, so that their squares cannot overflow. A GPU's
// square root may be a few bits off, so one Newton step on the exact squares follows it.
uvec2 magnitude(uvec2 parts)
{
    uvec2 sizes = parts & ~SIGN;
    uint larger = max(sizes.x, sizes.y);
    if (larger == 0u || larger >= F32_INFINITY)
        return f64_from_f32(larger);
    int exponent = (larger < 0x800000u ? findMSB(larger) - 149 : int(larger >> 23) - 127) - 29;
    vec2 scaled = f32_measured(sizes.xyxy, exponent).xy;
    float root = length(scaled);
    root += difference(plus(square(uint(scaled.x)), square(uint(scaled.y))), square(uint(root))) / (2.0 * root);
    return f64_from_f32(floatBitsToUint(root)) + uvec2(exponent << 20, 0u);
}

uvec2 wide_key(uvec2 bits)
{
    if (!is_float())
        return bits ^ uvec2(kind() == TP_KIND_SIGNED ? SIGN : 0u, 0u);
    bits = kind() == TP_KIND_COMPLEX ? magnitude(bits) : bits;
    bits.x |= uint((bits.x & F64_INFINITY) == F64_INFINITY && bits.y != 0u); // so the high word alone tells a NaN
    return f64_key(bits);
}

uvec2 grid() { return has(TP_PAINT_TILED) ? uvec2(p.columns, (p.tiles - 1u) / p.columns + 1u) : uvec2(1); }
uvec2 tile_size() { return uvec2(p.tile_width, p.tile_height); }
uvec2 picture_size() { return grid() * tile_size(); }

// Channels that the picture lacks repeat its first.
uvec4 shown_channels(uvec4 bits)
{
    return channels() == 1u ? uvec4(bits[flags() >> TP_PAINT_CHANNEL_SHIFT & 3u]) : channels() == 3u ? bits.rgbr : bits;
}

Keys keys_at(ivec2 texel)
{
    uvec4 fetched = texelFetch(values, texel, 0), bits = shown_channels(fetched);
    if (WIDE) {
        Keys keys = Keys(fetched.gggg, bits);
        ivec2 plane = ivec2(picture_size()) * ivec2(has(TP_PAINT_PLANE_BESIDE), has(TP_PAINT_PLANE_BELOW));
        if (has(TP_PAINT_PLANE_BESIDE | TP_PAINT_PLANE_BELOW))
            keys.high = shown_channels(texelFetch(values, texel + plane, 0));
        for (int c = 0; c < 4; c++) {
            uvec2 key = wide_key(uvec2(keys.high[c], keys.low[c]));
            keys.high[c] = key.x;
            keys.low[c] = key.y;
        }
        return keys;
    }
    if (is_float())
        bits = float_keys(widen(bits));
    else if (kind() == TP_KIND_SIGNED)
        bits = uvec4(ivec4(bits << 32u - type_bits()) >> 32u - type_bits()) ^ SIGN;
    return Keys(kind() == TP_KIND_BOOL ? min(bits, 1u) : bits, uvec4(0u));
}

// For an integer type, the number must be whole and not negative.
uvec2 key_of(float number)
{
    uint bits = floatBitsToUint(number);
    if (WIDE)
        return is_float() ? f64_key(f64_from_f32(bits)) : wide_key(uvec2(0u, uint(number)));
    return uvec2(is_float() ? float_keys(uvec4(bits)).x : uint(number) ^ (kind() == TP_KIND_SIGNED ? SIGN : 0u), 0u);
}

uvec4 float_sizes(Keys keys) { return is_float() ? float_bits(keys.high) & ~SIGN : uvec4(0u); }
bvec4 are_nan(Keys keys) { return greaterThan(float_sizes(keys), uvec4(WIDE ? F64_INFINITY : F32_INFINITY)); }
bvec4 are_finite(Keys keys) { return lessThan(float_sizes(keys), uvec4(WIDE ? F64_INFINITY : F32_INFINITY)); }

// Values as a range measures them: see tp_paint_range.
vec4 measured(Keys keys, uvec2 origin, int exponent)
{
    if (WIDE) {
        vec4 result;
        for (int c = 0; c < 4; c++) {
            uvec2 key = uvec2(keys.high[c], keys.low[c]);
            result[c] = is_float() ? f64_measured(f64_bits(key), f64_bits(origin), exponent) : difference(key, origin);
        }
        return result;
    }
    if (is_float())
        return f32_measured(float_bits(keys.high), exponent);
    return mix(vec4(keys.high - origin.x), -vec4(origin.x - keys.high), lessThan(keys.high, origin.xxxx));
}

uint tile_at(uvec2 texel)
{
    return !has(TP_PAINT_TILED) ? 0u : texel.y / p.tile_height * p.columns + texel.x / p.tile_width;
}

// The part of a tp_paint_range that colouring needs.
struct Range {
    uvec2 origin;
    int exponent;
    float low, span;
};

Range range_at(uint i)
{
    return Range(uvec2(ranges[i].origin[0], ranges[i].origin[1]), ranges[i].exponent, ranges[i].low, ranges[i].span);
}

// How far the colour channels are above the low end of a range.
vec3 above_low(Keys keys, Range range)
{
    vec3 value = measured(keys, range.origin, range.exponent).rgb;
    if (has(TP_PAINT_DENORMALISE))
        value = value * vec3(p.deviation[0], p.deviation[1], p.deviation[2]) + vec3(p.mean[0], p.mean[1], p.mean[2]);
    return value - range.low;
}

// From 0 to 1. In a range with no width, only what lies above it is at the high end.
vec3 fraction_of(vec3 above, float span)
{
    return span > 0.0 ? clamp(above / span, 0.0, 1.0) : vec3(greaterThan(above, vec3(span)));
}
