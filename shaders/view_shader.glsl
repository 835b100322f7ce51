// What a user's view shader is given. Its text follows paint.comp's, and defines shade.

vec4 shade(ivec2 at);

ivec2 size;
vec2 range;
ivec2 tp_tile_corner; // of the tile that is being shaded, in texels

vec4 value(ivec2 at)
{
    at = clamp(at, ivec2(0), ivec2(tile_size()) - 1);
    ivec2 texel = tp_tile_corner + ivec2(at.x, has(TP_PAINT_FLIPPED) ? int(p.tile_height) - 1 - at.y : at.y);
    uvec4 low = fetch(texel), high = low.gggg;
    if (WIDE && has(TP_PAINT_PLANE_BESIDE | TP_PAINT_PLANE_BELOW))
        high = fetch(texel + high_plane());
    if (WIDE && kind() == TP_KIND_COMPLEX && channels() == 1u)
        return vec4(uintBitsToFloat(low.rg), 0, 0);
    vec4 numbers;
    if (!WIDE && is_float()) {
        numbers = uintBitsToFloat(widen(low, type()));
    } else {
        for (int c = 0; c < 4; c++) {
            uvec2 bits = uvec2(high[c], low[c]);
            numbers[c] = number_of(WIDE && kind() == TP_KIND_COMPLEX ? magnitude(bits) : bits, type());
        }
    }
    return mix(vec4(0), numbers, lessThan(uvec4(0, 1, 2, 3), uvec4(channels())));
}

vec4 colormap(float unit) { return is_nan(unit) ? NAN_COLOUR : map_colour(clamp(unit, 0.0, 1.0), 0.0, 0.0); }

// The values at the ends of a range.
vec2 tp_range_ends(Range of)
{
    if (of.logarithmic)
        return exp2(float(of.exponent) + vec2(of.low, of.low + of.span));
    uvec2 bits = is_float() ? f64_bits(of.origin) : of.origin ^ key_of(0.0);
    float origin = !WIDE && is_float() ? 0.0 : number_of(WIDE ? bits : bits.yx, WIDE ? type() : kind() | 32u << 8);
    return origin + ldexp(vec2(of.low, of.low + of.span), ivec2(clamp(of.exponent, -126, 128)));
}

vec4 tp_shade(ivec2 texel, Range of)
{
    size = ivec2(tile_size());
    range = tp_range_ends(of);
    tp_tile_corner = has(TP_PAINT_TILED) ? texel / size * size : ivec2(0);
    ivec2 at = texel - tp_tile_corner;
    return shade(ivec2(at.x, has(TP_PAINT_FLIPPED) ? size.y - 1 - at.y : at.y));
}
