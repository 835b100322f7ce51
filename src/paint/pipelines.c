/* Making and destroying a painter. */
#include "paint/painter.h"

#include <stdlib.h>
#include <string.h>

/* The build writes each shader's SPIR-V as a list of numbers. */
static const uint32_t measure_code[] = {
#include "measure.comp.inc"
};
static const uint32_t resolve_code[] = {
#include "resolve.comp.inc"
};
static const uint32_t histogram_code[] = {
#include "histogram.comp.inc"
};
static const uint32_t overlay_code[] = {
#include "overlay.comp.inc"
};
static const uint32_t paint_code[] = {
#include "paint.comp.inc"
};

static const struct {
    const uint32_t *code;
    size_t bytes;
    const char *name;
} shaders[TP_PASS_COUNT] = {
    [TP_PASS_MEASURE] = {measure_code, sizeof measure_code, "measure"},
    [TP_PASS_RESOLVE] = {resolve_code, sizeof resolve_code, "resolve"},
    [TP_PASS_HISTOGRAM] = {histogram_code, sizeof histogram_code, "histogram"},
    [TP_PASS_PAINT] = {paint_code, sizeof paint_code, "paint"},
    [TP_PASS_OVERLAY] = {overlay_code, sizeof overlay_code, "overlay"},
};

_Static_assert(sizeof(struct tp_paint_params) <= 128, "no device has to take more push constants");

static tp_status create_layout(tp_painter *painter)
{
    tp_gpu *gpu = painter->context->gpu;
    const VkDescriptorSetLayoutBinding bindings[] = {
        {0, VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE, 1, VK_SHADER_STAGE_COMPUTE_BIT, NULL},
        {1, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT, NULL},
        {2, VK_DESCRIPTOR_TYPE_STORAGE_IMAGE, 1, VK_SHADER_STAGE_COMPUTE_BIT, NULL},
    };
    /* Pushed descriptors live in the command buffer, so the painter need not know when that has run. */
    VkDescriptorSetLayoutCreateInfo set = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
        .flags = VK_DESCRIPTOR_SET_LAYOUT_CREATE_PUSH_DESCRIPTOR_BIT_KHR,
        .bindingCount = TP_COUNT(bindings),
        .pBindings = bindings,
    };
    TP_TRY(TP_VK(gpu, vkCreateDescriptorSetLayout, &set, NULL, &painter->set_layout));
    VkPipelineLayoutCreateInfo layout = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
        .setLayoutCount = 1,
        .pSetLayouts = &painter->set_layout,
        .pushConstantRangeCount = 1,
        .pPushConstantRanges = &(VkPushConstantRange){VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(struct tp_paint_params)},
    };
    return TP_VK(gpu, vkCreatePipelineLayout, &layout, NULL, &painter->layout);
}

/* A variant with no channels is the pipeline for any picture. */
static tp_status create_pipeline(tp_painter *painter, const tp_variant *variant, VkPipeline *pipeline)
{
    static const VkSpecializationMapEntry constants[] = {{0, offsetof(tp_variant, flags), sizeof(uint32_t)},
                                                         {1, offsetof(tp_variant, type), sizeof(uint32_t)},
                                                         {2, offsetof(tp_variant, channels), sizeof(uint32_t)},
                                                         {3, offsetof(tp_variant, wide), sizeof(uint32_t)}};
    tp_gpu *gpu = painter->context->gpu;
    tp_pass pass = variant->pass;
    VkShaderModuleCreateInfo module = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                       .codeSize = shaders[pass].bytes,
                                       .pCode = shaders[pass].code};
    VkComputePipelineCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                  .pName = "main",
                  .pSpecializationInfo =
                      &(VkSpecializationInfo){TP_COUNT(constants), constants, sizeof *variant, variant}},
        .layout = painter->layout,
    };
    TP_TRY(TP_VK(gpu, vkCreateShaderModule, &module, NULL, &info.stage.module));
    tp_status status = TP_VK(gpu, vkCreateComputePipelines, VK_NULL_HANDLE, 1, &info, NULL, pipeline);
    gpu->vk.vkDestroyShaderModule(gpu->device, info.stage.module, NULL);
    if (status == TP_OK)
        tp_gpu_name(gpu, VK_OBJECT_TYPE_PIPELINE, *pipeline, "tensorpane %s", shaders[pass].name);
    return status;
}

