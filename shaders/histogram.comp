// Counts where the finite values lie in their range, and what else tells whether a default hides them. A larger picture
// is sampled: one texel in each cell of a grid. So are the boxes, if there are more than such a grid has cells.
#version 450
#define SCRATCH_ACCESS
#include "values.glsl"

#include "layers.glsl"
#include "range.glsl"

layout(local_size_x = TP_GROUP_WIDTH, local_size_y = TP_GROUP_HEIGHT) in;

uvec2 scramble(uvec2 cell) { return (cell.x * 0x9e3779b9u ^ cell.y * 0x85ebca6bu) * uvec2(0xc2b2ae35u, 0x27d4eb2fu) >> 16; }

// Returns false if the texel is masked, or in no tile.
bool is_shown(uvec2 texel) { return tile_at(texel) < p.tiles && !is_masked(texel); }

bool is_inverted(vec4 corners) { return any(lessThan(corners.zw, corners.xy)); }

// Notes what tells a wrong format. A box of zeros or with a NaN is padding, and a detector's may stick out a little.
void judge_box(uint index)
{
    vec4 box;
    for (uint i = 0u; i < 4u; i++)
        box[i] = layer_number(layers.boxes, 4u * index + i);
    if (box == vec4(0) || any(greaterThan(floatBitsToUint(box) & ~SIGN, uvec4(F32_INFINITY))))
        return;
    vec2 tile = vec2(tile_size());
    vec4 corners = corners_of(box, layers.box_format);
    bool in_tile = all(greaterThanEqual(max(corners.xy, corners.zw), vec2(0))) && all(lessThan(min(corners.xy, corners.zw), tile));
    uint found = TP_BOX_EXISTS | (is_inverted(corners) ? TP_BOX_INVERTED : 0u) | (in_tile ? TP_BOX_IN_TILE : 0u) |
                 (any(greaterThan(abs(box), vec4(1.5))) ? TP_BOX_LARGE : 0u);
    for (uint format = 0u; format < TP_BOX_FORMATS; format++) {
        corners = corners_of(box, format);
        found |= uint(is_inverted(corners) || any(greaterThan(abs(corners / tile.xyxy - 0.5), vec4(0.55)))) << format;
    }
    if ((found & ~header.boxes) != 0u)
        atomicOr(header.boxes, found);
}

void main()
{
    uvec2 cell = gl_GlobalInvocationID.xy, size = picture_size(), cells = min(size, TP_HISTOGRAM_SIDE);
    uint boxes = layers.boxes.planes * layers.boxes.rows;
    uint box = (cell.y * TP_HISTOGRAM_SIDE + cell.x) * ((boxes - 1u) / (TP_HISTOGRAM_SIDE * TP_HISTOGRAM_SIDE) + 1u);
    if (EXTRAS && box < boxes)
        judge_box(box);
    if (any(greaterThanEqual(cell, cells)))
        return;
    // Jitter the sample within its cell, so that a regular pattern does not alias.
    uvec2 first = cell * size / cells, end = (cell + 1u) * size / cells;
    uvec2 texel = first + scramble(cell) % (end - first), other = scramble(cell + 1u) % size;
    if (!is_shown(texel))
        return;
    Keys keys = keys_at(ivec2(texel));
    bvec4 in_range = are_in_range(keys);
    Range range = range_at(has(TP_PAINT_PER_TILE) ? tile_at(texel) : 0u);
    vec3 colour = fraction_of(above_low(keys, range), range.span);
    uvec3 bins = min(uvec3(colour * float(TP_PAINT_BINS)), TP_PAINT_BINS - 1u);
    for (uint c = 0u; c < min(channels(), 3u); c++)
        if (in_range[c])
            atomicAdd(header.histogram[c][bins[c]], 1u);

    if (!all(in_range) || !is_shown(other))
        return;
    Keys others = keys_at(ivec2(other));
    if (!all(are_in_range(others)))
        return;
    atomicAdd(header.samples, 1u);
    bool is_varied = keys.high.rgb != others.high.rgb || keys.low.rgb != others.low.rgb;
    if (is_varied)
        atomicAdd(header.varied_samples, 1u);
    if (is_varied && channels() == 1u && abs(fraction_of(above_low(others, range), range.span).r - colour.r) < 1.0 / 4096.0)
        atomicAdd(header.alike_samples, 1u);
    if (channels() == 4u && alpha_of(keys) > 0.125)
        atomicAdd(header.visible_samples, 1u);
    else if (channels() == 4u && any(greaterThan(colour, vec3(is_float() ? 0.125 : 0.0))))
        atomicAdd(header.hidden_samples, 1u);
}
