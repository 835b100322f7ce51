/* Recording one pass: whole, or in slices that a pacer submits and times. */
#include "picture/paint/painter.h"

#include <math.h>
#include <sched.h>
#include <stdio.h>

enum {
    COMPUTE = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
    TRANSFER = VK_PIPELINE_STAGE_TRANSFER_BIT,
    SOFTWARE_PATIENCE = 6,   /* times the usual */
    MAX_SOFTWARE_CORES = 16, /* that lavapipe uses */
    TRIAL_SHARE = 10,        /* a picture is tried for this part of its limit before it is judged */
};

static _Atomic int core_count;

double tp_slice_steps(const tp_gpu *gpu)
{
    if (!gpu->physical.software)
        return gpu->physical.discrete ? 0x1p38 : 0x1p35;
    cpu_set_t cores;
    if (!core_count)
        core_count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : MAX_SOFTWARE_CORES;
    return 0x1p29 * TP_MIN(core_count, MAX_SOFTWARE_CORES);
}

static tp_timeout patience_for(const tp_gpu *gpu)
{
    return tp_timeout_start(gpu->timeout_ms * (gpu->physical.software ? SOFTWARE_PATIENCE : 1));
}

tp_status tp_paint_wait(tp_gpu *gpu, tp_vk_point point)
{
    tp_timeout timeout = patience_for(gpu);
    return tp_gpu_wait_within(gpu, point, &timeout);
}

static void bind_pass(tp_commands to, tp_pass pass, tp_bindings bound, const struct tp_paint_params *params,
                      uint64_t texels)
{
    tp_painter *painter = to.painter;
    const struct VolkDeviceTable *vk = &painter->context->gpu->vk;
    const VkDescriptorImageInfo values = {VK_NULL_HANDLE, bound.values, VK_IMAGE_LAYOUT_GENERAL};
    const VkDescriptorImageInfo pixels = {VK_NULL_HANDLE, bound.target, VK_IMAGE_LAYOUT_GENERAL};
    const VkDescriptorBufferInfo header = {bound.scratch, TP_HEADER_OFFSET, VK_WHOLE_SIZE};
    const VkDescriptorBufferInfo layers = {bound.scratch, 0, sizeof(struct tp_paint_layers)};
    const VkDescriptorBufferInfo searches = {bound.scratch, tp_paint_searches_offset(params), VK_WHOLE_SIZE};
    const VkDescriptorBufferInfo own = {bound.own, 0, VK_WHOLE_SIZE}, squares = {bound.squares, 0, VK_WHOLE_SIZE};
    VkWriteDescriptorSet writes[] = {
        {.descriptorType = VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE, .pImageInfo = &values},
        {.descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, .pBufferInfo = bound.squares ? &squares : &header},
        {.descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_IMAGE, .pImageInfo = &pixels},
        {.descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
         .pBufferInfo = pass == TP_PASS_PERCENTILE ? &searches : &own},
        {.descriptorType = VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, .pBufferInfo = &layers},
    };
    uint32_t count = 0;
    for (uint32_t i = 0; i < TP_COUNT(writes); i++) {
        writes[i].sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET;
        writes[i].dstBinding = i;
        writes[i].descriptorCount = 1;
        if (writes[i].pImageInfo ? writes[i].pImageInfo->imageView != NULL : writes[i].pBufferInfo->buffer != NULL)
            writes[count++] = writes[i];
    }
    vk->vkCmdBindPipeline(to.cmd, VK_PIPELINE_BIND_POINT_COMPUTE,
                          tp_painter_pipeline(painter, bound.shader, pass, params, texels));
    vk->vkCmdPushDescriptorSetKHR(to.cmd, VK_PIPELINE_BIND_POINT_COMPUTE, painter->layout, 0, count, writes);
    vk->vkCmdPushConstants(to.cmd, painter->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof *params, params);
}

/* Runs what has been recorded, and starts recording again. *took_ns leaves out any suspension. */
static tp_status flush(tp_gpu *gpu, tp_pacer *pacer, uint64_t *took_ns)
{
    tp_timeout timeout = patience_for(gpu);
    uint64_t had_ns = timeout.left;
    pacer->broken = true;
    TP_TRY(tp_recorder_submit(gpu, pacer->recorder, &(tp_points){0}, &(tp_points){0}));
    TP_TRY(tp_gpu_wait_within(gpu, pacer->recorder->done, &timeout));
    tp_timeout_next_ms(&timeout);
    *took_ns = had_ns - timeout.left;
    pacer->waited_ns += *took_ns;
    TP_TRY(tp_recorder_begin(gpu, pacer->recorder));
    pacer->broken = false;
    pacer->steps = 0;
    return TP_OK;
}