static tp_status create_pipelines(tp_painter *painter, bool wide)
{
    for (tp_pass pass = 0; pass < (wide ? TP_PASS_OVERLAY : TP_PASS_COUNT); pass++)
        if (!painter->pipelines[wide][pass])
            TP_TRY(
                create_pipeline(painter, &(tp_variant){.wide = wide, .pass = pass}, &painter->pipelines[wide][pass]));
    return TP_OK;
}

tp_status tp_painter_prepare_wide(tp_painter *painter)
{
    return create_pipelines(painter, true);
}

VkPipeline tp_painter_pipeline(tp_painter *painter, tp_pass pass, const struct tp_paint_params *params, uint64_t work)
{
    const uint64_t worth_compiling = 1 << 17;
    bool wide = (params->type >> 8 & 255) == 64;
    if (!painter->context->gpu->physical.software || work < worth_compiling)
        return painter->pipelines[wide][pass];
    tp_variant wanted = {params->flags & ~(TP_PAINT_LOW_SET | TP_PAINT_HIGH_SET), params->type, params->channels, wide,
                         pass};
    for (uint32_t i = 0; i < painter->variant_count; i++)
        if (memcmp(&painter->variants[i], &wanted, offsetof(tp_variant, pipeline)) == 0)
            return painter->variants[i].pipeline;
    if (painter->variant_count == TP_MAX_VARIANTS || create_pipeline(painter, &wanted, &wanted.pipeline) != TP_OK)
        return painter->pipelines[wide][pass];
    painter->variants[painter->variant_count++] = wanted;
    return wanted.pipeline;
}

tp_status tp_painter_create(tp_context *context, tp_painter **out)
{
    TP_ENTER();
    TP_REQUIRE_AS(out, "painter");
    *out = NULL;
    TP_REQUIRE(context);
    if (context->gpu->lacks_for_painter)
        return tp_fail(TP_ERROR_UNSUPPORTED, "the painter needs %s, which is not enabled on %s",
                       context->gpu->lacks_for_painter, context->gpu->physical.name);
    tp_painter *painter = tp_alloc(sizeof *painter);
    if (!painter)
        return TP_ERROR_MEMORY;
    painter->context = tp_context_retain(context);
    tp_status status = create_layout(painter);
    if (status == TP_OK)
        status = create_pipelines(painter, false);
    if (status == TP_OK)
        *out = painter;
    else
        tp_painter_destroy(painter);
    return status;
}

void tp_painter_destroy(tp_painter *painter)
{
    TP_ENTER();
    if (!painter || !tp_render_state_destroy(painter))
        return;
    tp_gpu *gpu = painter->context->gpu;
    while (painter->outgrown) {
        tp_outgrown *old = painter->outgrown;
        painter->outgrown = old->next;
        tp_gpu_buffer_finish(gpu, &old->buffer);
        tp_gpu_image_finish(gpu, &old->image);
        free(old);
    }
    tp_gpu_buffer_finish(gpu, &painter->scratch);
    tp_gpu_image_finish(gpu, &painter->intermediate);
    for (int wide = 0; wide < 2; wide++)
        for (tp_pass pass = 0; pass < TP_PASS_COUNT; pass++)
            gpu->vk.vkDestroyPipeline(gpu->device, painter->pipelines[wide][pass], NULL);
    for (uint32_t i = 0; i < painter->variant_count; i++)
        gpu->vk.vkDestroyPipeline(gpu->device, painter->variants[i].pipeline, NULL);
    gpu->vk.vkDestroyPipelineLayout(gpu->device, painter->layout, NULL);
    gpu->vk.vkDestroyDescriptorSetLayout(gpu->device, painter->set_layout, NULL);
    tp_context_destroy(painter->context);
    free(painter);
}
