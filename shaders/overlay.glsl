// An overlay's colour in a pixel, with straight alpha. paint.comp includes this after map_colour.

bool is_clear(uvec2 bits) { return has_floats(layers.overlay) && bits == uvec2(0u, TP_CLEAR_BITS); }

vec4 label_tint(uint label)
{
    if (label == 0u)
        return vec4(0);
    if (has_extra(TP_PAINT_TABLE) && header.overlay_mode == TP_OVERLAY_CLASSES) {
        uint row = min(label, layers.colors.rows - 1u);
        return table_colour(has(TP_PAINT_REVERSED) ? layers.colors.rows - 1u - row : row);
    }
    return vec4(label_colour(label), 1);
}

// How far a number is above the low end, and the span. Both are halved, so that no difference overflows.
vec2 heat_of(float number)
{
    float low = 0.5 * header.overlay_low, span = 0.5 * header.overlay_high - low;
    return vec2(is_finite(number) ? clamp(0.5 * number - low, 0.0, span) : number > 0.0 ? span : 0.0, span);
}

vec4 heat_tint(vec2 heat) { return map_colour(heat.x / heat.y, heat.x, heat.y); }

// A label usually runs on for many rows, and then its colour is not worked out again.
uvec2 last_label_bits = uvec2(0u);
vec4 last_label_tint = vec4(0);

vec4 element_tint(uint index)
{
    tp_paint_layer layer = layers.overlay;
    uvec2 bits = layer_element(layer, index);
    bool is_heat = header.overlay_mode == TP_OVERLAY_HEAT;
    if (!is_heat && bits == last_label_bits)
        return last_label_tint;
    float number = number_of(bits, layer.type);
    last_label_bits = bits;
    if (is_nan(number))
        return last_label_tint = is_clear(bits) ? vec4(0) : NAN_COLOUR;
    return last_label_tint = is_heat ? heat_tint(heat_of(number)) : label_tint(label_from(bits, layer));
}

// Of the elements from `first` to `end` in a plane. Heat is averaged. Labels give half of the least and half of the
// greatest, so that a line shows however thin it is. The loops suit lavapipe, as those of `average` do.
vec4 footprint_tint(uint plane, vec2 first, vec2 end, vec2 most)
{
    tp_paint_layer layer = layers.overlay;
    uint least = ~0u, greatest = 0u;
    float heat = 0.0, shown = 0.0, taps = 0.0;
    bool any_nan = false;
    vec2 offset = vec2(0);
    do {
        offset.x = 0.0;
        do {
            uvec2 at = uvec2(min(first + offset, end - 1.0));
            uvec2 bits = layer_element(layer, (plane * layer.rows + at.y) * layer.columns + at.x);
            float number = number_of(bits, layer.type), weight = float(all(lessThan(first + offset, end)));
            uint label = is_nan(number) ? 0u : label_from(bits, layer);
            least = min(least, label);
            greatest = max(greatest, label);
            any_nan = any_nan || (is_nan(number) && !is_clear(bits));
            heat += is_nan(number) ? 0.0 : weight * heat_of(number).x / heat_of(number).y;
            shown += is_nan(number) ? 0.0 : weight;
            taps += weight;
            offset.x += p.overlay_step[0];
        } while (offset.x < most.x);
        offset.y += p.overlay_step[1];
    } while (offset.y < most.y);

    if (any_nan)
        return NAN_COLOUR;
    if (header.overlay_mode == TP_OVERLAY_HEAT)
        return heat_tint(vec2(heat / max(shown, 1.0), 1)) * vec4(1, 1, 1, shown / taps);
    vec4 a = label_tint(least), b = label_tint(greatest);
    return a.a + b.a > 0.0 ? vec4(mix(a.rgb, b.rgb, b.a / (a.a + b.a)), 0.5 * (a.a + b.a)) : vec4(0);
}

// The pixel's middle is at a point of the picture, which is a whole part and a fraction.
vec4 overlay_at(ivec2 point, vec2 fraction)
{
    ivec2 texel;
    uint tile = locate(point, texel);
    if (tile >= p.tiles)
        return vec4(0);
    tp_paint_layer layer = layers.overlay;
    uvec2 whole = has(TP_PAINT_TILED) ? uvec2(texel) % tile_size() : uvec2(texel), sides = uvec2(layer.columns, layer.rows);
    if (has(TP_PAINT_FLIPPED)) {
        whole.y = p.tile_height - 1u - min(whole.y, p.tile_height - 1u);
        fraction.y = 1.0 - fraction.y;
    }
    uvec2 at = whole;
    if (sides != tile_size())
        at = mix((whole * sides + uvec2(fraction * vec2(sides))) / tile_size(), whole, equal(sides, tile_size()));
    at = min(at, sides - 1u);
    uint plane = min(tile, layer.planes - 1u);
    vec4 tint;
    if (has_extra(TP_PAINT_OVERLAY_REDUCED)) {
        vec2 scale = vec2(sides) / vec2(tile_size()), middle = (vec2(whole) + fraction) * scale;
        vec2 width = texels_per_pixel() * scale, reach = 0.5 * width - 0.01;
        bvec2 reduced = greaterThan(width, vec2(1));
        vec2 first = mix(vec2(at), clamp(floor(middle - reach), vec2(0), vec2(at)), reduced);
        vec2 end = mix(vec2(at + 1u), clamp(ceil(middle + reach), vec2(at + 1u), vec2(sides)), reduced);
        tint = footprint_tint(plane, first, end, mix(vec2(1), min(ceil(width) + 1.0, vec2(sides)), reduced));
    } else {
        tint = element_tint((plane * sides.y + at.y) * sides.x + at.x);
    }
    return vec4(tint.rgb, tint.a * layers.overlay_alpha);
}
