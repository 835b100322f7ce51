/* Making and destroying a painter. */
#include "picture/paint/painter.h"

#include <stdlib.h>
#include <string.h>

/* The build writes each shader's SPIR-V as a list of numbers. */
static const uint32_t measure_code[] = {
#include "measure.comp.inc"
};
static const uint32_t measure_run_code[] = {
#include "measure_run.comp.inc"
};
static const uint32_t resolve_code[] = {
#include "resolve.comp.inc"
};
static const uint32_t histogram_code[] = {
#include "histogram.comp.inc"
};
static const uint32_t osd_code[] = {
#include "osd.comp.inc"
};
static const uint32_t measure_layers_code[] = {
#include "measure_layers.comp.inc"
};
static const uint32_t strokes_code[] = {
#include "strokes.comp.inc"
};
static const uint32_t percentile_code[] = {
#include "percentile.comp.inc"
};
static const uint32_t percentile_small_code[] = {
#include "percentile_small.comp.inc"
};
static const uint32_t probe_code[] = {
#include "probe.comp.inc"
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
    [TP_PASS_PERCENTILE] = {percentile_code, sizeof percentile_code, "percentile"},
    [TP_PASS_PERCENTILE_SMALL] = {percentile_small_code, sizeof percentile_small_code, "percentile small"},
    [TP_PASS_PROBE] = {probe_code, sizeof probe_code, "probe"},
    [TP_PASS_MEASURE_RUN] = {measure_run_code, sizeof measure_run_code, "measure run"},
    [TP_PASS_MEASURE_LAYERS] = {measure_layers_code, sizeof measure_layers_code, "measure layers"},
    [TP_PASS_STROKES] = {strokes_code, sizeof strokes_code, "strokes"},
    [TP_PASS_OSD] = {osd_code, sizeof osd_code, "osd"},
};

_Static_assert(sizeof(struct tp_paint_params) <= 128, "no device has to take more push constants");

