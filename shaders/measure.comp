// Finds the least and the greatest value, of the picture or of each tile, and counts what the default rules turn on.
// Alpha takes no part in a range. For a log scale, the least is the least positive one.
// Atomics have 32 bits, so 64-bit keys take two runs: the high words, then the low words of the keys that tie on those.
#version 450
#define SCRATCH_ACCESS
#include "values.glsl"

#include "layers.glsl"
#include "range.glsl"
#include "strips.glsl"

layout(local_size_x = TP_GROUP_WIDTH, local_size_y = TP_GROUP_HEIGHT) in;

// This invocation's part of the fields that have these names.
uint nan_count = 0u, infinity_count = 0u, beyond = 0u;
uint nonzero = 0u, negative = 0u, above_one = 0u, far_out = 0u;
uint alpha_count = 0u, alpha_far_out = 0u, alpha_has_fractions = 0u, alpha_max = 0u;

uint count(bvec3 these) { return uint(these.r) + uint(these.g) + uint(these.b); }

void note_what_is_left_out(Keys keys, bvec4 in_range)
{
    bvec4 nan = are_nan(keys), finite = are_finite(keys);
    for (uint c = 0u; c < 4u; c++) {
        nan_count += uint(c < channels() && nan[c]);
        infinity_count += uint(c < channels() && !nan[c] && !finite[c]);
        beyond |= c == 3u || nan[c] || in_range[c] ? 0u : keys.high[c] < SIGN ? 1u : 2u;
    }
}

// The keys of -0 and 0 are neighbours. A double's is rounded to its high word, away from those.
void count_colours(Keys keys, bvec4 in_range)
{
    const uint MINUS_ZERO = SIGN - 1u;
    uvec3 words = keys.high.rgb;
    if (WIDE)
        words += mix(-min(~keys.low.rgb, 1u), min(keys.low.rgb, 1u), greaterThanEqual(words, uvec3(SIGN)));
    words = mix(uvec3(SIGN), words, in_range.rgb);
    nonzero += count(greaterThan(words - MINUS_ZERO, uvec3(1u)));
    if (all(lessThanEqual(words - MINUS_ZERO, uvec3(key_of(1.0).x - MINUS_ZERO))))
        return;
    negative += count(lessThan(words, uvec3(MINUS_ZERO)));
    above_one += count(greaterThan(words, key_of(1.0).xxx));
    far_out += count(greaterThan(words - key_of(-0.25).x, uvec3(key_of(1.25).x - key_of(-0.25).x)));
}

void count_alpha(Keys keys)
{
    vec4 numbers = measured(keys, key_of(0.0), 0);
    float greatest = is_float() ? numbers.a : max(max(numbers.r, numbers.g), max(numbers.b, numbers.a));
    alpha_count++;
    alpha_far_out += uint(abs(numbers.a - 0.5) > 0.75);
    alpha_has_fractions |= uint(numbers.a != floor(numbers.a));
    alpha_max = max(alpha_max, greatest > 0.0 ? floatBitsToUint(greatest) : 0u);
}

// A driver joins a subgroup's atomics into one if it can see that they have one address, so `index` may be a constant.
void add_colour_counts(uint index)
{
    atomicAdd(ranges[index].nonzero, nonzero);
    if (negative + above_one == 0u)
        return;
    atomicAdd(ranges[index].negative, negative);
    atomicAdd(ranges[index].above_one, above_one);
    atomicAdd(ranges[index].far_out, far_out);
}

void add_counts(uint index)
{
    if (has(TP_PAINT_COUNT) && nan_count + infinity_count > 0u) {
        atomicAdd(header.nan_count, nan_count);
        atomicAdd(header.infinity_count, infinity_count);
    }
    if (beyond != 0u && (beyond & ~ranges[index].beyond) != 0u)
        atomicOr(ranges[index].beyond, beyond);
    if (nonzero > 0u && has(TP_PAINT_PER_TILE))
        add_colour_counts(index);
    else if (nonzero > 0u)
        add_colour_counts(0u);
    if (alpha_count == 0u)
        return;
    atomicAdd(header.alpha_count, alpha_count);
    if (alpha_far_out > 0u)
        atomicAdd(header.alpha_far_out, alpha_far_out);
    if (alpha_has_fractions > header.alpha_has_fractions)
        atomicOr(header.alpha_has_fractions, 1u);
    if (alpha_max > header.alpha_max)
        atomicMax(header.alpha_max, alpha_max);
}

void main()
{
    Strip strip = this_strip();
    if (!strip.exists)
        return;

    uint index = has(TP_PAINT_PER_TILE) ? strip.tile : 0u, word = uint(WIDE && has(TP_PAINT_LOW_WORDS));
    uvec3 not_min = uvec3(0u), max_words = uvec3(0u);
    for (uint y = strip.top; y < strip.bottom; y++) {
        if (is_masked(uvec2(strip.x, y)))
            continue;
        Keys keys = keys_at(ivec2(strip.x, y));
        bvec4 in_range = are_in_range(keys);
        if (!all(in_range))
            note_what_is_left_out(keys, in_range);
        if (has(TP_PAINT_COUNT_COLOURS))
            count_colours(keys, in_range);
        if (channels() == 4u && in_range.a)
            count_alpha(keys);
        keys = searched(keys);
        bvec3 may_be_min = word == 0u ? in_range.rgb : equal(~keys.high.rgb, uvec3(ranges[index].not_min_key[0]));
        bvec3 may_be_max = word == 0u ? in_range.rgb : equal(keys.high.rgb, uvec3(ranges[index].max_key[0]));
        if (has_extra(TP_PAINT_LOG))
            for (int c = 0; c < 3; c++)
                may_be_min[c] = may_be_min[c] && less(searched_zero(), uvec2(keys.high[c], keys.low[c]));
        uvec3 words = word == 0u ? keys.high.rgb : keys.low.rgb;
        not_min = max(not_min, mix(uvec3(0u), ~words, may_be_min));
        max_words = max(max_words, mix(uvec3(0u), words, may_be_max));
    }
    not_min.r = max(not_min.r, max(not_min.g, not_min.b));
    max_words.r = max(max_words.r, max(max_words.g, max_words.b));
    if (word == 0u)
        add_counts(index);

    // Most invocations have nothing to add. A stale read costs only an atomic that changes nothing.
    if (not_min.r > ranges[index].not_min_key[word])
        atomicMax(ranges[index].not_min_key[word], not_min.r);
    if (max_words.r > ranges[index].max_key[word])
        atomicMax(ranges[index].max_key[word], max_words.r);
}
