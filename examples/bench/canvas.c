/* For torch_rows.py: a ring of one RGBA8 image and a small buffer, which lasts as long as the process. */
#include <tensorpane/tensorpane.h>

tp_ring *canvas_create(uint32_t width, uint32_t height)
{
    tp_context *context;
    tp_ring *ring = NULL;
    tp_status status = tp_context_create(NULL, &context);
    if (status == TP_OK)
        status = tp_ring_create(context, &(tp_ring_desc){sizeof(tp_ring_desc), TP_RING_TURNS}, &ring);
    if (status == TP_OK)
        status = tp_ring_add_image(ring, &(tp_image_desc){sizeof(tp_image_desc), TP_FORMAT_RGBA8, width, height});
    if (status == TP_OK)
        status = tp_ring_add_buffer(ring, &(tp_buffer_desc){sizeof(tp_buffer_desc), .bytes = 24});
    tp_context_destroy(context);
    if (status != TP_OK)
        tp_ring_destroy(ring);
    return status == TP_OK ? ring : NULL;
}
