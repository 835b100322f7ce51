// Finds an overlay's range and whether it has fractions, and samples a table of colours.
#version 450
#define SCRATCH_ACCESS
#include "values.glsl"

#include "layers.glsl"

layout(local_size_x = TP_GROUP_WIDTH, local_size_y = TP_GROUP_HEIGHT) in;

void main()
{
    const uint GROUP = TP_GROUP_WIDTH * TP_GROUP_HEIGHT;
    uint group = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x, row = group * GROUP + gl_LocalInvocationIndex;
    uint rows = layers.colors.rows;
    if (rows > 0u && row < TP_BAR_COLORS)
        header.colormap[row] = packUnorm4x8(vec4(table_colour((2u * row + 1u) * rows / (2u * TP_BAR_COLORS)).bgr, 0));

    tp_paint_layer overlay = layers.overlay;
    uint count = overlay.planes * overlay.rows * overlay.columns;
    uint first = group * GROUP * TP_MEASURE_ROWS + gl_LocalInvocationIndex, not_min = 0u, greatest = 0u, fractions = 0u;
    if (first >= count)
        return;
    for (uint i = 0u; i < TP_MEASURE_ROWS; i++) {
        float number = layer_number(overlay, min(first + i * GROUP, count - 1u));
        uvec4 bits = uvec4(floatBitsToUint(number));
        if (has_floats(overlay) && !are_ordinary(float_keys(bits), overlay.type).x)
            continue;
        not_min = max(not_min, ~float_keys(bits).x);
        greatest = max(greatest, float_keys(bits).x);
        fractions |= uint(number != floor(number));
    }
    if (not_min > header.overlay_not_min_key)
        atomicMax(header.overlay_not_min_key, not_min);
    if (greatest > header.overlay_max_key)
        atomicMax(header.overlay_max_key, greatest);
    if (fractions > header.overlay_has_fractions)
        atomicOr(header.overlay_has_fractions, 1u);
}
