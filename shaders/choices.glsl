// The defaults that depend on a picture's values, and a pane's memory of them. Include layers.glsl first.

layout(binding = 3, std430) buffer Choices { tp_paint_choice choices[]; };

bool has_rule(uint rule) { return (header.rules.flags & rule) != 0u; }

// The pane's choice, which changes only after frames have disagreed with it for some time. A frame that tells nothing,
// as a black one does, has no say.
uint hold(uint which, uint wanted, bool tells)
{
    tp_paint_choice choice = choices[which];
    if (!tells)
        return choice.held == 0u ? wanted : choice.held - 1u;
    bool is_due = choice.since != 0u && header.now - choice.since >= TP_HOLD_MS;
    if (choice.held == 0u || choice.held - 1u == wanted || is_due) {
        choices[which] = tp_paint_choice(1u + wanted, 0u);
        return wanted;
    }
    choices[which].since = choice.since == 0u ? header.now : choice.since;
    atomicOr(header.is_held, 1u);
    return choice.held - 1u;
}

// The fewest of 8, 10, 12, 14 and 16 bits that have held every value so far.
uint raise_bits(uint which, uint greatest)
{
    return choices[which].held = max(choices[which].held, uint(max(findMSB(greatest) + 2, 8)) & ~1u);
}

// Whether a range whose values have those ends is to be 0 to usual_top instead.
bool takes_usual_range(uint index, uvec2 low, uvec2 high)
{
    bool fits = !less(low, key_of(0.0)) && !less(key_of(header.rules.usual_top), high);
    if (!is_float())
        return hold(TP_CHOICE_USUAL + index, uint(fits), low != high || low != key_of(0.0)) != 0u;
    uint nonzero = ranges[index].nonzero;
    bool looks_so = ranges[index].far_out <= nonzero / 100u && ranges[index].negative <= (nonzero - 1u) / 3u &&
                    less(key_of(1.0 / 512.0), high);
    if (hold(TP_CHOICE_USUAL + index, uint(nonzero == 0u || looks_so || (fits && low == high)), nonzero > 0u) == 0u)
        return false;
    if (!has(TP_PAINT_LOW_SET) && !has(TP_PAINT_HIGH_SET) && header.rules.gain == 1.0)
        atomicAdd(header.clipped_count, ranges[index].negative + ranges[index].above_one);
    return true;
}

// As tp_paint_header.opaque.
float choose_opaque()
{
    float greatest = uintBitsToFloat(header.alpha_max);
    if (kind() == TP_KIND_UNSIGNED && type_bits() == 16u)
        return float((1u << raise_bits(TP_CHOICE_ALPHA_BITS, uint(greatest))) - 1u);
    if (!is_float())
        return kind() == TP_KIND_BOOL ? 1.0 : 255.0;
    bool is_unit = header.alpha_far_out <= header.alpha_count / 100u || !has_rule(TP_RULE_GUESS_ALPHA);
    uint wanted = greatest == 255.0 && header.alpha_has_fractions == 0u ? 255u : uint(is_unit);
    return float(hold(TP_CHOICE_ALPHA, wanted, greatest > 0.0 || header.alpha_far_out > 0u));
}

void resolve_overlay()
{
    vec2 ends = uintBitsToFloat(float_bits(uvec4(~header.overlay_not_min_key, header.overlay_max_key, 0u, 0u)).xy);
    ends = header.overlay_max_key == 0u ? vec2(0) : ends;
    uint rows = layers.colors.rows, mode = TP_OVERLAY_LABELS;
    bool is_whole = header.overlay_has_fractions == 0u, is_binary = is_whole && ends.x >= 0.0 && ends.y < 2.0;
    if (has_rule(TP_RULE_OVERLAY_RANGE)) {
        mode = TP_OVERLAY_HEAT;
        ends = vec2(header.rules.overlay_range[0], header.rules.overlay_range[1]);
    } else if (!has_floats(layers.overlay)) {
        if (rows > 0u && rows < 256u)
            mode = hold(TP_CHOICE_OVERLAY, ends.x >= 0.0 && ends.y < float(rows) ? TP_OVERLAY_CLASSES : mode, true);
    } else if (has_rule(TP_RULE_GUESS_OVERLAY)) {
        mode = hold(TP_CHOICE_OVERLAY, is_whole && ends.y >= 2.0 ? mode : TP_OVERLAY_HEAT, !is_binary);
    } else if (!has_rule(TP_RULE_OVERLAY_LABELS)) {
        mode = TP_OVERLAY_HEAT;
    }
    header.overlay_mode = mode;
    header.overlay_low = ends.x < ends.y ? ends.x : 0.0;
    header.overlay_high = ends.x < ends.y ? ends.y : 1.0;
}
