/* Which images can be shared. */
#include "interop/share/share.h"

enum {
    KNOWN_USAGE = TP_DEFAULT_IMAGE_USAGE | VK_IMAGE_USAGE_STORAGE_BIT | VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT |
                  VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT | VK_IMAGE_USAGE_INPUT_ATTACHMENT_BIT,
    CUBE_FACES = 6,
};

tp_extent tp_image_level_extent(const tp_image_desc *desc, uint32_t level)
{
    return (tp_extent){TP_MAX(desc->width >> level, 1), TP_MAX(desc->height >> level, 1),
                       desc->depth ? TP_MAX(desc->depth >> level, 1) : desc->layers, .volume = desc->depth > 0};
}

static tp_status resolve_layers(tp_image_desc *desc)
{
    bool cube = desc->flags & TP_IMAGE_CUBE;
    if (!desc->layers)
        desc->layers = cube ? CUBE_FACES : 1;
    if (desc->flags & TP_IMAGE_LINEAR && desc->layers > 1)
        return tp_fail(TP_ERROR_LIMIT, "a linear image has one layer, not %u", desc->layers);
    if (desc->depth && desc->layers > 1)
        return tp_fail(TP_ERROR_INVALID, "a 3D image has one layer, not %u", desc->layers);
    if (cube && desc->width != desc->height)
        return tp_fail(TP_ERROR_INVALID, "a cube map's faces are square, not %ux%u", desc->width, desc->height);
    if (cube && desc->layers != CUBE_FACES)
        return tp_fail(TP_ERROR_UNSUPPORTED, "a cube map has 6 layers, not %u; share several as an array image",
                       desc->layers);
    return TP_OK;
}

static tp_status resolve_levels(tp_image_desc *desc)
{
    uint32_t whole = 32 - (uint32_t)__builtin_clz(desc->width | desc->height | desc->depth);
    desc->levels = desc->levels == TP_ALL_LEVELS ? whole : TP_MAX(desc->levels, 1);
    if (desc->levels > TP_MIN(whole, TP_MAX_LEVELS))
        return tp_fail(TP_ERROR_LIMIT, "an image of that size has at most %u levels, not %u",
                       TP_MIN(whole, TP_MAX_LEVELS), desc->levels);
    if (desc->flags & TP_IMAGE_LINEAR && (desc->levels > 1 || desc->depth))
        return tp_fail(TP_ERROR_LIMIT, "a linear image is 2D, and has one level");
    /* CUDA imports such an image with no error, but at some sizes every layer after the first is then wrong. */
    if (desc->layers > 1 && desc->levels > 1 && desc->levels < whole)
        return tp_fail(TP_ERROR_UNSUPPORTED,
                       "CUDA and Vulkan space the layers differently in an image with part of a mip chain; "
                       "give it one level, or all %u (TP_ALL_LEVELS), not %u",
                       whole, desc->levels);
    return TP_OK;
}

tp_status tp_image_desc_resolve(tp_image_desc *desc, const tp_format **format)
{
    TP_TRY(tp_format_find(desc->format, format));
    if (!desc->width || !desc->height)
        return tp_fail(TP_ERROR_INVALID, "the image is empty: its size is %ux%u", desc->width, desc->height);
    if (desc->usage & ~(uint32_t)KNOWN_USAGE)
        return tp_fail(
            TP_ERROR_UNSUPPORTED,
            "the usage %#x cannot be shared; transfer, sampled, storage, and colour, depth and input attachment can",
            desc->usage);
    TP_TRY(resolve_layers(desc));
    return resolve_levels(desc);
}

bool tp_context_maps_optimal(const tp_context *context)
{
    return !tp_context_is_cuda(context) && context->gpu->physical.driver_id == VK_DRIVER_ID_MESA_LLVMPIPE;
}

static const void *find_in_chain(const VkImageCreateInfo *info, VkStructureType type)
{
    const VkBaseInStructure *next = info->pNext;
    while (next && next->sType != type)
        next = next->pNext;
    return next;
}

