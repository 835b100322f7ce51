// Colours the picture and scales it into the target: nearest when magnified, averaged by area when reduced.
#version 450
#define SCRATCH_ACCESS readonly
#include "values.glsl"

layout(local_size_x = TP_GROUP_WIDTH, local_size_y = TP_GROUP_HEIGHT) in;
layout(binding = 2) uniform writeonly image2D target;

const vec4 NAN_COLOUR = vec4(1, 0, 1, 1);
const vec3 BACKGROUND = vec3(TP_BACKGROUND_RED, TP_BACKGROUND_GREEN, TP_BACKGROUND_BLUE) / 255.0;
const float MAX_TAPS = 60000.0; // in one pixel; a greater reduction skips texels

// A label that fits in 32 bits is unchanged. In a larger one, the high word is hashed into the low.
uint label_of(uvec2 key)
{
    uvec2 number = key ^ key_of(0.0);
    if (is_float())
        number = f64_round(WIDE ? f64_bits(key) : f64_from_f32(float_bits(key.xxxx).x));
    else if (!WIDE)
        return number.x;
    return number.y + (number.x + (kind() == TP_KIND_UNSIGNED ? 0u : number.y >> 31)) * 0x85ebca6bu;
}

// A hue a golden angle from the last label's, in one of three shades. Label 0, the usual background, is black.
vec3 label_colour(uint label)
{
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

float alpha_of(Keys keys)
{
    bool unit = is_float() || kind() == TP_KIND_BOOL;
    float opaque = unit ? 1.0 : kind() == TP_KIND_UNSIGNED && type_bits() == 16u ? 65535.0 : 255.0;
    return clamp(measured(keys, key_of(0.0), 0).a / opaque, 0.0, 1.0);
}

// The tile at a point of the picture, whose coordinates include the gaps. In a gap, returns p.tiles or more.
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
vec4 colour_of(Keys keys, Range range)
{
    if (has(TP_PAINT_LABELS))
        return vec4(label_colour(label_of(uvec2(keys.high.r, keys.low.r))), 1);
    vec3 above = above_low(keys, range), t = fraction_of(above, range.span);
    if (channels() == 1u)
        return vec4(map_colour(t.r, above.r, range.span), 1);
    return vec4(t, channels() == 4u ? alpha_of(keys) : 1.0);
}

bool on_seam(ivec2 corner, vec2 centre)
{
    ivec2 here = corner + ivec2(floor(centre)), before = max(corner + ivec2(floor(centre - p.seam_width)), 0);
    return has(TP_PAINT_TILED) && p.seam_width > 0.0 && uvec2(here) / tile_size() != uvec2(before) / tile_size();
}

// What some texels add up to, each weighted by how much of it is covered.
struct Sum {
    vec4 colour; // premultiplied
    float in_tiles;
    bool any_nan;
};
const Sum NOTHING = Sum(vec4(0), 0.0, false);

// One texel, with straight alpha; or nothing, if the point is outside the picture or in a gap.
Sum texel_at(ivec2 point, bool inside, Range whole)
{
    ivec2 texel;
    uint tile = locate(point, texel);
    if (!inside || (has(TP_PAINT_TILED) && tile >= p.tiles))
        return NOTHING;
    Keys keys = keys_at(texel);
    return Sum(colour_of(keys, has(TP_PAINT_PER_TILE) ? range_at(tile) : whole), 1.0, any(are_nan(keys)));
}

void add(inout Sum sum, Sum part, float weight)
{
    sum = Sum(sum.colour + part.colour * weight, sum.in_tiles + part.in_tiles * weight, sum.any_nan || part.any_nan);
}

// The row that a pixel's footprint ends in is often the next pixel's first, and then it is not summed again.
Sum last_row = NOTHING;
float last_y = -1e30;

// The mean of a footprint, with straight alpha. No footprint touches more than `most` texels each way.
//
// The loops suit lavapipe. It runs a body once more after a test at its top has failed, so they test at the bottom.
// It then miscounts if neighbours in a row leave at different times, so they all take the same number of columns.
Sum average(ivec2 corner, vec2 from, vec2 to, vec2 most, bool inside, Range whole)
{
    vec2 first = floor(from);
    float step = ceil(sqrt(most.x * most.y / MAX_TAPS)), y = first.y;
    Sum sum = NOTHING;
    if (y == last_y && y + step < to.y) {
        y += step;
        add(sum, last_row, y - from.y);
    }
    do {
        last_row = NOTHING;
        last_y = inside ? y : -1e30;
        float column = 0.0;
        do {
            float x = first.x + column;
            Sum one = texel_at(corner + ivec2(x, y), inside && x < to.x, whole);
            one.colour.rgb *= one.colour.a;
            add(last_row, one, min(x + step, to.x) - max(x, from.x));
            column += step;
        } while (inside && column < most.x);
        add(sum, last_row, min(y + step, to.y) - max(y, from.y));
        y += step;
    } while (inside && y < to.y);

    float area = (to.x - from.x) * (to.y - from.y);
    vec4 colour = sum.colour.a > 0.0 ? vec4(sum.colour.rgb / sum.colour.a, sum.colour.a / area) : vec4(0);
    return Sum(inside ? colour : vec4(0), inside ? sum.in_tiles / area : 0.0, sum.any_nan);
}

void main()
{
    Range whole = range_at(0u);
    uint x = gl_GlobalInvocationID.x, y = gl_GlobalInvocationID.y * p.rows, bottom = min(y + p.rows, p.area_height);
    if (x >= p.area_width || y >= bottom)
        return;

    // Points are counted from the corner's whole part, so that the floats stay small. A picture that is thinner than
    // a pixel still gets one.
    ivec2 corner = ivec2(p.corner_x, p.corner_y), area = ivec2(p.area_x, p.area_y);
    vec2 fraction = vec2(p.fraction_x, p.fraction_y);
    float pitch = p.texels_per_pixel;
    vec2 start = vec2(-corner), end = vec2(ivec2(picture_size() + (grid() - 1u) * p.gap) - corner);
    do {
        vec2 centre = fraction + (vec2(x, y) + 0.5) * pitch;
        bool inside = all(greaterThanEqual(centre, start)) && all(lessThan(centre, max(end, start + pitch)));
        Sum seen;
        if (has(TP_PAINT_REDUCED))
            seen = average(corner, clamp(centre - 0.5 * pitch, start, end - 1.0), min(centre + 0.5 * pitch, end),
                           min(vec2(ceil(pitch) + 1.0), end - start), inside, whole);
        else
            seen = texel_at(corner + ivec2(floor(centre)), inside, whole);
        vec4 colour = seen.any_nan ? NAN_COLOUR : seen.colour; // one NaN texel marks the whole pixel

        if (has(TP_PAINT_BACKDROP)) {
            vec3 checker = vec3(((x ^ y) & 8u) == 0u ? 0.4 : 0.6);
            vec3 behind = channels() == 4u && seen.in_tiles > 0.5 ? checker : BACKGROUND;
            colour = vec4(inside && on_seam(corner, centre) ? BACKGROUND : mix(behind, colour.rgb, colour.a), 1);
        }
        imageStore(target, area + ivec2(x, y), has(TP_PAINT_SWAP_RED_BLUE) ? colour.bgra : colour);
    } while (++y < bottom);
}
