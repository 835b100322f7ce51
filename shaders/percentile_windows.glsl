// The state of the search for percentiles. Include range.glsl first.

// For each range, a tp_percentile_search and then its four histograms.
layout(binding = 3, std430) coherent buffer Searches { uint words[]; };

// The offsets of tp_percentile_search's fields, in words.
const uint ROUNDS = 0u, DONE = 1u, WINDOW_BITS = 2u, STARTS = 3u, RANKS = 11u, COUNTED = 15u, HISTOGRAMS = 16u;

const uint GROUP = TP_GROUP_WIDTH * TP_GROUP_HEIGHT;
shared uint counts[4u << TP_PERCENTILE_BITS]; // a workgroup's copy of the histograms

uint bin_count() { return 1u << p.rows; }
uint search_of(uint range) { return range * (HISTOGRAMS + 4u * bin_count()); }

uvec2 least_key(uint range) { return uvec2(~ranges[range].not_min_key[0], WIDE ? ~ranges[range].not_min_key[1] : 0u); }
uvec2 greatest_key(uint range) { return uvec2(ranges[range].max_key[0], ranges[range].max_key[1]); }

// A key of up to 32 bits has no low word to settle.
int least_shift() { return WIDE ? 0 : 32; }

struct Windows {
    Keys starts;
    int bin_shift; // a bin is 2^bin_shift keys wide
};

// At first they all run from the least key to the greatest.
Windows windows_of(uint range)
{
    uint at = search_of(range);
    uvec2 least = least_key(range), span = minus(greatest_key(range), least);
    bool first = words[at + ROUNDS] == 0u;
    int bits = first ? (span.x != 0u ? 33 + findMSB(span.x) : 1 + findMSB(span.y)) : int(words[at + WINDOW_BITS]);
    Windows windows = Windows(keys_of(least, least, least, least), max(bits - int(p.rows), least_shift()));
    for (uint w = 0u; w < 4u && !first; w++) {
        windows.starts.high[w] = words[at + STARTS + 2u * w];
        windows.starts.low[w] = words[at + STARTS + 2u * w + 1u];
    }
    return windows;
}

uvec2 start_of(Windows windows, uint w) { return uvec2(windows.starts.high[w], windows.starts.low[w]); }

// Windows are in order, and equal ones share the histogram of the first.
bool has_histogram(Windows windows, uint w) { return w == 0u || start_of(windows, w) != start_of(windows, w - 1u); }