/* Whether the image may have a view in the format in which kernels see it. */
static bool allows_kernel_view(const VkImageCreateInfo *info, const tp_format *format)
{
    const VkImageFormatListCreateInfo *list = find_in_chain(info, VK_STRUCTURE_TYPE_IMAGE_FORMAT_LIST_CREATE_INFO);
    bool listed = !list || !list->viewFormatCount;
    for (uint32_t i = 0; list && i < list->viewFormatCount; i++)
        listed |= list->pViewFormats[i] == tp_format_for_kernels(format);
    return info->flags & VK_IMAGE_CREATE_MUTABLE_FORMAT_BIT && listed;
}

static tp_status check_info(const tp_context *context, const VkImageCreateInfo *info)
{
    const VkImageCreateFlags known_flags =
        VK_IMAGE_CREATE_MUTABLE_FORMAT_BIT | VK_IMAGE_CREATE_EXTENDED_USAGE_BIT | VK_IMAGE_CREATE_CUBE_COMPATIBLE_BIT;
    const VkExternalMemoryImageCreateInfo *external =
        find_in_chain(info, VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMAGE_CREATE_INFO);
    bool cuda = tp_context_is_cuda(context);
    if (info->sType != VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO || !info->usage || !info->extent.depth ||
        !info->arrayLayers || !info->mipLevels)
        return tp_fail(TP_ERROR_INVALID,
                       "that VkImageCreateInfo made no image: its sType is wrong, or its usage or a count is 0");
    if (info->imageType == VK_IMAGE_TYPE_1D)
        return tp_fail(TP_ERROR_UNSUPPORTED, "a 1D image cannot be shared; make it 2D, with a height of 1");
    if (info->samples != VK_SAMPLE_COUNT_1_BIT)
        return tp_fail(TP_ERROR_UNSUPPORTED,
                       "an image with %d samples cannot be shared; resolve it into one that has 1", (int)info->samples);
    if (info->sharingMode != VK_SHARING_MODE_EXCLUSIVE)
        return tp_fail(TP_ERROR_UNSUPPORTED, "the image's sharingMode must be VK_SHARING_MODE_EXCLUSIVE");
    if (info->flags & ~known_flags)
        return tp_fail(TP_ERROR_UNSUPPORTED,
                       "an image with the create flags %#x cannot be shared, as they may change where its texels are; "
                       "MUTABLE_FORMAT, EXTENDED_USAGE and CUBE_COMPATIBLE can",
                       info->flags & ~known_flags);
    if (cuda && !(external && external->handleTypes & TP_HANDLE_TYPE))
        return tp_fail(
            TP_ERROR_INVALID,
            "the image is not exportable; chain a VkExternalMemoryImageCreateInfo with OPAQUE_FD to its info");
    if (info->tiling != VK_IMAGE_TILING_LINEAR &&
        (info->tiling != VK_IMAGE_TILING_OPTIMAL || !(cuda || tp_context_maps_optimal(context))))
        return tp_fail(TP_ERROR_UNSUPPORTED, "the image's tiling must be %sVK_IMAGE_TILING_LINEAR here",
                       cuda ? "VK_IMAGE_TILING_OPTIMAL or " : "");
    return TP_OK;
}

tp_status tp_image_desc_from_info(const tp_context *context, const VkImageCreateInfo *info, tp_image_desc *desc)
{
    const tp_format *format;
    TP_TRY(check_info(context, info));
    TP_TRY(tp_format_find(info->format, &format));
    bool cuda = tp_context_is_cuda(context), linear = info->tiling == VK_IMAGE_TILING_LINEAR;
    *desc = (tp_image_desc){
        .struct_size = sizeof *desc,
        .format = info->format,
        .width = info->extent.width,
        .height = info->extent.height,
        .layers = info->arrayLayers,
        .usage = info->usage,
        .flags = (cuda && linear ? TP_IMAGE_LINEAR : 0) | (!cuda && !linear ? TP_IMAGE_MAPPED_OPTIMAL : 0) |
                 (info->flags & VK_IMAGE_CREATE_CUBE_COMPATIBLE_BIT ? TP_IMAGE_CUBE : 0) |
                 (allows_kernel_view(info, format) ? TP_IMAGE_MUTABLE : 0),
        .depth = info->imageType == VK_IMAGE_TYPE_3D ? info->extent.depth : 0,
        .levels = info->mipLevels,
    };
    return TP_OK;
}
