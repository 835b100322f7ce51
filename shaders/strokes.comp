// Marks the pixels that boxes, lines and points cover, for paint.comp to colour. A mark is the shape's number from 1,
// counting through all three, and the highest stays. So later shapes are on top, whichever runs first.
//
// A row of a workgroup shares one line or side of a box, or has a point for each invocation.
#version 450
#define SCRATCH_ACCESS readonly
#include "values.glsl"

#include "layers.glsl"

layout(local_size_x = TP_GROUP_WIDTH, local_size_y = TP_GROUP_HEIGHT) in;

// A mark for each pixel, and then each box's label.
layout(binding = 3, std430) buffer Marks { uint marks[]; };

const float FAR = 1e8; // pixels; an int holds it

uint number;                 // of this invocation's shape
ivec2 tile_corner;           // in the picture with its gaps, from the area's corner
ivec2 clip_first, clip_end;  // the tile's pixels in the area

vec2 to_pixels(vec2 in_tile) { return (vec2(tile_corner) + in_tile - vec2(p.fraction_x, p.fraction_y)) / texels_per_pixel(); }

// The pixel that a place in the tensor falls in. Except at 1:1 the division is inexact, so it gets a nudge.
ivec2 pixel_of(vec2 place)
{
    bool flipped = has(TP_PAINT_FLIPPED);
    vec2 at = clamp(to_pixels(vec2(place.x, flipped ? float(p.tile_height) - place.y : place.y)), -FAR, FAR);
    vec2 nudge = vec2(notEqual(texels_per_pixel(), vec2(1))) / 256.0;
    return ivec2(floor(at.x + nudge.x), flipped ? ceil(at.y - nudge.y) - 1.0 : floor(at.y + nudge.y));
}

uint count_shapes(tp_paint_layer layer) { return layer.planes * layer.rows; }
uint count_strokes(tp_paint_layer layer) { return layer.rows * p.tiles; }

// Loads a stroke's numbers, and sets the globals. Returns false if there is nothing to draw.
bool load_stroke(tp_paint_layer layer, uint stroke, uint first_number, out vec4 ends)
{
    uint shape = stroke % count_shapes(layer), index = stroke / layer.rows, cell = 0u;
    bool valid = true;
    for (uint i = 0u; i < 4u; i++) {
        ends[i] = layer_number(layer, shape * layer.columns + (i & layer.columns - 1u));
        valid = valid && !is_nan(ends[i]);
    }
    tp_paint_slice slice = layers.slice;
    for (int run = 2; run >= 0; run--)
        cell = cell * slice.sizes[run] + index / slice.strides[run] % slice.sizes[run];
    number = first_number + shape;
    tile_corner = ivec2(uvec2(cell % slice.columns, cell / slice.columns) * (tile_size() + gaps())) - ivec2(p.corner_x, p.corner_y);
    vec2 area = vec2(p.area_width, p.area_height);
    clip_first = ivec2(clamp(ceil(to_pixels(vec2(0)) - 0.5), vec2(0), area));
    clip_end = ivec2(clamp(ceil(to_pixels(vec2(tile_size())) - 0.5), vec2(0), area));
    return valid && slice_tile(slice, cell) == index;
}

void mark(ivec2 pixel)
{
    if (all(greaterThanEqual(pixel, clip_first)) && all(lessThan(pixel, clip_end)))
        atomicMax(marks[uint(pixel.y) * p.area_width + uint(pixel.x)], number);
}

// The ends stick out by half of the width, which fills a box's corners.
void draw_line(ivec2 from, ivec2 to)
{
    int width = int(p.rows), before = width / 2;
    bool steep = abs(to.y - from.y) > abs(to.x - from.x);
    ivec2 a = steep ? from.yx : from, b = steep ? to.yx : to;
    float slope = a.x == b.x ? 0.0 : float(b.y - a.y) / float(b.x - a.x);
    ivec2 near = abs(a.x) < abs(b.x) ? a : b; // the other end may be too far away for a float
    int first = max(min(a.x, b.x) - before, steep ? clip_first.y : clip_first.x);
    int end = min(max(a.x, b.x) - before + width, steep ? clip_end.y : clip_end.x);
    for (int start = first; start < end; start += int(TP_GROUP_WIDTH)) {
        int along = min(start + int(gl_LocalInvocationID.x), end - 1);
        int across = near.y + int(floor(slope * float(along - near.x) + 0.5)) - before;
        for (int i = 0; i < width; i++)
            mark(steep ? ivec2(across + i, along) : ivec2(along, across + i));
    }
}

void main()
{
    tp_paint_layer boxes = layers.boxes, lines = layers.lines, points = layers.points;
    uint row = (gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x) * TP_GROUP_HEIGHT + gl_LocalInvocationID.y;
    uint box_rows = 4u * count_strokes(boxes), line_rows = count_strokes(lines);
    bool is_box = row < box_rows, is_point = row >= box_rows + line_rows;
    uint stroke = is_box ? row / 4u : row - box_rows;
    if (is_point)
        stroke = (stroke - line_rows) * TP_GROUP_WIDTH + gl_LocalInvocationID.x;
    if (row < count_shapes(layers.labels) && gl_LocalInvocationID.x == 0u)
        marks[p.area_width * p.area_height + row] = label_from(layer_element(layers.labels, row), layers.labels);
    vec4 ends;
    if (is_point && stroke >= count_strokes(points))
        return;
    if (!load_stroke(is_box ? boxes : is_point ? points : lines, stroke,
                     1u + (is_box ? 0u : count_shapes(boxes)) + (is_point ? count_shapes(lines) : 0u), ends))
        return;

    ends = is_box ? corners_of(ends, layers.box_format) : ends;
    ivec2 from = pixel_of(ends.xy), to = pixel_of(ends.zw);
    if (is_point) {
        int radius = p.rows > 1u ? int(p.rows) : 0, side = 2 * radius + 1;
        for (int i = 0; i < side * side; i++)
            mark(from - radius + ivec2(i % side, i / side));
    } else {
        uint side = row % 4u; // top, right, bottom, left
        ivec2 start = mix(from, to, bvec2(side == 1u || side == 2u, side >= 2u));
        ivec2 end = mix(from, to, bvec2(side <= 1u, side == 1u || side == 2u));
        draw_line(is_box ? start : from, is_box ? end : to);
    }
}
