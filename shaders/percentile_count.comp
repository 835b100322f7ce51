// The first half of a round: a histogram of the keys in each window.
#version 450
#define SCRATCH_ACCESS readonly
#include "values.glsl"

#define LAYERS header.layers
#include "layers.glsl"
#include "range.glsl"
#include "percentile.glsl"
#include "strips.glsl"

layout(local_size_x = TP_GROUP_WIDTH, local_size_y = TP_GROUP_HEIGHT) in;

// Unless each tile has its own range, a workgroup counts here first.
shared uint counts[4u << TP_PERCENTILE_BITS];

// bin_count() or more, if the key is outside the window.
uint bin_of(uvec2 key, uvec2 start, int bin_shift)
{
    if (!WIDE)
        return key.x < start.x ? ~0u : key.x - start.x >> bin_shift - 32;
    uvec2 steps = shift(minus(key, start), -bin_shift);
    return less(key, start) || steps.x != 0u ? ~0u : steps.y;
}

void count_strip(Strip strip, uint range)
{
    Windows windows = windows_of(range);
    uint histograms = search_of(range) + HISTOGRAMS;
    for (uint y = strip.top; y < strip.bottom; y++) {
        Keys keys = keys_at(ivec2(strip.x, y));
        bvec4 finite = is_masked(uvec2(strip.x, y), strip.tile) ? bvec4(false) : are_finite(keys);
        keys = searched(keys);
        for (uint w = 0u; w < 4u; w++) {
            if (!has_histogram(windows, w))
                continue;
            for (uint c = 0u; c < 3u; c++) {
                uint bin = bin_of(uvec2(keys.high[c], keys.low[c]), start_of(windows, w), windows.bin_shift);
                if (c >= channels() || !finite[c] || bin >= bin_count())
                    continue;
                if (has(TP_PAINT_PER_TILE))
                    atomicAdd(words[histograms + w * bin_count() + bin], 1u);
                else
                    atomicAdd(counts[w * bin_count() + bin], 1u);
            }
        }
    }
}

void main()
{
    const uint GROUP = TP_GROUP_WIDTH * TP_GROUP_HEIGHT;
    uint shared_bins = has(TP_PAINT_PER_TILE) || words[DONE] != 0u ? 0u : 4u * bin_count();
    for (uint i = gl_LocalInvocationIndex; i < shared_bins; i += GROUP)
        counts[i] = 0u;
    barrier();
    Strip strip = this_strip();
    uint range = has(TP_PAINT_PER_TILE) && strip.exists ? strip.tile : 0u;
    if (strip.exists && words[search_of(range) + DONE] == 0u)
        count_strip(strip, range);
    barrier();
    for (uint i = gl_LocalInvocationIndex; i < shared_bins; i += GROUP)
        if (counts[i] != 0u)
            atomicAdd(words[HISTOGRAMS + i], counts[i]);
}
