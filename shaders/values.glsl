// Reading the values in a frame's image, which holds their raw bits.
#extension GL_EXT_samplerless_texture_functions : require

#include "interface.h"

layout(push_constant, std430) uniform Push { tp_paint_params p; };
layout(binding = 0) uniform utexture2D values;
layout(binding = 1, std430) SCRATCH_ACCESS buffer Scratch {
    tp_paint_header header;
    tp_paint_range ranges[];
};

const uint SIGN = 0x80000000u, INFINITY = 0x7f800000u;

// A software device runs both sides of every branch, so there a large picture gets a pipeline with these fixed.
layout(constant_id = 0) const uint FIXED_FLAGS = 0u;
layout(constant_id = 1) const uint FIXED_TYPE = 0u;
layout(constant_id = 2) const uint FIXED_CHANNELS = 0u;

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
    return sign | mix(wide, shifted | INFINITY, greaterThanEqual(size, uvec4(first_special)));
}

uvec4 float_keys(uvec4 bits) { return bits ^ (uvec4(ivec4(bits) >> 31) | SIGN); }
uvec4 float_bits(uvec4 keys) { return keys ^ (~uvec4(ivec4(keys) >> 31) | SIGN); }

// Channels that the picture lacks repeat its first.
uvec4 keys_at(ivec2 texel)
{
    uvec4 bits = texelFetch(values, texel, 0);
    bits = channels() == 1u ? uvec4(bits[flags() >> TP_PAINT_CHANNEL_SHIFT & 3u]) : channels() == 3u ? bits.rgbr : bits;
    if (is_float())
        return float_keys(widen(bits));
    if (kind() == TP_KIND_SIGNED)
        return uvec4(ivec4(bits << 32u - type_bits()) >> 32u - type_bits()) ^ SIGN;
    return kind() == TP_KIND_BOOL ? min(bits, 1u) : bits;
}

// The key of a whole number that is not negative.
uint key_of(uint number)
{
    return is_float() ? floatBitsToUint(float(number)) | SIGN : kind() == TP_KIND_SIGNED ? number ^ SIGN : number;
}

bvec4 are_nan(uvec4 keys) { return greaterThan(is_float() ? float_bits(keys) & ~SIGN : uvec4(0u), uvec4(INFINITY)); }
bvec4 are_finite(uvec4 keys) { return lessThan(is_float() ? float_bits(keys) & ~SIGN : uvec4(0u), uvec4(INFINITY)); }

// Values as a range measures them: see tp_paint_range. Infinities come out very large.
vec4 measured(uvec4 keys, uint origin, int exponent)
{
    if (!is_float())
        return mix(vec4(keys - origin), -vec4(origin - keys), lessThan(keys, uvec4(origin)));
    uvec4 bits = float_bits(keys);
    ivec4 field = ivec4(bits >> 23 & 255u);
    vec4 mantissa = vec4(bits & 0x7fffffu | uvec4(min(field, 1)) << 23);
    ivec4 shift = mix(clamp(max(field, 1) - 150 - exponent, -120, 60), ivec4(60), equal(field, ivec4(255)));
    return mantissa * uintBitsToFloat(uvec4(shift + 127) << 23 | bits & SIGN);
}

uint tile_at(uvec2 texel)
{
    return !has(TP_PAINT_TILED) ? 0u : texel.y / p.tile_height * p.columns + texel.x / p.tile_width;
}

uvec2 grid() { return has(TP_PAINT_TILED) ? uvec2(p.columns, (p.tiles - 1u) / p.columns + 1u) : uvec2(1); }
uvec2 tile_size() { return uvec2(p.tile_width, p.tile_height); }
uvec2 picture_size() { return grid() * tile_size(); }

tp_paint_range range_at(uint i)
{
    return tp_paint_range(0u, 0u, ranges[i].origin, ranges[i].exponent, ranges[i].low, ranges[i].span);
}

// How far the colour channels are above the low end of a range.
vec3 above_low(uvec4 keys, tp_paint_range range)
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
