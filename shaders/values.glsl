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

// So do pictures with a mask, a table of colours, a scale or slices, in the passes that those affect.
layout(constant_id = 5) const bool EXTRAS = false;

// The keys of a texel's four channels.
struct Keys {
    uvec4 high, low;
};

uint flags() { return FIXED_CHANNELS != 0u ? FIXED_FLAGS : p.flags; }
uint type() { return FIXED_CHANNELS != 0u ? FIXED_TYPE : p.type; }
uint channels() { return FIXED_CHANNELS != 0u ? FIXED_CHANNELS : p.channels; }

bool has(uint flag) { return (flags() & flag) != 0u; }
bool has_extra(uint flag) { return EXTRAS && has(flag); }
uint kind() { return type() & 255u; }
uint type_bits() { return type() >> 8 & 255u; }
bool is_float() { return kind() >= TP_KIND_FLOAT; }

// Any float as the bits of a 32-bit one. This works on integers, since a GPU may flush subnormals and drop NaNs.
uvec4 widen(uvec4 bits, uint of_type)
{
    uint width = of_type >> 8 & 255u, mantissa_bits = of_type >> 16 & 255u, bias = of_type >> 24, sign_bit = 1u << width - 1u;
    uvec4 sign = (bits & sign_bit) << 32u - width, size = bits & sign_bit - 1u;
    uvec4 shifted = size << 23u - mantissa_bits;
    if (bias == 127u)
        return sign | shifted;
    uvec4 subnormal = floatBitsToUint(vec4(size) * uintBitsToFloat(128u - bias - mantissa_bits << 23));
    uvec4 wide = mix(shifted + (127u - bias << 23), subnormal, lessThan(size, uvec4(1u << mantissa_bits)));
    uint first_special = (of_type & 255u) == TP_KIND_FLOAT ? 2u * bias + 1u << mantissa_bits : sign_bit - 1u;
    return sign | mix(wide, shifted | F32_INFINITY, greaterThanEqual(size, uvec4(first_special)));
}

// Any integer or bool as 64 bits. One of up to 32 bits is in the low word of `bits`.
uvec2 integer_of(uvec2 bits, uint of_type)
{
    uint width = of_type >> 8 & 255u, spare = 32u - min(width, 32u);
    int extended = int(bits.y << spare) >> spare;
    if (width == 64u)
        return bits;
    return (of_type & 255u) == TP_KIND_SIGNED ? uvec2(extended >> 31, extended)
                                               : uvec2(0u, (of_type & 255u) == TP_KIND_BOOL ? min(bits.y, 1u) : bits.y);
}

// The nearest float to a value of any type but complex.
float number_of(uvec2 bits, uint of_type)
{
    if ((of_type & 255u) >= TP_KIND_FLOAT)
        return uintBitsToFloat((of_type >> 8 & 255u) == 64u ? f32_from_f64(bits) : widen(bits.yyyy, of_type).x);
    uvec2 whole = integer_of(bits, of_type);
    return (of_type & 255u) == TP_KIND_SIGNED && whole.x >= SIGN ? -to_float(minus(uvec2(0u), whole)) : to_float(whole);
}

bool is_nan(float number) { return (floatBitsToUint(number) & ~SIGN) > F32_INFINITY; }
bool is_finite(float number) { return (floatBitsToUint(number) & ~SIGN) < F32_INFINITY; }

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
    bits = has(TP_PAINT_BGR) ? bits.bgra : bits;
    uvec4 colour = uvec4(bits.rg, channels() > 2u ? bits.b : bits.r, channels() > 3u ? bits.a : bits.r);
    return channels() == 1u ? uvec4(bits[flags() >> TP_PAINT_CHANNEL_SHIFT & 3u]) : colour;
}

// A texel's channels in the order R, G, B, A. The floats of B10G11R11 become halves.
uvec4 unpack(uvec4 bits)
{
    if (has(TP_PAINT_10_10_10))
        return bits.rrrr >> uvec4(0, 10, 20, 30) & 1023u;
    if (has(TP_PAINT_11_11_10))
        return (bits.rrrr >> uvec4(0, 11, 22, 0) & uvec4(2047, 2047, 1023, 0)) << uvec4(4, 4, 5, 0);
    return has(TP_PAINT_BGRA) ? bits.bgra : bits;
}

uvec4 fetch(ivec2 texel) { return unpack(texelFetch(values, texel, 0)); }

// From a texel to its high words, in a 64-bit picture with several channels.
ivec2 high_plane() { return ivec2(picture_size()) * ivec2(has(TP_PAINT_PLANE_BESIDE), has(TP_PAINT_PLANE_BELOW)); }

// `stored` is what texelFetch gave for that texel.
Keys keys_of_texel(uvec4 stored, ivec2 texel)
{
    uvec4 fetched = unpack(stored), bits = shown_channels(fetched);
    if (WIDE) {
        Keys keys = Keys(fetched.gggg, bits);
        if (has(TP_PAINT_PLANE_BESIDE | TP_PAINT_PLANE_BELOW))
            keys.high = shown_channels(texelFetch(values, texel + high_plane(), 0));
        for (int c = 0; c < 4; c++) {
            uvec2 key = wide_key(uvec2(keys.high[c], keys.low[c]));
            keys.high[c] = key.x;
            keys.low[c] = key.y;
        }
        return keys;
    }
    if (is_float())
        bits = float_keys(widen(bits, type()));
    else if (kind() == TP_KIND_SIGNED)
        bits = uvec4(ivec4(bits << 32u - type_bits()) >> 32u - type_bits()) ^ SIGN;
    return Keys(kind() == TP_KIND_BOOL ? min(bits, 1u) : bits, uvec4(0u));
}

Keys keys_at(ivec2 texel) { return keys_of_texel(texelFetch(values, texel, 0), texel); }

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

// From 0 for clear to 1 for opaque, and not clamped.
float alpha_of(Keys keys)
{
    bool unit = is_float() || kind() == TP_KIND_BOOL;
    float opaque = unit ? 1.0 : kind() == TP_KIND_UNSIGNED && type_bits() == 16u ? 65535.0 : 255.0;
    return measured(keys, key_of(0.0), 0).a / opaque;
}
