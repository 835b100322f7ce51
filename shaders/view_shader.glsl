// What a user's view shader is given. Its text follows paint.comp's, and defines shade.

vec4 shade(ivec2 at);

ivec2 size;
vec2 range;
ivec2 shaded_corner; // of the tile that is being shaded, in texels

vec4 value(ivec2 at)
{
    at = clamp(at, ivec2(0), ivec2(tile_size()) - 1);
    ivec2 texel = shaded_corner + ivec2(at.x, has(TP_PAINT_FLIPPED) ? int(p.tile_height) - 1 - at.y : at.y);
    if (WIDE && kind() == TP_KIND_COMPLEX && channels() == 1u) {
        uvec4 words = packed_words(texel, 0u);
        uvec2 parts = VALUES == TP_VALUES_WIDE ? words.xy : uvec2(f32_from_f64(words.yx), f32_from_f64(words.wz));
        return vec4(uintBitsToFloat(parts), 0, 0);
    }
    uvec4 bits = fetch(texel);
    vec4 numbers = vec4(0);
    if (!WIDE && is_float()) {
        numbers = uintBitsToFloat(widen(bits, type()));
    } else {
        for (uint c = 0u; c < 4u; c++)
            if (!WIDE || c < channels())
                numbers[c] = number_of(WIDE ? wide_bits(packed_words(texel, c)) : uvec2(0u, bits[c]), type());
    }
    return mix(vec4(0), numbers, lessThan(uvec4(0, 1, 2, 3), uvec4(channels())));
}

vec4 colormap(float unit) { return is_nan(unit) ? NAN_COLOUR : map_colour(clamp(unit, 0.0, 1.0), 0.0, 0.0); }

// The values at the ends of a range.
vec2 range_ends(Range of)
{
    if (of.logarithmic)
        return exp2(float(of.exponent) + vec2(of.low, of.low + of.span));
    uvec2 bits = is_float() ? f64_bits(of.origin) : of.origin ^ key_of(0.0);
    float origin = !WIDE && is_float() ? 0.0 : number_of(WIDE ? bits : bits.yx, WIDE ? type() : kind() | 32u << 8);
    return origin + ldexp(vec2(of.low, of.low + of.span), ivec2(clamp(of.exponent, -126, 128)));
}

vec4 shade_texel(ivec2 texel, Range of)
{
    size = ivec2(tile_size());
    range = range_ends(of);
    shaded_corner = has(TP_PAINT_TILED) ? texel / size * size : ivec2(0);
    ivec2 at = texel - shaded_corner;
    return shade(ivec2(at.x, has(TP_PAINT_FLIPPED) ? size.y - 1 - at.y : at.y));
}

// Whether the user's text has loops. An invocation then paints one pixel.
layout(constant_id = 6) const bool LOOPS = false;

// Once one pixel has run out, the others do not try.
int steps_left = LOOPS && header.overran == 0u ? int(layers.loop_steps) : -1;

// The compiler makes each turn of a user's loop start with this, and leave if it returns false.
bool spend(const uint steps)
{
    steps_left = max(steps_left - int(steps), -1);
    return steps_left >= 0;
}

// lavapipe has a limit of its own: once an invocation's loops have made 65,535 turns, it ends each after the first.
bool has_overrun()
{
    if (!LOOPS)
        return false;
    uint turns = 0u;
    do {
        turns++;
    } while (turns < min(layers.loop_steps, 2u) && spend(0u));
    if (turns < 2u && header.overran == 0u)
        atomicMax(header.overran, 1u);
    return turns < 2u;
}
