// Finds the percentiles of small tiles, with one invocation for each. They lie among a tile's few least and greatest
// values, which it keeps in order as it scans.
#version 450
#extension GL_EXT_control_flow_attributes : require
#define SCRATCH_ACCESS
#include "values.glsl"

#include "layers.glsl"
#include "range.glsl"

layout(local_size_x = TP_GROUP_WIDTH, local_size_y = TP_GROUP_HEIGHT) in;

// NumPy's 1st percentile of n values lies (n - 1) / 100 places from the least, and the 99th as far from the greatest.
const uint KEPT = (3u * TP_SMALL_TILE - 1u) / 100u + 2u;
const uvec2 NONE = uvec2(0u); // less than the key of any finite value, or equal to it

// Both start with the greatest.
uvec2 not_least[KEPT], greatest[KEPT];

uvec2 inverted(uvec2 key) { return uvec2(~key.x, WIDE ? ~key.y : 0u); }

// Leaves the greater of the two in `kept`.
void order(inout uvec2 kept, inout uvec2 key)
{
    uvec2 greater = !WIDE ? uvec2(max(kept.x, key.x), 0u) : less(kept, key) ? key : kept;
    key ^= kept ^ greater;
    kept = greater;
}

void keep(uvec2 key, bool counts)
{
    uvec2 low = counts ? inverted(key) : NONE, high = counts ? key : NONE;
    [[unroll]] for (uint i = 0u; i < KEPT; i++) {
        order(not_least[i], low);
        order(greatest[i], high);
    }
}

void main()
{
    uint group = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
    uint tile = group * TP_GROUP_WIDTH * TP_GROUP_HEIGHT + gl_LocalInvocationIndex, n = 0u;
    if (tile >= p.tiles)
        return;
    [[unroll]] for (uint i = 0u; i < KEPT; i++)
        not_least[i] = greatest[i] = NONE;
    uvec2 corner = uvec2(tile % p.columns, tile / p.columns) * tile_size(), at = uvec2(0u);
    do {
        Keys keys = keys_at(ivec2(corner + at));
        bvec4 finite = is_masked(corner + at) ? bvec4(false) : are_in_range(keys);
        keys = searched(keys);
        [[unroll]] for (uint c = 0u; c < 3u; c++) {
            bool counts = c < channels() && finite[c];
            keep(uvec2(keys.high[c], keys.low[c]), counts);
            n += uint(counts);
        }
        at = at.x + 1u < p.tile_width ? at + uvec2(1u, 0u) : uvec2(0u, at.y + 1u);
    } while (at.y < p.tile_height);
    if (n == 0u)
        return;

    uint outer = (n - 1u) / 100u, inner = outer + min((n - 1u) % 100u, 1u);
    uvec4 outer_keys = uvec4(0u), inner_keys = uvec4(0u);
    [[unroll]] for (uint i = 0u; i < KEPT; i++) {
        outer_keys = i == outer ? uvec4(not_least[i], greatest[i]) : outer_keys;
        inner_keys = i == inner ? uvec4(inverted(not_least[i]), greatest[i]) : inner_keys;
    }
    ranges[tile].not_min_key = uint[](outer_keys.x, outer_keys.y);
    ranges[tile].max_key = uint[](outer_keys.z, outer_keys.w);
    ranges[tile].inner_keys = uint[](inner_keys.x, inner_keys.y, inner_keys.z, inner_keys.w);
    ranges[tile].inner_weight = float((n - 1u) % 100u) / 100.0;
}
