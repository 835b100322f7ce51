// Copies exact values for a canvas to read back: the cursor's element, and those in view.
//
// The push constants' area is the elements in view, in the picture on show with no gaps. Their corner is the cursor's
// texel, or negative. `rows` is the cursor's element of the overlay.
#version 450
#define SCRATCH_ACCESS readonly
#include "values.glsl"

#include "layers.glsl"

layout(local_size_x = TP_GROUP_WIDTH, local_size_y = TP_GROUP_HEIGHT) in;
layout(binding = 3, std430) writeonly buffer Probe {
    tp_paint_probe probe;
    uint cells[];
};

void main()
{
    uint cell = gl_WorkGroupID.x * TP_GROUP_WIDTH * TP_GROUP_HEIGHT + gl_LocalInvocationIndex;
    uint count = p.area_width * p.area_height, width = max(p.area_width, 1u);
    bool is_cursor = cell == count;
    ivec2 texel = ivec2(p.corner_x, p.corner_y);
    if (cell > count || (is_cursor ? texel.x < 0 : locate(ivec2(p.area_x, p.area_y) + ivec2(cell % width, cell / width), texel) >= p.tiles))
        return;

    uint words = max(type_bits() / 32u, 1u);
    for (uint i = 0u; i < layers.channels * words; i++) {
        uint word = WIDE ? packed_words(texel, i / words)[i % words] : fetch(texel)[i];
        if (is_cursor)
            probe.cursor[i] = word;
        else
            cells[cell * layers.channels * words + i] = word;
    }
    if (!is_cursor)
        return;
    uvec2 bits = has(TP_PAINT_OVERLAY) ? layer_element(layers.overlay, p.rows) : uvec2(0u);
    probe.overlay = uint[](bits.y, bits.x);
    probe.is_masked = uint(is_masked(uvec2(texel)));
}
