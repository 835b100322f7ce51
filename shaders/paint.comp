// Colours the picture and scales it into the target: nearest when magnified, averaged by area when reduced.
#version 450
#ifdef VIEW_SHADER
#define SCRATCH_ACCESS
#else
#define SCRATCH_ACCESS readonly
#endif
#include "values.glsl"

#include "layers.glsl"
#include "range.glsl"

layout(local_size_x = TP_GROUP_WIDTH, local_size_y = TP_GROUP_HEIGHT, local_size_z = 1) in;
layout(binding = 2) uniform writeonly image2D target;
layout(binding = 3, std430) readonly buffer Marks { uint marks[]; };

// Pictures with layers have pipelines of their own, as packed ones do.
layout(constant_id = 4) const bool LAYERED = false;

const vec4 NAN_COLOUR = vec4(1, 0, 1, 1);
const vec3 BACKGROUND = vec3(TP_BACKGROUND_RED, TP_BACKGROUND_GREEN, TP_BACKGROUND_BLUE) / 255.0;
const vec3 BOX_COLOUR = vec3(0, 1, 0);
const vec3 LINE_COLOUR = vec3(1, 1, 0);
const vec3 POINT_COLOUR = vec3(1, 0, 0);

uint label_of(uvec2 key)
{
    uvec2 number = key ^ key_of(0.0);
    if (is_float())
        number = f64_round(WIDE ? f64_bits(key) : f64_from_f32(float_bits(key.xxxx).x));
    else if (!WIDE)
        return number.x;
    return fold_label(number, type());
}

// Entry floor(count * above / span), as matplotlib indexes. Division on a GPU is not exact, so check it by multiplying.
vec4 map_colour(float t, float above, float span)
{
    float count = float(has_extra(TP_PAINT_TABLE) ? layers.colors.rows : header.color_count), index = floor(t * count);
    if (span > 0.0)
        index += float((index + 1.0) * span <= above * count) - float(index * span > above * count);
    index = clamp(index, 0.0, count - 1.0);
    uint entry = uint(has(TP_PAINT_REVERSED) ? count - 1.0 - index : index);
    return has_extra(TP_PAINT_TABLE) ? table_colour(entry) : vec4(unpackUnorm4x8(header.colormap[entry]).bgr, 1);
}

// With straight alpha.
vec4 colour_of(Keys keys, Range range)
{
    if (has(TP_PAINT_LABELS))
        return vec4(label_colour(label_of(uvec2(keys.high.r, keys.low.r))), 1);
    vec3 above = above_low(keys, range), t = fraction_of(above, range.span);
    if (channels() == 1u)
        return map_colour(t.r, above.r, range.span);
    return vec4(t.rg, channels() > 2u ? t.b : 0.0, alpha_of(keys));
}

#ifdef VIEW_SHADER
const bool SHADED = true;
#include "view_shader.glsl"
#else
const bool SHADED = false;
#endif

#include "overlay.glsl"

vec4 blend(vec4 over, vec4 under)
{
    float alpha = over.a + under.a * (1.0 - over.a);
    return over.a > 0.0 ? vec4(mix(under.rgb, over.rgb, over.a / alpha), alpha) : under;
}

// A box has its label's colour, as a mask would. Label 0 is white, since black would be lost.
vec3 mark_colour(uint mark)
{
    uint boxes = layers.boxes.planes * layers.boxes.rows;
    if (mark > boxes)
        return mark > boxes + layers.lines.planes * layers.lines.rows ? POINT_COLOUR : LINE_COLOUR;
    if (layers.labels.rows == 0u)
        return BOX_COLOUR;
    uint label = marks[p.area_width * p.area_height + mark - 1u];
    return label == 0u ? vec3(1) : label_colour(label);
}

