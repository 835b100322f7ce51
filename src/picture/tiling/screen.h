/* The plain data that a scene, its composer and the outputs pass between them. */
#pragma once

#include "interop/base/base.h"

typedef struct tp_box {
    int x, y, width, height;
} tp_box;

/* At least 1 by 1. */
static inline tp_size tp_box_size(tp_box box)
{
    return (tp_size){(uint32_t)TP_MAX(box.width, 1), (uint32_t)TP_MAX(box.height, 1)};
}

static inline bool tp_box_has(tp_box box, const double point[2])
{
    return point[0] >= box.x && point[0] < box.x + box.width && point[1] >= box.y && point[1] < box.y + box.height;
}

typedef struct tp_pixels {
    const uint8_t *rgba; /* with no padding */
    uint32_t width, height;
} tp_pixels;

enum { TP_DEFAULT_WIDTH = 1280, TP_DEFAULT_HEIGHT = 720, TP_DEFAULT_REFRESH_HZ = 60 };

typedef struct tp_window_state {
    tp_size size; /* in pixels */
    float scale;  /* of text: 2 on a HiDPI screen */
    uint32_t refresh_hz;
    uint32_t damage; /* rises when the window's contents are lost */
    bool visible;
    bool closed;
} tp_window_state;
