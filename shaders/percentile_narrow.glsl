// The second half of a round: each window shrinks to the bin that holds its value. Include percentile_windows.glsl first.

struct Row {
    uint sums[TP_GROUP_WIDTH]; // of each invocation's share of the bins
    uint chosen_bin;
};
shared Row rows[4];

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
        starts[w] = plus(start_of(windows, w), shift(uvec2(0u, rows[w].chosen_bin), windows.bin_shift));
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

// The whole workgroup calls this, and each of its four rows has one window. It leaves the histograms clear.
void narrow(uint range)
{
    uint at = search_of(range), w = gl_LocalInvocationID.y, x = gl_LocalInvocationID.x;
    bool first = words[at + ROUNDS] == 0u;
    uint rank = words[at + RANKS + w], owner = w;
    Windows windows = windows_of(range);
    while (!has_histogram(windows, owner))
        owner--;
    for (uint i = gl_LocalInvocationIndex; i < 4u * bin_count(); i += GROUP)
        counts[i] = words[at + HISTOGRAMS + i];
    for (uint i = gl_LocalInvocationIndex; i < 4u * bin_count(); i += GROUP)
        words[at + HISTOGRAMS + i] = 0u;
    memoryBarrierBuffer(); // the state has been read before anyone changes it
    barrier();

    uint share = max(bin_count() / TP_GROUP_WIDTH, 1u), histogram = owner * bin_count();
    uint first_bin = x * share, end_bin = min(first_bin + share, bin_count()), sum = 0u;
    for (uint bin = first_bin; bin < end_bin; bin++)
        sum += counts[histogram + bin];
    rows[w].sums[x] = sum;
    barrier();

    uint before = 0u, total = 0u;
    for (uint i = 0u; i < TP_GROUP_WIDTH; i++) {
        before += i < x ? rows[w].sums[i] : 0u;
        total += rows[w].sums[i];
    }
    rank = first ? first_rank(w, total) : rank;
    for (uint bin = first_bin; bin < end_bin && rank - before < sum; bin++) {
        if (rank - before < counts[histogram + bin]) {
            rows[w].chosen_bin = bin;
            words[at + RANKS + w] = rank - before;
        }
        before += counts[histogram + bin];
    }
    barrier();
    if (gl_LocalInvocationIndex == 0u)
        end_round(range, windows, total);
}
