/* The renderer: many cameras draw into one frame of a ring that goes from Vulkan to the tensor side. */
#ifndef CAMERAS_H
#define CAMERAS_H

#include <tensorpane/ring.h>

/* A frame has three atlases. */
enum { CAMERAS_COLOUR_IMAGE, CAMERAS_ID_IMAGE, CAMERAS_DEPTH_IMAGE };

typedef struct cameras cameras;

cameras *cameras_create(tp_device tensors, uint32_t count, uint32_t width, uint32_t height);
void cameras_destroy(cameras *self);

tp_ring *cameras_ring(const cameras *self);
tp_device cameras_device(const cameras *self);

/* Submits one frame. The ring must have room, which it has for three. */
void cameras_draw(cameras *self, float time);

#endif
