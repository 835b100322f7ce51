// Blends the OSD's squares over the target. Each has a position, then its pixels with premultiplied alpha.
#version 450
#include "interface.h"

layout(local_size_x = TP_OSD_SIDE, local_size_y = TP_OSD_SIDE / 2u) in;
layout(push_constant, std430) uniform Push { tp_paint_params p; };
layout(binding = 1, std430) readonly buffer Squares { tp_osd_square squares[]; };
layout(binding = 2, rgba8) uniform image2D target;

void main()
{
    uint index = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
    if (index >= p.tiles)
        return;
    for (uint row = gl_LocalInvocationID.y; row < TP_OSD_SIDE; row += gl_WorkGroupSize.y) {
        uvec2 pixel = uvec2(squares[index].x + gl_LocalInvocationID.x, squares[index].y + row);
        vec4 over = unpackUnorm4x8(squares[index].pixels[row * TP_OSD_SIDE + gl_LocalInvocationID.x]);
        if (pixel.x < p.area_width && pixel.y < p.area_height && over.a > 0.0)
            imageStore(target, ivec2(pixel), ((p.flags & TP_PAINT_SWAP_RED_BLUE) != 0u ? over : over.bgra) +
                                                 imageLoad(target, ivec2(pixel)) * (1.0 - over.a));
    }
}
