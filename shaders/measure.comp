// Finds the least and the greatest finite value, of the picture or of each tile. Alpha takes no part.
// For a log scale, the least is the least positive one.
// Atomics have 32 bits, so 64-bit keys take two runs: the high words, then the low words of the keys that tie on those.
#version 450
#define SCRATCH_ACCESS
#include "values.glsl"

#include "layers.glsl"
#include "range.glsl"
#include "strips.glsl"

layout(local_size_x = TP_GROUP_WIDTH, local_size_y = TP_GROUP_HEIGHT) in;

void main()
{
    Strip strip = this_strip();
    if (!strip.exists)
        return;

    uint index = has(TP_PAINT_PER_TILE) ? strip.tile : 0u, word = uint(WIDE && has(TP_PAINT_LOW_WORDS));
    uvec3 not_min = uvec3(0u), max_words = uvec3(0u);
    uvec4 nans = uvec4(0u), not_finite = uvec4(0u);
    for (uint y = strip.top; y < strip.bottom; y++) {
        if (is_masked(uvec2(strip.x, y), strip.tile))
            continue;
        Keys keys = keys_at(ivec2(strip.x, y));
        bvec4 finite = are_finite(keys);
        nans += uvec4(are_nan(keys));
        not_finite += uvec4(not(finite));
        keys = searched(keys);
        bvec3 may_be_min = word == 0u ? finite.rgb : equal(~keys.high.rgb, uvec3(ranges[index].not_min_key[0]));
        bvec3 may_be_max = word == 0u ? finite.rgb : equal(keys.high.rgb, uvec3(ranges[index].max_key[0]));
        if (has_extra(TP_PAINT_LOG))
            for (int c = 0; c < 3; c++)
                may_be_min[c] = may_be_min[c] && less(searched_zero(), uvec2(keys.high[c], keys.low[c]));
        uvec3 words = word == 0u ? keys.high.rgb : keys.low.rgb;
        not_min = max(not_min, mix(uvec3(0u), ~words, may_be_min));
        max_words = max(max_words, mix(uvec3(0u), words, may_be_max));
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
