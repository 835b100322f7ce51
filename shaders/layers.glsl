// Reading the layers, which are a run of bytes in the rows below the picture. Include values.glsl first.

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
    uint bytes = layer.type >> 11 & 31u;
    uvec2 place = layer_place(layer.offset + index * bytes);
    uint x = place.x;
    int y = int(place.y);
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

uvec2 gaps() { return uvec2(p.gap[0], p.gap[1]); }
vec2 texels_per_pixel() { return vec2(p.texels_per_pixel[0], p.texels_per_pixel[1]); }

// The tile at a point of the picture, whose coordinates include the gaps. In a gap, returns p.tiles or more.
uint locate(ivec2 point, out ivec2 texel)
{
    texel = point;
    if (!has(TP_PAINT_TILED))
        return 0u;
    uvec2 cell = uvec2(point) / (tile_size() + gaps());
    texel -= ivec2(cell * gaps());
    bool in_tile = all(lessThan(uvec2(texel), (cell + 1u) * tile_size()));
    if (!has_extra(TP_PAINT_SLICED))
        return in_tile ? cell.y * p.columns + cell.x : p.tiles;
    uint place = cell.y * layers.slice.columns + cell.x, tile = slice_tile(layers.slice, place);
    texel += ivec2((uvec2(tile % p.columns, tile / p.columns) - cell) * tile_size());
    return in_tile && place < layers.slice.tiles ? tile : p.tiles;
}

// A box's two corners in elements, if its numbers are in that tp_box_format.
vec4 corners_of(vec4 box, uint format)
{
    uint kind = format % 3u;
    box = kind == 0u ? box : kind == 1u ? vec4(box.xy, box.xy + box.zw) : box.xyxy + box.zwzw * vec4(-0.5, -0.5, 0.5, 0.5);
    return format < 3u ? box : box * vec4(tile_size().xyxy);
}

// A label that fits in 32 bits is unchanged. In a larger one, the high word is hashed into the low.
uint fold_label(uvec2 number, uint of_type)
{
    return number.y + (number.x + ((of_type & 255u) == TP_KIND_UNSIGNED ? 0u : number.y >> 31)) * 0x85ebca6bu;
}

uint label_from(uvec2 bits, tp_paint_layer layer)
{
    if (has_floats(layer))
        return uint(int(roundEven(clamp(number_of(bits, layer.type), -2e9, 2e9))));
    return fold_label(integer_of(bits, layer.type), layer.type);
}

// Beyond the chosen colours, each label's hue is a golden angle from the last one's, in one of three shades.
vec3 label_colour(uint label)
{
    if (label < TP_LABEL_COLORS)
        return unpackUnorm4x8(header.label_colors[label]).bgr;
    float hue = float(label * 0x9e3779b9u >> 16) / 65536.0;
    vec3 pure = clamp(abs(mod(hue * 6.0 + vec3(0, 4, 2), 6.0) - 3.0) - 1.0, 0.0, 1.0);
    vec2 shade = label % 3u == 0u ? vec2(0.45, 1) : label % 3u == 1u ? vec2(0.15, 0.95) : vec2(0.1, 0.65);
    return mix(shade.xxx, shade.yyy, pure);
}

// Whether any channel of a texel is masked.
bool is_masked(uvec2 texel)
{
    if (!has_extra(TP_PAINT_MASKED))
        return false;
    uint first = element_of(ivec2(texel), 0u), channel = 0u, found = 0u;
    do {
        found |= layer_element(layers.mask, first + channel * layers.channel_step).y;
    } while (++channel < layers.channels);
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
