// Does the work of measure.comp for a plain picture whose values are packed, have one channel and share a range. Their
// order does not matter then, so it reads all 16 bytes of a texel at once.
#version 450
#define SCRATCH_ACCESS
#include "values.glsl"

layout(local_size_x = TP_GROUP_WIDTH, local_size_y = TP_GROUP_HEIGHT) in;

uint sum(uvec4 four) { return four.x + four.y + four.z + four.w; }
uint greatest(uvec4 four) { return max(max(four.x, four.y), max(four.z, four.w)); }

void main()
{
    const uint GROUP = TP_GROUP_WIDTH * TP_GROUP_HEIGHT;
    uint group = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
    uint count = p.tiles * p.tile_width * p.tile_height, in_word = 32u / type_bits(), last = (count - 1u) / (4u * in_word);
    uvec4 not_min = uvec4(0u), max_keys = uvec4(0u), nans = uvec4(0u), not_finite = uvec4(0u), beyond = uvec4(0u);
    for (uint i = 0u; i < TP_MEASURE_ROWS; i++) {
        uint unit = (group * TP_MEASURE_ROWS + i) * GROUP + gl_LocalInvocationIndex;
        uvec2 place = layer_place(layers.packed_values.offset + 16u * min(unit, last));
        uvec4 words = texelFetch(values, ivec2(place.x >> 4, place.y), 0);
        for (uint part = 0u; part < in_word; part++) {
            Keys keys = narrow_keys(words >> part * type_bits() & ~0u >> 32u - type_bits());
            uvec4 exists = uvec4(lessThan((4u * unit + uvec4(0, 1, 2, 3)) * in_word + part, uvec4(count)));
            uvec4 in_range = exists & uvec4(are_in_range(keys)), nan = exists & uvec4(are_nan(keys));
            not_min = max(not_min, ~keys.high & -in_range);
            max_keys = max(max_keys, keys.high & -in_range);
            nans += nan;
            not_finite += exists & uvec4(not(are_finite(keys)));
            beyond |= exists - in_range - nan << (keys.high >> 31);
        }
    }
    if (has(TP_PAINT_COUNT) && sum(not_finite) > 0u) {
        atomicAdd(header.nan_count, sum(nans));
        atomicAdd(header.infinity_count, sum(not_finite - nans));
    }
    if (beyond != uvec4(0u))
        atomicOr(ranges[0].beyond, beyond.x | beyond.y | beyond.z | beyond.w);
    if (greatest(not_min) > ranges[0].not_min_key[0])
        atomicMax(ranges[0].not_min_key[0], greatest(not_min));
    if (greatest(max_keys) > ranges[0].max_key[0])
        atomicMax(ranges[0].max_key[0], greatest(max_keys));
}
