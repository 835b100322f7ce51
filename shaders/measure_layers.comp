// Finds the range of an overlay of floats, counts the shapes whose leading column is no tile, and samples a
// table of colours.
#version 450
#define SCRATCH_ACCESS
#include "values.glsl"

#include "layers.glsl"

layout(local_size_x = TP_GROUP_WIDTH, local_size_y = TP_GROUP_HEIGHT) in;

// A row of NaNs is padding.
uint count_stray(tp_paint_layer layer, uint coordinates, uint row)
{
    if (row >= layer.rows || layer.columns == coordinates)
        return 0u;
    float tile = layer_number(layer, row * layer.columns);
    return uint(!is_nan(tile) && !is_tile(tile));
}

void main()
{
    const uint GROUP = TP_GROUP_WIDTH * TP_GROUP_HEIGHT;
    uint group = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x, row = group * GROUP + gl_LocalInvocationIndex;
    uint strays = count_stray(layers.boxes, 4u, row) + count_stray(layers.lines, 4u, row) +
                  count_stray(layers.points, 2u, row);
    if (strays > 0u)
        atomicAdd(header.stray_count, strays);

    uint rows = layers.colors.rows;
    if (rows > 0u && row < TP_BAR_COLORS)
        header.colormap[row] = packUnorm4x8(vec4(table_colour((2u * row + 1u) * rows / (2u * TP_BAR_COLORS)).bgr, 0));

    tp_paint_layer overlay = layers.overlay;
    uint count = has_floats(overlay) ? overlay.planes * overlay.rows * overlay.columns : 0u;
    uint first = group * GROUP * TP_MEASURE_ROWS + gl_LocalInvocationIndex, not_min = 0u, greatest = 0u;
    if (first >= count)
        return;
    for (uint i = 0u; i < TP_MEASURE_ROWS; i++) {
        float number = layer_number(overlay, min(first + i * GROUP, count - 1u));
        uint key = float_keys(uvec4(floatBitsToUint(number))).x;
        not_min = max(not_min, is_finite(number) ? ~key : 0u);
        greatest = max(greatest, is_finite(number) ? key : 0u);
    }
    if (not_min > header.overlay_not_min_key)
        atomicMax(header.overlay_not_min_key, not_min);
    if (greatest > header.overlay_max_key)
        atomicMax(header.overlay_max_key, greatest);
}
