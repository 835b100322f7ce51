// Colours the picture and scales it into the target: nearest when magnified, averaged by area when reduced.
#version 450
#define SCRATCH_ACCESS readonly
#include "values.glsl"

layout(local_size_x = TP_GROUP_WIDTH, local_size_y = TP_GROUP_HEIGHT) in;
layout(binding = 2) uniform writeonly image2D target;

const vec4 NAN_COLOUR = vec4(1, 0, 1, 1);
const vec3 GROUND = vec3(24, 25, 28) / 255.0;
const int MOST_TAPS = 128; // along a side of a pixel; a greater reduction skips texels

// A hue a golden angle from the last label's, in one of three shades. Label 0, the usual background, is black.
vec3 label_colour(uint key)
{
    uint label = key ^ key_of(0u);
    if (is_float())
        label = uint(int(roundEven(clamp(measured(uvec4(key), 0u, 0).x, -2147483648.0, 2147483520.0))));
    float hue = float(label * 0x9e3779b9u >> 16) / 65536.0;
    vec3 pure = clamp(abs(mod(hue * 6.0 + vec3(0, 4, 2), 6.0) - 3.0) - 1.0, 0.0, 1.0);
    vec2 shade = label % 3u == 0u ? vec2(0.45, 1) : label % 3u == 1u ? vec2(0.15, 0.95) : vec2(0.1, 0.65);
    return label == 0u ? vec3(0) : mix(shade.xxx, shade.yyy, pure);
}

// floor(256 * above / span), as matplotlib indexes. Division on a GPU is not exact, so check it by multiplying.
vec3 map_colour(float t, float above, float span)
{
    float index = floor(t * 256.0);
    if (span > 0.0)
        index += float((index + 1.0) * span <= above * 256.0) - float(index * span > above * 256.0);
    return unpackUnorm4x8(header.colormap[uint(clamp(index, 0.0, 255.0))]).bgr;
}

float alpha_of(uvec4 keys)
{
    bool unit = is_float() || kind() == TP_KIND_BOOL;
    float opaque = unit ? 1.0 : kind() == TP_KIND_UNSIGNED && type_bits() == 16u ? 65535.0 : 255.0;
    return clamp(measured(keys, key_of(0u), 0).a / opaque, 0.0, 1.0);
}

// With straight alpha.
vec4 colour_at(ivec2 texel)
{
    uint tile = tile_at(uvec2(texel));
    if (tile >= p.tiles)
        return vec4(0);
    uvec4 keys = keys_at(texel);
    keys = p.channels == 1u ? keys.rrrr : p.channels == 3u ? keys.rgbr : keys;
    if (any(are_nan(keys)))
        return NAN_COLOUR;
    if (has(TP_PAINT_LABELS))
        return vec4(label_colour(keys.r), 1);

    uint index = has(TP_PAINT_PER_TILE) ? tile : 0u;
    vec3 above = measured(keys, ranges[index].origin, ranges[index].exponent).rgb;
    if (has(TP_PAINT_DENORMALISE))
        above = above * vec3(p.deviation[0], p.deviation[1], p.deviation[2]) + vec3(p.mean[0], p.mean[1], p.mean[2]);
    above -= ranges[index].low;
    float span = ranges[index].span;
    // In a range with no width, only what lies above it is at the high end.
    vec3 t = span > 0.0 ? clamp(above / span, 0.0, 1.0) : vec3(greaterThan(above, vec3(span)));
    if (p.channels == 1u)
        return vec4(map_colour(t.r, above.r, span), 1);
    return vec4(t, p.channels == 4u ? alpha_of(keys) : 1.0);
}

void main()
{
    uvec2 pixel = gl_GlobalInvocationID.xy;
    if (pixel.x >= p.area_width || pixel.y >= p.area_height)
        return;

    // The pixel's footprint, counted from the corner's whole part so that the floats stay small.
    ivec2 corner = ivec2(p.corner_x, p.corner_y);
    vec2 size = vec2(ivec2(picture_size()) - corner);
    vec2 centre = vec2(p.fraction_x, p.fraction_y) + (vec2(pixel) + 0.5) * p.texels_per_pixel;
    bool inside = all(greaterThanEqual(centre, vec2(-corner))) && all(lessThan(centre, size));
    bool reduced = p.texels_per_pixel > 1.0;
    vec2 from = reduced ? max(centre - 0.5 * p.texels_per_pixel, vec2(-corner)) : floor(centre);
    vec2 to = reduced ? min(centre + 0.5 * p.texels_per_pixel, size) : from + 1.0;
    ivec2 first = ivec2(floor(from)), end = inside ? ivec2(ceil(to)) : first;
    int step = int(p.texels_per_pixel) / MOST_TAPS + 1;

    vec4 colour = vec4(0), sum = vec4(0);
    float area = 0.0;
    for (int y = first.y; y < end.y; y += step)
        for (int x = first.x; x < end.x; x += step) {
            vec2 covered = min(vec2(x, y) + float(step), to) - max(vec2(x, y), from);
            colour = colour_at(corner + ivec2(x, y));
            sum += vec4(colour.rgb, 1) * (colour.a * covered.x * covered.y);
            area += covered.x * covered.y;
        }
    if (reduced)
        colour = sum.a > 0.0 ? vec4(sum.rgb / sum.a, sum.a / area) : vec4(0);

    if (has(TP_PAINT_BACKDROP)) {
        bool in_tile = inside && tile_at(uvec2(corner + ivec2(floor(centre)))) < p.tiles;
        vec3 checker = vec3(((pixel.x ^ pixel.y) & 8u) == 0u ? 0.4 : 0.6);
        colour = vec4(mix(in_tile ? checker : GROUND, colour.rgb, colour.a), 1);
    }
    imageStore(target, ivec2(p.area_x, p.area_y) + ivec2(pixel), has(TP_PAINT_SWAP_RED_BLUE) ? colour.bgra : colour);
}
