// Counts where the finite values lie in their range, and what else tells whether a default hides them. A larger picture
// is sampled: one texel in each cell of a grid.
#version 450
#define SCRATCH_ACCESS
#include "values.glsl"

#include "layers.glsl"
#include "range.glsl"

layout(local_size_x = TP_GROUP_WIDTH, local_size_y = TP_GROUP_HEIGHT) in;

uvec2 scramble(uvec2 cell) { return (cell.x * 0x9e3779b9u ^ cell.y * 0x85ebca6bu) * uvec2(0xc2b2ae35u, 0x27d4eb2fu) >> 16; }

// Returns false if the texel is masked, or in no tile.
bool is_shown(uvec2 texel) { return tile_at(texel) < p.tiles && !is_masked(texel, tile_at(texel)); }

void main()
{
    uvec2 cell = gl_GlobalInvocationID.xy, size = picture_size(), cells = min(size, TP_HISTOGRAM_SIDE);
    if (any(greaterThanEqual(cell, cells)))
        return;
    // Jitter the sample within its cell, so that a regular pattern does not alias.
    uvec2 first = cell * size / cells, end = (cell + 1u) * size / cells;
    uvec2 texel = first + scramble(cell) % (end - first), other = scramble(cell + 1u) % size;
    if (!is_shown(texel))
        return;
    Keys keys = keys_at(ivec2(texel));
    bvec4 finite = are_finite(keys);
    Range range = range_at(has(TP_PAINT_PER_TILE) ? tile_at(texel) : 0u);
    uvec3 bins = min(uvec3(fraction_of(above_low(keys, range), range.span) * float(TP_PAINT_BINS)), TP_PAINT_BINS - 1u);
    for (uint c = 0u; c < min(channels(), 3u); c++)
        if (finite[c])
            atomicAdd(header.histogram[c][bins[c]], 1u);

    Keys others = keys_at(ivec2(other));
    if (!all(finite) || !is_shown(other) || !all(are_finite(others)))
        return;
    atomicAdd(header.samples, 1u);
    if (keys.high.rgb != others.high.rgb || keys.low.rgb != others.low.rgb)
        atomicAdd(header.varied_samples, 1u);
    if (channels() == 4u && alpha_of(keys) < 0.0)
        atomicAdd(header.negative_alphas, 1u);
    if (channels() == 4u && alpha_of(keys) > 0.125)
        atomicAdd(header.visible_alphas, 1u);
}
