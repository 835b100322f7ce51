// Colours the picture and scales it into the target: nearest when magnified, averaged by area when reduced.
#version 450
#define SCRATCH_ACCESS readonly
#include "values.glsl"

layout(local_size_x = TP_GROUP_WIDTH, local_size_y = TP_GROUP_HEIGHT) in;
layout(binding = 2) uniform writeonly image2D target;

const vec4 NAN_COLOUR = vec4(1, 0, 1, 1);
const vec3 GROUND = vec3(TP_GROUND_RED, TP_GROUND_GREEN, TP_GROUND_BLUE) / 255.0;
const float MOST_TAPS = 60000.0; // in one pixel; a greater reduction skips texels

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

// The tile that a point of the picture is in, counting the gaps; and none, at or above p.tiles, in a gap.
uint locate(ivec2 point, out ivec2 texel)
{
    texel = point;
    if (!has(TP_PAINT_TILED))
        return 0u;
    uvec2 cell = uvec2(point) / (tile_size() + p.gap);
    texel -= ivec2(cell * p.gap);
    return all(lessThan(uvec2(texel), (cell + 1u) * tile_size())) ? cell.y * p.columns + cell.x : p.tiles;
}

// With straight alpha.
vec4 colour_of(uvec4 keys, tp_paint_range range)
{
    if (has(TP_PAINT_LABELS))
        return vec4(label_colour(keys.r), 1);
    vec3 above = above_low(keys, range), t = fraction_of(above, range.span);
    if (channels() == 1u)
        return vec4(map_colour(t.r, above.r, range.span), 1);
    return vec4(t, channels() == 4u ? alpha_of(keys) : 1.0);
}

bool on_seam(ivec2 corner, vec2 centre)
{
    ivec2 here = corner + ivec2(floor(centre)), before = max(corner + ivec2(floor(centre - p.rule)), 0);
    return has(TP_PAINT_TILED) && p.rule > 0.0 && uvec2(here) / tile_size() != uvec2(before) / tile_size();
}

void paint(uvec2 pixel, tp_paint_range whole)
{
    // The pixel's footprint, counted from the corner's whole part so that the floats stay small. A picture that is
    // thinner than a pixel still gets one.
    ivec2 corner = ivec2(p.corner_x, p.corner_y);
    vec2 start = vec2(-corner), size = vec2(ivec2(picture_size() + (grid() - 1u) * p.gap) - corner);
    vec2 centre = vec2(p.fraction_x, p.fraction_y) + (vec2(pixel) + 0.5) * p.texels_per_pixel;
    bool inside = all(greaterThanEqual(centre, start)) && all(lessThan(centre, max(size, start + p.texels_per_pixel)));
    bool reduced = has(TP_PAINT_REDUCED);
    vec2 from = reduced ? clamp(centre - 0.5 * p.texels_per_pixel, start, size - 1.0) : floor(centre);
    vec2 to = reduced ? min(centre + 0.5 * p.texels_per_pixel, size) : from + 1.0;
    vec2 taps = ceil(to) - floor(from);
    float step = reduced ? ceil(sqrt(taps.x * taps.y / MOST_TAPS)) : 1.0;
    taps = reduced ? ceil(taps / step) * float(inside) : vec2(1);

    vec4 colour = vec4(0), sum = vec4(0);
    float area = 0.0, in_tiles = 0.0;
    bool any_nan = false;
    vec2 at = floor(from);
    for (int tap = 0; tap < int(taps.x * taps.y); tap++) {
        vec2 covered = min(at + step, to) - max(at, from);
        float weight = reduced ? covered.x * covered.y : 1.0;
        ivec2 texel;
        uint tile = locate(corner + ivec2(at), texel);
        if (inside && tile < p.tiles) {
            uvec4 keys = keys_at(texel);
            colour = colour_of(keys, has(TP_PAINT_PER_TILE) ? range_at(tile) : whole);
            any_nan = any_nan || any(are_nan(keys));
            sum += vec4(colour.rgb, 1) * (colour.a * weight);
            in_tiles += weight;
        }
        area += weight;
        at = at.x + step < to.x ? vec2(at.x + step, at.y) : vec2(floor(from.x), at.y + step);
    }
    if (reduced)
        colour = sum.a > 0.0 ? vec4(sum.rgb / sum.a, sum.a / area) : vec4(0);
    if (any_nan) // one is enough, however many texels the pixel has
        colour = NAN_COLOUR;

    if (has(TP_PAINT_BACKDROP)) {
        vec3 checker = vec3(((pixel.x ^ pixel.y) & 8u) == 0u ? 0.4 : 0.6);
        vec3 behind = channels() == 4u && in_tiles > 0.5 * area ? checker : GROUND;
        colour = vec4(inside && on_seam(corner, centre) ? GROUND : mix(behind, colour.rgb, colour.a), 1);
    }
    imageStore(target, ivec2(p.area_x, p.area_y) + ivec2(pixel), has(TP_PAINT_SWAP_RED_BLUE) ? colour.bgra : colour);
}

void main()
{
    tp_paint_range whole = range_at(0u);
    uint x = gl_GlobalInvocationID.x, top = gl_GlobalInvocationID.y * p.rows;
    uint bottom = x < p.area_width ? min(top + p.rows, p.area_height) : 0u;
    for (uint y = top; y < bottom; y++)
        paint(uvec2(x, y), whole);
}
