// A round of the search for percentiles. It is a radix selection, so no outlier costs it precision: it counts the keys in
// each window, and then narrows the windows.
//
// With one range, the last workgroup to finish counting narrows the windows, which saves a dispatch. With a range for
// each tile, a second dispatch narrows them, with one workgroup for each tile.
#version 450
#define SCRATCH_ACCESS
#include "values.glsl"

#include "layers.glsl"
#include "range.glsl"
#include "strips.glsl"

#include "percentile_windows.glsl"

#include "percentile_narrow.glsl"

layout(local_size_x = TP_GROUP_WIDTH, local_size_y = TP_GROUP_HEIGHT) in;

shared bool is_last;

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
    uvec4 next = fetch(ivec2(strip.x, strip.top));
    for (uint y = strip.top; y < strip.bottom; y++) {
        uvec4 bits = next; // fetched a row ahead, since no compiler moves a fetch across the atomics
        next = fetch(ivec2(strip.x, min(y + 1u, strip.bottom - 1u)));
        Keys keys = keys_of_texel(bits, ivec2(strip.x, y));
        bvec4 finite = is_masked(uvec2(strip.x, y)) ? bvec4(false) : are_in_range(keys);
        keys = searched(keys);
        for (uint w = 0u; w < 4u; w++) {
            if (!has_histogram(windows, w)) // usually at most two windows differ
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

bool is_searching(uint range) { return words[search_of(range) + DONE] == 0u && !less(greatest_key(range), least_key(range)); }

// Counts in shared memory, and adds that to the histograms. Returns true in the last workgroup to do so.
bool count_whole(Strip strip)
{
    for (uint i = gl_LocalInvocationIndex; i < 4u * bin_count(); i += GROUP)
        counts[i] = 0u;
    barrier();
    if (strip.exists)
        count_strip(strip, 0u);
    barrier();
    for (uint i = gl_LocalInvocationIndex; i < 4u * bin_count(); i += GROUP)
        if (counts[i] != 0u)
            atomicAdd(words[HISTOGRAMS + i], counts[i]);
    memoryBarrierBuffer();
    barrier();
    if (gl_LocalInvocationIndex == 0u)
        is_last = (atomicAdd(words[COUNTED], 1u) + 1u) % (p.area_width * p.area_height) == 0u;
    memoryBarrierBuffer();
    barrier();
    return is_last;
}

void main()
{
    Strip strip = this_strip();
    uint range = has(TP_PAINT_PER_TILE) ? gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x : 0u;
    bool narrows = false;
    if (!has(TP_PAINT_PER_TILE))
        narrows = is_searching(0u) && count_whole(strip);
    else if (has(TP_PAINT_NARROW))
        narrows = range < p.tiles && is_searching(range);
    else if (strip.exists && is_searching(strip.tile))
        count_strip(strip, strip.tile);
    if (narrows)
        narrow(range);
}
