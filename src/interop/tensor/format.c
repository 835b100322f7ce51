#include "interop/tensor/format.h"

#include "interop/tensor/tensor.h"

#include <strings.h>

/* clang-format off */
#define FORMAT(name, ...) {#name, TP_FORMAT_##name, __VA_ARGS__}
#define FAMILY(suffix, dtype, encoding)     \
    FORMAT(R##suffix, dtype, 1, encoding),  \
    FORMAT(RG##suffix, dtype, 2, encoding), \
    FORMAT(RGBA##suffix, dtype, 4, encoding)

static const tp_format formats[] = {
    FAMILY(8UI, TP_U8, TP_PLAIN), /* tp_format_raw counts on the first three families */
    FAMILY(16UI, TP_U16, TP_PLAIN),
    FAMILY(32UI, TP_U32, TP_PLAIN),
    FAMILY(8I, TP_I8, TP_PLAIN),
    FAMILY(16I, TP_I16, TP_PLAIN),
    FAMILY(32I, TP_I32, TP_PLAIN),
    FAMILY(8, TP_U8, TP_UNORM),
    FAMILY(16, TP_U16, TP_UNORM),
    FAMILY(8_SNORM, TP_I8, TP_SNORM),
    FAMILY(16_SNORM, TP_I16, TP_SNORM),
    FAMILY(16F, TP_F16, TP_PLAIN),
    FAMILY(32F, TP_F32, TP_PLAIN),
    FORMAT(RGBA8_SRGB, TP_U8, 4, TP_UNORM),
    FORMAT(BGRA8, TP_U8, 4, TP_UNORM, .bgra = true),
    FORMAT(BGRA8_SRGB, TP_U8, 4, TP_UNORM, .bgra = true),
    FORMAT(A2B10G10R10, TP_U32, 1, TP_UNORM, .packing = TP_PACKED_10_10_10_2),
    FORMAT(B10G11R11F, TP_U32, 1, TP_PLAIN, .packing = TP_PACKED_11_11_10),
    FORMAT(D16, TP_U16, 1, TP_UNORM),
    FORMAT(D32F, TP_F32, 1, TP_PLAIN),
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
        return tp_fail(TP_ERROR_UNSUPPORTED, "a stencil or 24-bit depth image cannot be shared; use D32_SFLOAT or "
                                             "D16_UNORM, or copy it into a shared buffer with vkCmdCopyImageToBuffer");
    return tp_fail(TP_ERROR_UNSUPPORTED,
                   "VkFormat %u cannot be shared; use one of TP_FORMAT_*, with OpenGL too, and for RGB an RGBA format",
                   id);
}

tp_status tp_format_from_name(const char *name, uint32_t *format)
{
    TP_ENTER();
    TP_REQUIRE(name);
    TP_REQUIRE(format);
    for (size_t i = 0; i < TP_COUNT(formats); i++)
        if (strcasecmp(formats[i].name, name) == 0) {
            *format = formats[i].id;
            return TP_OK;
        }
    return tp_fail(
        TP_ERROR_INVALID,
        "there is no format '%.40s'; there are r, rg and rgba with 8, 16, 16f, 32f, 8ui, 16ui, 32ui, 8i, 16i, "
        "32i, 8_snorm or 16_snorm, and rgba8_srgb, bgra8, bgra8_srgb, a2b10g10r10, b10g11r11f, d16 and d32f",
        name);
}

const tp_format *tp_format_raw(size_t bytes, uint32_t channels)
{
    return &formats[bytes / 2 * 3 + channels / 2];
}