bool on_seam(ivec2 corner, vec2 centre)
{
    vec2 width = vec2(p.seam_width[0], p.seam_width[1]);
    uvec2 here = uvec2(corner + ivec2(floor(centre))), before = uvec2(max(corner + ivec2(floor(centre - width)), 0));
    return has(TP_PAINT_TILED) && width != vec2(0) && here / (tile_size() + gaps()) != before / (tile_size() + gaps());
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
    if (is_masked(uvec2(texel)))
        return Sum(vec4(0), 1.0, false);
    Range of = has(TP_PAINT_PER_TILE) ? range_at(tile) : whole;
#ifdef VIEW_SHADER
    vec4 colour = shade_texel(texel, of);
    bool nan = any(greaterThan(floatBitsToUint(colour) & ~SIGN, uvec4(F32_INFINITY)));
    return Sum(nan ? NAN_COLOUR : clamp(colour, 0.0, 1.0), 1.0, nan);
#else
    Keys keys = keys_at(texel);
    return Sum(colour_of(keys, of), 1.0, any(are_nan(keys)));
#endif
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
    vec2 step = vec2(p.tap_step[0], p.tap_step[1]);
    float y = first.y;
    Sum sum = NOTHING;
    if (y == last_y && y + step.y < to.y) {
        y += step.y;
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
            add(last_row, one, min(x + step.x, to.x) - max(x, from.x));
            column += step.x;
        } while (inside && column < most.x);
        add(sum, last_row, min(y + step.y, to.y) - max(y, from.y));
        y += step.y;
    } while (inside && y < to.y);

    float area = (to.x - from.x) * (to.y - from.y);
    vec4 colour = sum.colour.a > 0.0 ? vec4(sum.colour.rgb / sum.colour.a, sum.colour.a / area) : vec4(0);
    return Sum(inside ? colour : vec4(0), inside ? sum.in_tiles / area : 0.0, sum.any_nan);
}

void paint()
{
    Range whole = range_at(0u);
    uint x = gl_GlobalInvocationID.x, y = gl_GlobalInvocationID.y * p.rows, bottom = min(y + p.rows, p.area_height);
    if (x >= p.area_width || y >= bottom)
        return;

    // Points are counted from the corner's whole part, so that the floats stay small. A picture that is thinner than
    // a pixel still gets one.
    ivec2 corner = ivec2(p.corner_x, p.corner_y), area = ivec2(p.area_x, p.area_y);
    vec2 fraction = vec2(p.fraction_x, p.fraction_y);
    vec2 pitch = texels_per_pixel();
    bvec2 reduced = greaterThan(pitch, vec2(1)); // a stretched picture may be magnified along one axis
    uvec2 cells = has_extra(TP_PAINT_SLICED) ? uvec2(layers.slice.columns, layers.slice.rows) : grid();
    vec2 start = vec2(-corner), end = vec2(ivec2(cells * (tile_size() + gaps()) - gaps()) - corner);
    do {
        vec2 centre = fraction + (vec2(x, y) + 0.5) * pitch;
        bool inside = all(greaterThanEqual(centre, start)) && all(lessThan(centre, max(end, start + pitch)));
        // Loaded early, so that it arrives while the texel does.
        uint mark = LAYERED && has(TP_PAINT_STROKES) ? marks[y * p.area_width + x] : 0u;
        Sum seen;
        if (has(TP_PAINT_REDUCED))
            seen = average(corner, mix(floor(centre), clamp(centre - 0.5 * pitch, start, end - 1.0), reduced),
                           mix(floor(centre) + 1.0, min(centre + 0.5 * pitch, end), reduced),
                           mix(vec2(1), min(ceil(pitch) + 1.0, end - start), reduced), inside, whole);
        else
            seen = texel_at(corner + ivec2(floor(centre)), inside, whole);
#ifdef VIEW_SHADER
        seen.any_nan = has_overrun() || seen.any_nan;
#endif
        vec4 colour = seen.colour;
        if (LAYERED && has(TP_PAINT_OVERLAY) && inside)
            colour = blend(overlay_at(corner + ivec2(floor(centre)), fract(centre)), colour);
        colour = seen.any_nan ? NAN_COLOUR : colour; // one NaN texel marks the whole pixel
        if (LAYERED && mark != 0u)
            colour = vec4(mark_colour(mark), 1);

        if (has(TP_PAINT_BACKDROP)) {
            vec3 checker = vec3(((x ^ y) & 8u) == 0u ? 0.4 : 0.6);
            bool translucent = SHADED || channels() == 4u || has_extra(TP_PAINT_MASKED | TP_PAINT_TABLE);
            vec3 behind = translucent && seen.in_tiles > 0.5 ? checker : BACKGROUND;
            colour = vec4(inside && on_seam(corner, centre) ? BACKGROUND : mix(behind, colour.rgb, colour.a), 1);
        }
        imageStore(target, area + ivec2(x, y), has(TP_PAINT_SWAP_RED_BLUE) ? colour.bgra : colour);
    } while (++y < bottom);
}

// The compiler of view shaders counts the rest of main, where their globals are initialised, as theirs.
void main() { paint(); }
