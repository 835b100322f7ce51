// Counts where the finite values lie in their range. A larger picture is sampled: one texel in each cell of a grid.
#version 450
#define SCRATCH_ACCESS
#include "values.glsl"

layout(local_size_x = TP_GROUP_WIDTH, local_size_y = TP_GROUP_HEIGHT) in;

void main()
{
    uvec2 cell = gl_GlobalInvocationID.xy, size = picture_size(), cells = min(size, TP_HISTOGRAM_SIDE);
    if (any(greaterThanEqual(cell, cells)))
        return;
    // Jitter the sample within its cell, so that a regular pattern does not alias.
    uvec2 first = cell * size / cells, end = (cell + 1u) * size / cells;
    uvec2 texel = first + ((cell.x * 0x9e3779b9u ^ cell.y * 0x85ebca6bu) * uvec2(0xc2b2ae35u, 0x27d4eb2fu) >> 16) % (end - first);
    uint tile = tile_at(texel);
    if (tile >= p.tiles)
        return;
    Keys keys = keys_at(ivec2(texel));
    Range range = range_at(has(TP_PAINT_PER_TILE) ? tile : 0u);
    uvec3 bins = min(uvec3(fraction_of(above_low(keys, range), range.span) * float(TP_HISTOGRAM_BINS)), TP_HISTOGRAM_BINS - 1u);
    for (uint c = 0u; c < min(channels(), 3u); c++)
        if (are_finite(keys)[c])
            atomicAdd(header.histogram[c][bins[c]], 1u);
}