/* Runs one slice of a bound pass. TP_FULL if it is a view shader's, and a pixel ran out of steps. */
static tp_status run_slice(tp_commands to, tp_bindings bound, VkRect2D groups, uint64_t *took_ns)
{
    tp_gpu *gpu = to.painter->context->gpu;
    const tp_gpu_buffer *overran = &to.painter->overran;
    bool loops = bound.shader && bound.shader->has_loops;
    gpu->vk.vkCmdDispatchBase(to.cmd, (uint32_t)groups.offset.x, (uint32_t)groups.offset.y, 0, groups.extent.width,
                              groups.extent.height, 1);
    tp_cmd_barrier(gpu, to.cmd, COMPUTE, COMPUTE | TRANSFER);
    if (loops) {
        VkBufferCopy word = {TP_HEADER_OFFSET + offsetof(struct tp_paint_header, overran), 0, sizeof(uint32_t)};
        gpu->vk.vkCmdCopyBuffer(to.cmd, bound.scratch, overran->handle, 1, &word);
        tp_cmd_barrier(gpu, to.cmd, TRANSFER, COMPUTE | TRANSFER | VK_PIPELINE_STAGE_HOST_BIT);
    }
    TP_TRY(flush(gpu, to.pacer, took_ns));
    return loops && *(const uint32_t *)overran->memory.mapped ? TP_FULL : TP_OK;
}

static tp_status give_up(const tp_gpu *gpu, tp_pacer *pacer, tp_pass pass, bool shaded, double ns)
{
    const char *what = pass == TP_PASS_STROKES ? "drawing the boxes, lines and points"
                       : pass != TP_PASS_PAINT ? "finding the range"
                       : shaded                ? "the shader"
                                               : "colouring the picture";
    pacer->gave_up = true;
    return tp_fail(TP_ERROR_LIMIT, "%s would take about %.0f s on the %s, and the limit is %g s", what, ceil(ns / 1e9),
                   gpu->physical.software ? "CPU" : "GPU", pacer->limit_ms / 1e3);
}

/* A step through `count` slices that visits each once, and spreads any first few over the whole picture. */
static uint64_t golden_stride(uint64_t count)
{
    for (uint64_t stride = (uint64_t)((double)count * 0.618) + 1;; stride++) {
        uint64_t divisor = stride;
        for (uint64_t rest = count, was; rest; divisor = was)
            rest = divisor % (was = rest);
        if (divisor == 1)
            return stride;
    }
}

/* Only the paint pass can be cut within a row of workgroups. The others number theirs by gl_NumWorkGroups.x. */
static tp_status run_slices(tp_commands to, tp_pass pass, tp_bindings bound, const struct tp_paint_params *params,
                            tp_pass_work work, VkExtent2D groups)
{
    tp_gpu *gpu = to.painter->context->gpu;
    tp_pacer *pacer = to.pacer;
    double fitting = fmax(tp_slice_steps(gpu) / (work.steps * TP_GROUP_WIDTH * TP_GROUP_HEIGHT), 1);
    uint32_t width = pass == TP_PASS_PAINT ? (uint32_t)fmin(fitting, groups.width) : groups.width;
    uint32_t height = (uint32_t)fmin(fmax(fitting / width, 1), groups.height);
    uint64_t columns = TP_DIV_UP(groups.width, width), count = columns * TP_DIV_UP(groups.height, height);
    uint64_t stride = golden_stride(count), limit_ns = (uint64_t)pacer->limit_ms * TP_NS_PER_MS, pass_ns = 0, took_ns;
    for (uint64_t done = 0; done < count; done++) {
        uint64_t slice = done * stride % count;
        uint32_t x = (uint32_t)(slice % columns) * width, y = (uint32_t)(slice / columns) * height;
        VkRect2D part = {{(int32_t)x, (int32_t)y},
                         {TP_MIN(width, groups.width - x), TP_MIN(height, groups.height - y)}};
        bind_pass(to, pass, bound, params, work.texels);
        TP_TRY(run_slice(to, bound, part, &took_ns));
        if (done == 0) /* it has earlier commands in it, and perhaps the driver's compiler */
            continue;
        pass_ns += took_ns;
        pacer->spent_ns += took_ns;
        double total_ns = (double)pacer->spent_ns + (double)pass_ns / (double)done * (double)(count - 1 - done);
        if (limit_ns && done + 1 < count && pacer->spent_ns > limit_ns / TRIAL_SHARE && total_ns > (double)limit_ns)
            return give_up(gpu, pacer, pass, bound.shader, total_ns);
    }
    return TP_OK;
}

tp_status tp_dispatch(tp_commands to, tp_pass pass, tp_bindings bound, const struct tp_paint_params *params,
                      tp_pass_work work)
{
    tp_gpu *gpu = to.painter->context->gpu;
    VkExtent2D groups = {TP_DIV_UP(work.invocations.width, TP_GROUP_WIDTH),
                         TP_DIV_UP(work.invocations.height, TP_GROUP_HEIGHT)};
    if (to.pacer) {
        double steps = work.steps * groups.width * groups.height * TP_GROUP_WIDTH * TP_GROUP_HEIGHT;
        if (steps > tp_slice_steps(gpu) || (bound.shader && bound.shader->has_loops))
            return run_slices(to, pass, bound, params, work, groups);
        if (to.pacer->steps + steps > tp_slice_steps(gpu))
            TP_TRY(flush(gpu, to.pacer, &(uint64_t){0}));
        to.pacer->steps += steps;
    }
    bind_pass(to, pass, bound, params, work.texels);
    gpu->vk.vkCmdDispatch(to.cmd, groups.width, groups.height, 1);
    return TP_OK;
}