static tp_status create_layout(tp_painter *painter)
{
    tp_gpu *gpu = painter->context->gpu;
    const VkDescriptorSetLayoutBinding bindings[] = {
        {0, VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE, 1, VK_SHADER_STAGE_COMPUTE_BIT, NULL},
        {1, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT, NULL},
        {2, VK_DESCRIPTOR_TYPE_STORAGE_IMAGE, 1, VK_SHADER_STAGE_COMPUTE_BIT, NULL},
        {3, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT, NULL},
        {4, VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT, NULL},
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

/* A variant with no channels is a general pipeline. */
static tp_status create_pipeline(tp_painter *painter, const tp_view_shader *shader, const tp_variant *variant,
                                 VkPipeline *pipeline)
{
    static const VkSpecializationMapEntry constants[] = {
        {0, offsetof(tp_variant, flags), sizeof(uint32_t)},    {1, offsetof(tp_variant, type), sizeof(uint32_t)},
        {2, offsetof(tp_variant, channels), sizeof(uint32_t)}, {3, offsetof(tp_variant, values), sizeof(uint32_t)},
        {4, offsetof(tp_variant, layered), sizeof(uint32_t)},  {5, offsetof(tp_variant, extras), sizeof(uint32_t)},
        {6, offsetof(tp_variant, loops), sizeof(uint32_t)}};
    tp_gpu *gpu = painter->context->gpu;
    tp_pass pass = variant->pass;
    VkShaderModuleCreateInfo module = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                       .codeSize = shader ? shader->bytes : shaders[pass].bytes,
                                       .pCode = shader ? shader->code : shaders[pass].code};
    VkComputePipelineCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .flags = VK_PIPELINE_CREATE_DISPATCH_BASE_BIT,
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

static bool finds_percentiles(tp_pass pass)
{
    return pass == TP_PASS_PERCENTILE || pass == TP_PASS_PERCENTILE_SMALL;
}

/* The EXTRAS code can double the time of a pass, so a pass gets it only for the options that it acts on. Only the
 * resolve pass acts on a scale, unless the scale is logarithmic or the picture has a mean or a std. */
static bool needs_extras(tp_pass pass, uint32_t flags)
{
    bool searches = pass == TP_PASS_MEASURE || finds_percentiles(pass);
    uint32_t options =
        TP_PAINT_MASKED | TP_PAINT_LOG | (searches ? 0 : TP_PAINT_TABLE | TP_PAINT_SLICED | TP_PAINT_OVERLAY_REDUCED);
    options |= pass == TP_PASS_HISTOGRAM ? TP_PAINT_STROKES : 0;
    return flags & options || (flags & TP_PAINT_SCALED && (pass == TP_PASS_RESOLVE || flags & TP_PAINT_DENORMALISE));
}

/* The general pipeline for a pass over such a picture. A GPU saves a tenth of its time if it knows the type, so the
 * commonest type has its own. */
static tp_variant general_variant(const tp_gpu *gpu, const tp_view_shader *shader, tp_pass pass,
                                  const struct tp_paint_params *params)
{
    bool typed = pass < TP_PASS_MEASURE_LAYERS;
    uint32_t bits = params->type >> 8 & 255;
    uint32_t packed = bits > 64 ? TP_VALUES_COMPLEX128 : bits == 64 ? TP_VALUES_WIDE : TP_VALUES_NARROW;
    bool is_f32 = params->type == tp_paint_type(TP_F32);
    return (tp_variant){.type = typed && is_f32 && !gpu->physical.software ? params->type : 0,
                        .values = typed && params->flags & TP_PAINT_PACKED ? packed : TP_VALUES_IN_TEXELS,
                        .layered = pass == TP_PASS_PAINT && params->flags & (TP_PAINT_OVERLAY | TP_PAINT_STROKES),
                        .extras = typed && needs_extras(pass, params->flags),
                        .loops = shader && shader->has_loops,
                        .pass = pass};
}

static VkPipeline *find_general(tp_pipelines *pipelines, const tp_variant *variant)
{
    return &pipelines->general[!!variant->type << 4 | variant->values << 2 | variant->layered << 1 | variant->extras]
                              [variant->pass];
}

tp_status tp_painter_prepare_pass(tp_painter *painter, tp_view_shader *shader, tp_pass pass,
                                  const struct tp_paint_params *params)
{
    tp_variant variant = general_variant(painter->context->gpu, shader, pass, params);
    VkPipeline *pipeline = find_general(shader ? &shader->pipelines : &painter->pipelines, &variant);
    return *pipeline ? TP_OK : create_pipeline(painter, shader, &variant, pipeline);
}

/* Those for the usual picture, which has up to 32 bits, no layers and no shader. */
static tp_status create_common(tp_painter *painter)
{
    const struct tp_paint_params kinds[] = {{0}, {.type = tp_paint_type(TP_F32)}};
    for (tp_pass pass = 0; pass <= TP_PASS_PAINT; pass++)
        for (size_t i = 0; i < TP_COUNT(kinds); i++)
            TP_TRY(tp_painter_prepare_pass(painter, NULL, pass, &kinds[i]));
    return tp_painter_prepare_pass(painter, NULL, TP_PASS_OSD, &(struct tp_paint_params){0});
}

static bool needs_pass(const tp_paint_input *input, tp_pass pass, const struct tp_paint_params *params)
{
    switch (pass) {
    case TP_PASS_PERCENTILE:
    case TP_PASS_PERCENTILE_SMALL: return params->flags & TP_PAINT_ROBUST && pass == tp_paint_percentile_pass(params);
    case TP_PASS_MEASURE:
    case TP_PASS_MEASURE_RUN: return pass == tp_paint_measure_pass(input, params);
    case TP_PASS_HISTOGRAM: return input->statistics;
    case TP_PASS_MEASURE_LAYERS: return params->flags & (TP_PAINT_OVERLAY | TP_PAINT_TABLE);
    case TP_PASS_STROKES: return params->flags & TP_PAINT_STROKES;
    default: return pass < TP_PASS_PAINT;
    }
}

/* Of all the passes, only painting depends on the view. */
tp_status tp_painter_prepare(tp_painter *painter, const tp_paint_input *input, const struct tp_paint_params *params)
{
    struct tp_paint_params measuring;
    tp_paint_params_init(&measuring, input);
    for (tp_pass pass = 0; pass < TP_PASS_COUNT; pass++)
        if (needs_pass(input, pass, &measuring))
            TP_TRY(tp_painter_prepare_pass(painter, NULL, pass, &measuring));
    return tp_painter_prepare_pass(painter, input->shader, TP_PASS_PAINT, params);
}

VkPipeline tp_painter_pipeline(tp_painter *painter, tp_view_shader *shader, tp_pass pass,
                               const struct tp_paint_params *params, uint64_t work)
{
    const uint64_t worth_compiling = 1 << 17, large_shader_steps = 4000;
    tp_pipelines *made = shader ? &shader->pipelines : &painter->pipelines;
    tp_variant wanted = general_variant(painter->context->gpu, shader, pass, params);
    VkPipeline general = *find_general(made, &wanted);
    /* lavapipe compiles a pipeline's code at its first use, and a large shader's general one takes far longer. */
    bool is_large = shader && shader->steps > large_shader_steps;
    if (!painter->context->gpu->physical.software || (work < worth_compiling && !is_large))
        return general;
    wanted.flags = params->flags & ~(TP_PAINT_LOW_SET | TP_PAINT_HIGH_SET);
    wanted.type = params->type;
    wanted.channels = params->channels;
    for (uint32_t i = 0; i < made->variant_count; i++)
        if (memcmp(&made->variants[i], &wanted, offsetof(tp_variant, pipeline)) == 0)
            return made->variants[i].pipeline;
    if (made->variant_count == TP_MAX_VARIANTS || create_pipeline(painter, shader, &wanted, &wanted.pipeline) != TP_OK)
        return general;
    made->variants[made->variant_count++] = wanted;
    return wanted.pipeline;
}

void tp_pipelines_finish(tp_pipelines *pipelines, tp_gpu *gpu)
{
    for (size_t kind = 0; kind < TP_COUNT(pipelines->general); kind++)
        for (tp_pass pass = 0; pass < TP_PASS_COUNT; pass++)
            gpu->vk.vkDestroyPipeline(gpu->device, pipelines->general[kind][pass], NULL);
    for (uint32_t i = 0; i < pipelines->variant_count; i++)
        gpu->vk.vkDestroyPipeline(gpu->device, pipelines->variants[i].pipeline, NULL);
}

tp_status tp_painter_create(tp_context *context, tp_painter **out)
{
    TP_ENTER();
    TP_REQUIRE_OUT(out, "painter");
    TP_REQUIRE(context);
    if (context->gpu->lacks_extra)
        return tp_fail(TP_ERROR_UNSUPPORTED, "the painter needs %s, which is not enabled on %s",
                       context->gpu->lacks_extra, context->gpu->physical.name);
    TP_NEW(tp_painter, painter);
    painter->context = tp_context_retain(context);
    TP_TRY_OR(create_layout(painter), tp_painter_destroy(painter));
    TP_TRY_OR(create_common(painter), tp_painter_destroy(painter));
    *out = painter;
    return TP_OK;
}

void tp_painter_destroy(tp_painter *painter)
{
    TP_ENTER();
    if (!painter || !tp_render_state_destroy(painter))
        return;
    tp_gpu *gpu = painter->context->gpu;
    tp_outgrown_finish(&painter->outgrown, gpu);
    tp_gpu_buffer_finish(gpu, &painter->scratch);
    tp_gpu_buffer_finish(gpu, &painter->marks);
    tp_gpu_buffer_finish(gpu, &painter->overran);
    for (int i = 0; i < TP_REMEMBERED_RINGS; i++)
        tp_gpu_buffer_finish(gpu, &painter->choices[i].buffer);
    tp_gpu_image_finish(gpu, &painter->intermediate);
    tp_pipelines_finish(&painter->pipelines, gpu);
    for (int i = 0; i < TP_MAX_VIEW_SHADERS; i++)
        tp_view_shader_destroy(painter->shaders[i], gpu);
    gpu->vk.vkDestroyPipelineLayout(gpu->device, painter->layout, NULL);
    gpu->vk.vkDestroyDescriptorSetLayout(gpu->device, painter->set_layout, NULL);
    tp_context_destroy(painter->context);
    free(painter);
}
