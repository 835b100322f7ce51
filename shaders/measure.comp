// Finds the least and the greatest finite value, of the picture or of each tile. Alpha takes no part.
// Atomics have 32 bits, so 64-bit keys take two runs: the high words, then the low words of the keys that tie on those.
#version 450
#define SCRATCH_ACCESS
#include "values.glsl"

layout(local_size_x = TP_GROUP_WIDTH, local_size_y = TP_GROUP_HEIGHT) in;

void main()
{
    // An invocation scans down a column, within one tile, so that neighbours read neighbouring texels.
    uint strips_per_tile = (p.tile_height - 1u) / TP_MEASURE_ROWS + 1u;
    uint tile_row = gl_GlobalInvocationID.y / strips_per_tile, x = gl_GlobalInvocationID.x;
    uint top = tile_row * p.tile_height + gl_GlobalInvocationID.y % strips_per_tile * TP_MEASURE_ROWS;
    uint bottom = min(top + TP_MEASURE_ROWS, (tile_row + 1u) * p.tile_height);
    uint tile = tile_at(uvec2(x, top));
    if (any(greaterThanEqual(uvec2(x, top), picture_size())) || tile >= p.tiles)
        return;

    uint index = has(TP_PAINT_PER_TILE) ? tile : 0u, word = uint(WIDE && has(TP_PAINT_LOW_WORDS));
    uvec3 not_min = uvec3(0u), max_words = uvec3(0u);
    uvec4 nans = uvec4(0u), not_finite = uvec4(0u);
    for (uint y = top; y < bottom; y++) {
        Keys keys = keys_at(ivec2(x, y));
        bvec4 finite = are_finite(keys);
        bvec3 may_be_min = word == 0u ? finite.rgb : equal(~keys.high.rgb, uvec3(ranges[index].not_min_key[0]));
        bvec3 may_be_max = word == 0u ? finite.rgb : equal(keys.high.rgb, uvec3(ranges[index].max_key[0]));
        uvec3 words = word == 0u ? keys.high.rgb : keys.low.rgb;
        not_min = max(not_min, mix(uvec3(0u), ~words, may_be_min));
        max_words = max(max_words, mix(uvec3(0u), words, may_be_max));
        nans += uvec4(are_nan(keys));
        not_finite += uvec4(not(finite));
    }
    not_min.r = max(not_min.r, max(not_min.g, not_min.b));
    max_words.r = max(max_words.r, max(max_words.g, max_words.b));

    uvec2 counts = uvec2(0u);
    for (uint c = 0u; c < 4u; c++)
        counts += c < channels() ? uvec2(nans[c], not_finite[c] - nans[c]) : uvec2(0u);
    if (has(TP_PAINT_COUNT) && word == 0u && counts.x + counts.y > 0u) {
        atomicAdd(header.nan_count, counts.x);
        atomicAdd(header.infinity_count, counts.y);
    }

    // Most invocations have nothing to add. A stale read costs only an atomic that changes nothing.
    if (not_min.r > ranges[index].not_min_key[word])
        atomicMax(ranges[index].not_min_key[word], not_min.r);
    if (max_words.r > ranges[index].max_key[word])
        atomicMax(ranges[index].max_key[word], max_words.r);
}
