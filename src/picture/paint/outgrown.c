/* Growing the buffers and images that recorded commands may still use. */
#include "picture/paint/painter.h"

#include <stdlib.h>

static tp_outgrown *add_entry(tp_outgrown **list)
{
    tp_outgrown *old = tp_alloc(sizeof *old);
    if (old) {
        old->next = *list;
        *list = old;
    }
    return old;
}

tp_status tp_outgrown_reserve_buffer(tp_outgrown **list, tp_gpu *gpu, tp_gpu_buffer *buffer, VkDeviceSize bytes,
                                     tp_memory_kind kind)
{
    if (bytes <= buffer->bytes)
        return TP_OK;
    bytes = TP_MAX(bytes, TP_MIN(2 * buffer->bytes, gpu->limits.maxStorageBufferRange));
    if (buffer->bytes) {
        tp_outgrown *old = add_entry(list);
        if (!old)
            return TP_ERROR_MEMORY;
        old->buffer = *buffer;
    } else {
        tp_gpu_buffer_finish(gpu, buffer); /* a failure may have left it half made */
    }
    return tp_gpu_buffer_init(gpu, buffer, bytes,
                              VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
                                  VK_BUFFER_USAGE_TRANSFER_DST_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT,
                              kind);
}

static uint32_t doubled_to(uint32_t needed, uint32_t had, uint32_t limit)
{
    return needed <= had ? had : TP_MAX(needed, TP_MIN(2 * had, limit));
}

tp_status tp_outgrown_reserve_image(tp_outgrown **list, tp_gpu *gpu, tp_gpu_image *image, VkFormat format,
                                    VkImageUsageFlags usage, VkExtent2D size)
{
    VkExtent2D had = image->view ? image->size : size;
    if (image->view && size.width <= had.width && size.height <= had.height)
        return TP_OK;
    if (image->view) {
        tp_outgrown *old = add_entry(list);
        if (!old)
            return TP_ERROR_MEMORY;
        old->image = *image;
    } else {
        tp_gpu_image_finish(gpu, image);
    }
    uint32_t limit = gpu->limits.maxImageDimension2D;
    tp_image_desc desc = {.format = format,
                          .width = doubled_to(size.width, had.width, limit),
                          .height = doubled_to(size.height, had.height, limit),
                          .layers = 1,
                          .usage = usage};
    return tp_gpu_image_init(gpu, image, &desc, TP_MEMORY_DEVICE);
}

void tp_outgrown_finish(tp_outgrown **list, tp_gpu *gpu)
{
    for (tp_outgrown *old; (old = *list); free(old)) {
        *list = old->next;
        tp_gpu_buffer_finish(gpu, &old->buffer);
        tp_gpu_image_finish(gpu, &old->image);
    }
}
