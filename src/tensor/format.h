/* The image formats that can be shared. */
#ifndef TP_FORMAT_H
#define TP_FORMAT_H

#include <tensorpane/context.h>

typedef struct tp_format {
    const char *name;
    uint32_t id; /* the VkFormat */
    tp_dtype dtype;
    uint32_t channels;
    bool unorm;
    bool bgra;
} tp_format;

tp_status tp_format_find(uint32_t id, const tp_format **format);

/* The unsigned integer format that holds 1 or 4 channels of 1, 2 or 4 bytes, whatever their bits mean. */
const tp_format *tp_format_raw(size_t bytes, uint32_t channels);

static inline bool tp_format_is_bgra(uint32_t id)
{
    return id == TP_FORMAT_BGRA8 || id == TP_FORMAT_BGRA8_SRGB;
}

/* The VkFormat in which a kernel sees the texels. CUDA neither decodes sRGB nor swaps red and blue. */
static inline uint32_t tp_format_for_kernels(const tp_format *format)
{
    return format->bgra || format->id == TP_FORMAT_RGBA8_SRGB ? TP_FORMAT_RGBA8 : format->id;
}

static inline uint32_t tp_format_bytes(const tp_format *format)
{
    return (uint32_t)tp_dtype_size(format->dtype) * format->channels;
}

#endif
