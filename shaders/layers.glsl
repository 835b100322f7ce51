// Reading the layers, which are a run of bytes in the rows below the picture. Include values.glsl first.

layout(binding = 4, std140) uniform Layers { tp_paint_layers layers; };

// 1, 2 or 4 bytes, at a multiple of that along a row.
uint layer_bytes(uint x, int y, uint count)
{
    uint shift = layers.component_shift, channel_shift = layers.channel_shift, bits = 0u, done = 0u;
    do {
        uint component = x + done >> shift;
        bits |= texelFetch(values, ivec2(component >> channel_shift, y), 0)[component & (1u << channel_shift) - 1u] << 8u * done;
        done += 1u << shift;
    } while (done < count);
    return bits >> 8u * (x & (1u << shift) - 1u) & ~0u >> 32u - 8u * count;
}

// The high word and the low one.
uvec2 layer_element(tp_paint_layer layer, uint index)
{
    uint bytes = layer.type >> 11 & 31u, offset = layer.offset + index * bytes;
    uint row, unused;
    umulExtended(offset, layers.row_reciprocal, row, unused); // the quotient, or one less
    row += uint(offset - row * layers.row_bytes >= layers.row_bytes);
    uint x = offset - row * layers.row_bytes;
    int y = int(layers.top + row);
    if (bytes == 8u && layers.component_shift + layers.channel_shift == 4u) { // one fetch: i64 classes on RGB floats
        uvec4 texel = texelFetch(values, ivec2(x >> 4, y), 0);
        return (x & 8u) == 0u ? texel.yx : texel.wz;
    }
    return uvec2(bytes == 8u ? layer_bytes(x + 4u, y, 4u) : 0u, layer_bytes(x, y, min(bytes, 4u)));
}

float layer_number(tp_paint_layer layer, uint index) { return number_of(layer_element(layer, index), layer.type); }

bool has_floats(tp_paint_layer layer) { return (layer.type & 255u) >= TP_KIND_FLOAT; }

// The tile in a cell of a slice's grid.
uint slice_tile(tp_paint_slice slice, uint cell)
{
    uint outer = cell / slice.sizes[0];
    return slice.first + cell % slice.sizes[0] * slice.strides[0] + outer % slice.sizes[1] * slice.strides[1] +
           outer / slice.sizes[1] * slice.strides[2];
}

// Whether a shape's leading column names a tile.
bool is_tile(float number) { return is_finite(number) && number >= 0.0 && number < float(p.tiles) && number == floor(number); }

// A label that fits in 32 bits is unchanged. In a larger one, the high word is hashed into the low.
uint fold_label(uvec2 number, uint of_type)
{
    return number.y + (number.x + ((of_type & 255u) == TP_KIND_UNSIGNED ? 0u : number.y >> 31)) * 0x85ebca6bu;
}

uint layer_label(tp_paint_layer layer, uint index)
{
    uvec2 bits = layer_element(layer, index);
    if (has_floats(layer))
        return uint(int(roundEven(clamp(number_of(bits, layer.type), -2e9, 2e9))));
    return fold_label(integer_of(bits, layer.type), layer.type);
}

// A hue a golden angle from the last label's, in one of three shades. Label 0, the usual background, is black.
vec3 label_colour(uint label)
{
    float hue = float(label * 0x9e3779b9u >> 16) / 65536.0;
    vec3 pure = clamp(abs(mod(hue * 6.0 + vec3(0, 4, 2), 6.0) - 3.0) - 1.0, 0.0, 1.0);
    vec2 shade = label % 3u == 0u ? vec2(0.45, 1) : label % 3u == 1u ? vec2(0.15, 0.95) : vec2(0.1, 0.65);
    return label == 0u ? vec3(0) : mix(shade.xxx, shade.yyy, pure);
}

// Whether any channel of a texel in that tile is masked.
bool is_masked(uvec2 texel, uint tile)
{
    if (!has_extra(TP_PAINT_MASKED))
        return false;
    uvec2 at = texel % tile_size();
    at.y = has(TP_PAINT_FLIPPED) ? p.tile_height - 1u - at.y : at.y;
    uint planes = layers.mask.planes / p.tiles, plane = 0u, found = 0u;
    do {
        found |= layer_element(layers.mask, ((tile * planes + plane) * p.tile_height + at.y) * p.tile_width + at.x).y;
    } while (++plane < planes);
    return found != 0u;
}

// A row of the picture's table of colours, with straight alpha.
vec4 table_colour(uint row)
{
    vec4 colour = vec4(1);
    for (uint c = 0u; c < 4u; c++)
        if (c < layers.colors.columns)
            colour[c] = layer_number(layers.colors, row * layers.colors.columns + c) / (has_floats(layers.colors) ? 1.0 : 255.0);
    return clamp(colour, 0.0, 1.0);
}
