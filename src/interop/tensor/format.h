/* The image formats that can be shared. */
#pragma once

#include <tensorpane/context.h>

/* What a texel's numbers mean. */
typedef enum tp_encoding { TP_PLAIN, TP_UNORM, TP_SNORM } tp_encoding;

/* Several channels in one 32-bit word. */
typedef enum tp_packing { TP_UNPACKED, TP_PACKED_10_10_10_2, TP_PACKED_11_11_10 } tp_packing;

typedef struct tp_format {
    const char *name;
    uint32_t id; /* the VkFormat */
    tp_dtype dtype;
    uint32_t channels; /* in memory, so 1 if it is packed */
    tp_encoding encoding;
    bool bgra;
    tp_packing packing;
} tp_format;

tp_status tp_format_find(uint32_t id, const tp_format **format);

/* The unsigned integer format that holds 1, 2 or 4 channels of 1, 2 or 4 bytes, whatever their bits mean. */
const tp_format *tp_format_raw(size_t bytes, uint32_t channels);

static inline bool tp_format_is_bgra(uint32_t id)
{
    return id == TP_FORMAT_BGRA8 || id == TP_FORMAT_BGRA8_SRGB;
}

static inline bool tp_format_is_depth(uint32_t id)
{
    return id == TP_FORMAT_D16 || id == TP_FORMAT_D32F;
}

/* The most channels that a tensor copied to or from this format can have. Packed formats count as unpacked. */
static inline uint32_t tp_format_tensor_channels(const tp_format *format)
{
    return format->packing == TP_PACKED_10_10_10_2 ? 4 : format->packing ? 3 : format->channels;
}

/* Whether a kernel's texture reads floats, which can be filtered. */
static inline bool tp_format_is_filterable(const tp_format *format)
{
    return !format->packing && (format->encoding != TP_PLAIN || format->dtype == TP_F16 || format->dtype == TP_F32);
}

/* The VkFormat in which a kernel sees the texels. CUDA does not decode sRGB, swap red and blue, or unpack. */
static inline uint32_t tp_format_for_kernels(const tp_format *format)
{
    if (format->packing)
        return TP_FORMAT_R32UI;
    return format->bgra || format->id == TP_FORMAT_RGBA8_SRGB ? TP_FORMAT_RGBA8 : format->id;
}

static inline uint32_t tp_format_bytes(const tp_format *format)
{
    return (uint32_t)tp_dtype_size(format->dtype) * format->channels;
}
