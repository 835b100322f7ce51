#include "tensor/format.h"

#include "tensor/tensor.h"

/* clang-format off */
#define FORMAT(name, dtype, channels, unorm, bgra) {#name, TP_FORMAT_##name, dtype, channels, unorm, bgra}
#define FAMILY(suffix, dtype, unorm)            \
    FORMAT(R##suffix, dtype, 1, unorm, false),  \
    FORMAT(RG##suffix, dtype, 2, unorm, false), \
    FORMAT(RGBA##suffix, dtype, 4, unorm, false)

static const tp_format formats[] = {
    FAMILY(8UI, TP_U8, false), /* tp_format_raw counts on the first three families */
    FAMILY(16UI, TP_U16, false),
    FAMILY(32UI, TP_U32, false),
    FAMILY(32I, TP_I32, false),
    FAMILY(8, TP_U8, true),
    FAMILY(16, TP_U16, true),
    FAMILY(16F, TP_F16, false),
    FAMILY(32F, TP_F32, false),
    FORMAT(RGBA8_SRGB, TP_U8, 4, true, false),
    FORMAT(BGRA8, TP_U8, 4, true, true),
    FORMAT(BGRA8_SRGB, TP_U8, 4, true, true),
};
/* clang-format on */

/* VK_FORMAT_D16_UNORM to VK_FORMAT_D32_SFLOAT_S8_UINT */
enum { FIRST_DEPTH_FORMAT = 124, LAST_DEPTH_FORMAT = 130 };

tp_status tp_format_find(uint32_t id, const tp_format **format)
{
    for (size_t i = 0; i < TP_COUNT(formats); i++)
        if (formats[i].id == id) {
            *format = &formats[i];
            return TP_OK;
        }
    if (id >= FIRST_DEPTH_FORMAT && id <= LAST_DEPTH_FORMAT)
        return tp_fail(TP_ERROR_UNSUPPORTED, "a depth or stencil image cannot be shared; copy it into a shared buffer "
                                             "with vkCmdCopyImageToBuffer");
    return tp_fail(TP_ERROR_UNSUPPORTED, "VkFormat %u cannot be shared; use one of TP_FORMAT_*", id);
}

const tp_format *tp_format_raw(size_t bytes, uint32_t channels)
{
    return &formats[bytes / 2 * 3 + channels / 2];
}
