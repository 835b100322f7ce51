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
layout(binding = 4, std140) uniform Layers { tp_paint_layers layers; };

// A software device runs both sides of every branch, so there a large picture gets a pipeline with these fixed.
// A GPU has pipelines in which only the type is, for f32.
layout(constant_id = 0) const uint FIXED_FLAGS = 0u;
layout(constant_id = 1) const uint FIXED_TYPE = 0u;
layout(constant_id = 2) const uint FIXED_CHANNELS = 0u;

// Each kind of packed values has pipelines of its own, so that other pictures do not pay for it.
layout(constant_id = 3) const uint VALUES = TP_VALUES_IN_TEXELS;
const bool WIDE = VALUES >= TP_VALUES_WIDE;

// So do pictures with a mask, a table of colours, a scale or slices, in the passes that those affect.
layout(constant_id = 5) const bool EXTRAS = false;

// The keys of a texel's four channels.
struct Keys {
    uvec4 high, low;
};

uint flags() { return FIXED_CHANNELS != 0u ? FIXED_FLAGS : p.flags; }
uint type() { return FIXED_TYPE != 0u ? FIXED_TYPE : p.type; }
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

// The nearest float to a value. For a complex type, the bits are those of its magnitude as a double.
float number_of(uvec2 bits, uint of_type)
{
    if ((of_type & 255u) >= TP_KIND_FLOAT)
        return uintBitsToFloat((of_type >> 8 & 255u) >= 64u ? f32_from_f64(bits) : widen(bits.yyyy, of_type).x);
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

// A packed value of 64 bits or more, with its high word first. A complex one gives its magnitude, as a double.
uvec2 wide_bits(uvec4 words)
{
    if (VALUES == TP_VALUES_COMPLEX128)
        return f64_hypot(words.yx, words.wz);
    return kind() == TP_KIND_COMPLEX ? magnitude(words.yx) : words.yx;
}

uvec2 wide_key(uvec4 words)
{
    if (!is_float())
        return words.yx ^ uvec2(kind() == TP_KIND_SIGNED ? SIGN : 0u, 0u);
    uvec2 bits = wide_bits(words);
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

// The byte within its row, and the row of the image, for an offset among the layers.
uvec2 layer_place(uint offset)
{
    uint row, unused;
    umulExtended(offset, layers.row_reciprocal, row, unused); // the quotient, or one less
    row += uint(offset - row * layers.row_bytes >= layers.row_bytes);
    return uvec2(offset - row * layers.row_bytes, layers.top + row);
}

// Where a texel's channel is, in the mask or among packed values.
uint element_of(ivec2 texel, uint channel)
{
    uvec2 cell = has(TP_PAINT_TILED) ? uvec2(texel) / tile_size() : uvec2(0u), at = uvec2(texel) - cell * tile_size();
    at.y = has(TP_PAINT_FLIPPED) ? p.tile_height - 1u - at.y : at.y;
    return (cell.y * p.columns + cell.x) * layers.channels * p.tile_height * p.tile_width +
           (at.y * p.tile_width + at.x) * layers.pixel_step + channel * layers.channel_step;
}

// A packed value's words, lowest first. Those that its type lacks mean nothing.
uvec4 packed_words(ivec2 texel, uint channel)
{
    uvec2 place = layer_place(layers.packed_values.offset + element_of(texel, channel) * (type_bits() >> 3));
    uvec4 unit = texelFetch(values, ivec2(place.x >> 4, place.y), 0);
    unit = (place.x & 8u) == 0u ? unit : unit.zwxy;
    return WIDE ? unit : ((place.x & 4u) == 0u ? unit : unit.yxwz) >> 8u * (place.x & 3u) & ~0u >> 32u - type_bits();
}

// The bits of a texel's channels, if they have up to 32 each.
uvec4 fetch(ivec2 texel)
{
    if (VALUES == TP_VALUES_IN_TEXELS)
        return unpack(texelFetch(values, texel, 0));
    uvec4 bits = uvec4(0u);
    for (uint c = 0u; c < 4u && !WIDE; c++)
        if (c < layers.channels)
            bits[c] = packed_words(texel, c).x;
    return bits;
}

Keys narrow_keys(uvec4 bits)
{
    if (is_float())
        bits = float_keys(widen(bits, type()));
    else if (kind() == TP_KIND_SIGNED)
        bits = uvec4(ivec4(bits << 32u - type_bits()) >> 32u - type_bits()) ^ SIGN;
    return Keys(kind() == TP_KIND_BOOL ? min(bits, 1u) : bits, uvec4(0u));
}

// `fetched` is what fetch gave for that texel.
Keys keys_of_texel(uvec4 fetched, ivec2 texel)
{
    if (WIDE) {
        uvec4 sources = shown_channels(uvec4(0, 1, 2, 3));
        Keys keys;
        for (uint c = 0u; c < 4u; c++) {
            uvec2 key = c < channels() ? wide_key(packed_words(texel, sources[c])) : uvec2(keys.high.r, keys.low.r);
            keys.high[c] = key.x;
            keys.low[c] = key.y;
        }
        return keys;
    }
    return narrow_keys(shown_channels(fetched));
}

Keys keys_at(ivec2 texel) { return keys_of_texel(fetch(texel), texel); }

// For an integer type, the number must be whole and not negative.
uvec2 key_of(float number)
{
    uint bits = floatBitsToUint(number);
    if (WIDE)
        return is_float() ? f64_key(f64_from_f32(bits)) : wide_key(uvec4(number, 0, 0, 0));
    return uvec2(is_float() ? float_keys(uvec4(bits)).x : uint(number) ^ (kind() == TP_KIND_SIGNED ? SIGN : 0u), 0u);
}

uvec4 float_sizes(Keys keys) { return is_float() ? float_bits(keys.high) & ~SIGN : uvec4(0u); }
bvec4 are_nan(Keys keys) { return greaterThan(float_sizes(keys), uvec4(WIDE ? F64_INFINITY : F32_INFINITY)); }
bvec4 are_finite(Keys keys) { return lessThan(float_sizes(keys), uvec4(WIDE ? F64_INFINITY : F32_INFINITY)); }

// Masks and rasters use a float type's least and greatest value for an infinity, so those take no part in a range.
// That holds for a mask that was cast to a wider type, and for one of f16 that a score was added to.
// `keys` are those of 32-bit floats.
bvec4 are_ordinary(uvec4 keys, uint of_type)
{
    const uint F16_MAX = 0x477fe000u, F16_MASK = 0x477e0000u, BF16_MAX = 0x7f7f0000u;
    uint width = of_type >> 8 & 255u, bias = of_type >> 24;
    uvec2 ends = width == 16u && bias == 15u ? uvec2(F16_MASK, F16_MAX) : uvec2(BF16_MAX);
    uint first = SIGN - ends.x;
    return lessThan(mix(keys - first, uvec4(~0u), equal(keys, uvec4(SIGN - 1u - F16_MAX))), uvec4(ends.x + ends.y));
}

bvec4 are_in_range(Keys keys)
{
    if (!WIDE)
        return is_float() ? are_ordinary(keys.high, type()) : bvec4(true);
    uvec4 sizes = float_sizes(keys);
    bvec4 narrower = equal(min(sizes ^ 0x47efffffu, sizes ^ 0x47efe000u), uvec4(0u));
    return kind() == TP_KIND_COMPLEX ? are_finite(keys) : lessThan(mix(sizes, uvec4(~0u), narrower), uvec4(F64_INFINITY - 1u));
}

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

float fourth_channel(Keys keys) { return measured(keys, key_of(0.0), 0).a; }

// From 0 for clear to 1 for opaque, once the range has been resolved.
float alpha_of(Keys keys) { return channels() == 4u && header.opaque > 0.0 ? clamp(fourth_channel(keys) / header.opaque, 0.0, 1.0) : 1.0; }
