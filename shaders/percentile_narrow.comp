// The second half of a round. A workgroup has one range, and each of its rows has one window.
#version 450
#define SCRATCH_ACCESS
#include "values.glsl"

#include "range.glsl"

#include "percentile.glsl"

layout(local_size_x = TP_GROUP_WIDTH, local_size_y = 4) in;

shared uint sums[4][TP_GROUP_WIDTH]; // of each invocation's share of the bins
shared uint chosen_bins[4];

// NumPy's 1st percentile of n values lies (n - 1) / 100 places from the least, and the 99th as far from the greatest.
uint first_rank(uint w, uint n)
{
    uint outer = (n - 1u) / 100u, inner = outer + min((n - 1u) % 100u, 1u);
    return uvec4(outer, min(inner, n - 1u - inner), max(inner, n - 1u - inner), n - 1u - outer)[w];
}

// Whether each window is under 1/512 of the least span that the percentiles can have.
bool are_narrow(Keys starts, Keys ends)
{
    uvec2 least = uvec2(starts.high.x, starts.low.x);
    int exponent = max(exponent_of(least), exponent_of(uvec2(ends.high.w, ends.low.w)));
    vec4 from = searched_values(starts, least, exponent), to = searched_values(ends, least, exponent);
    return all(lessThan(512.0 * (to - from), vec4(from.z - to.y)));
}

void end_round(uint range, Windows windows, uint n)
{
    uint at = search_of(range);
    uvec2 greatest = greatest_key(range), starts[4], ends[4];
    uvec2 rest = minus(shift(uvec2(0u, 1u), windows.bin_shift), shift(uvec2(0u, 1u), least_shift()));
    for (uint w = 0u; w < 4u; w++) {
        starts[w] = plus(start_of(windows, w), shift(uvec2(0u, chosen_bins[w]), windows.bin_shift));
        ends[w] = less(rest, minus(greatest, starts[w])) ? plus(starts[w], rest) : greatest;
        words[at + STARTS + 2u * w] = starts[w].x;
        words[at + STARTS + 2u * w + 1u] = starts[w].y;
    }
    if (words[at + ROUNDS]++ == 0u)
        ranges[range].inner_weight = float((n - 1u) % 100u) / 100.0;
    words[at + WINDOW_BITS] = uint(windows.bin_shift);
    if (windows.bin_shift > least_shift() &&
        !are_narrow(keys_of(starts[0], starts[1], starts[2], starts[3]), keys_of(ends[0], ends[1], ends[2], ends[3])))
        return;
    words[at + DONE] = 1u;
    for (uint word = 0u; word < 2u; word++) {
        ranges[range].not_min_key[word] = ~starts[0][word];
        ranges[range].inner_keys[word] = starts[1][word];
        ranges[range].inner_keys[2u + word] = starts[2][word];
        ranges[range].max_key[word] = starts[3][word];
    }
}

void main()
{
    uint group = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x, count = has(TP_PAINT_PER_TILE) ? p.tiles : 1u;
    uint range = min(group, count - 1u), at = search_of(range), w = gl_LocalInvocationID.y, x = gl_LocalInvocationID.x;
    bool searching = group < count && words[at + DONE] == 0u && !less(greatest_key(range), least_key(range));
    bool first = words[at + ROUNDS] == 0u;
    uint rank = words[at + RANKS + w], owner = w;
    Windows windows = windows_of(range);
    while (!has_histogram(windows, owner))
        owner--;

    uint share = max(bin_count() / TP_GROUP_WIDTH, 1u), histogram = at + HISTOGRAMS + owner * bin_count();
    uint first_bin = x * share, end_bin = searching ? min(first_bin + share, bin_count()) : 0u, sum = 0u;
    for (uint bin = first_bin; bin < end_bin; bin++)
        sum += words[histogram + bin];
    sums[w][x] = sum;
    memoryBarrierBuffer();
    barrier();

    uint before = 0u, total = 0u;
    for (uint i = 0u; i < TP_GROUP_WIDTH; i++) {
        before += i < x ? sums[w][i] : 0u;
        total += sums[w][i];
    }
    rank = first ? first_rank(w, total) : rank;
    for (uint bin = first_bin; bin < end_bin && rank >= before; bin++) {
        if (rank - before < words[histogram + bin]) {
            chosen_bins[w] = bin;
            words[at + RANKS + w] = rank - before;
        }
        before += words[histogram + bin];
    }
    memoryBarrierBuffer();
    barrier();

    for (uint bin = first_bin; bin < end_bin; bin++)
        words[at + HISTOGRAMS + w * bin_count() + bin] = 0u;
    if (searching && gl_LocalInvocationIndex == 0u)
        end_round(range, windows, total);
}
