#include "triangle.h"

#include <stdio.h>
#include <stdlib.h>

static const uint32_t vertex_code[] = {
#include "triangle.vert.inc"
};
static const uint32_t fragment_code[] = {
#include "triangle.frag.inc"
};

static void check(VkResult result)
{
    if (result != VK_SUCCESS) {
        fprintf(stderr, "a Vulkan call failed with %d\n", result);
        exit(1);
    }
}

static VkRenderPass create_pass(VkDevice device)
{
    const VkAttachmentDescription colour = {.format = VK_FORMAT_R8G8B8A8_UNORM,
                                            .samples = VK_SAMPLE_COUNT_1_BIT,
                                            .loadOp = VK_ATTACHMENT_LOAD_OP_CLEAR,
                                            .initialLayout = VK_IMAGE_LAYOUT_GENERAL,
                                            .finalLayout = VK_IMAGE_LAYOUT_GENERAL};
    const VkAttachmentReference first = {0, VK_IMAGE_LAYOUT_GENERAL};
    const VkSubpassDescription subpass = {.colorAttachmentCount = 1, .pColorAttachments = &first};
    const VkRenderPassCreateInfo info = {VK_STRUCTURE_TYPE_RENDER_PASS_CREATE_INFO, .attachmentCount = 1,
                                         .pAttachments = &colour, .subpassCount = 1, .pSubpasses = &subpass};
    VkRenderPass pass;
    check(vkCreateRenderPass(device, &info, NULL, &pass));
    return pass;
}

static VkPipelineShaderStageCreateInfo create_stage(VkDevice device, VkShaderStageFlagBits kind, const uint32_t *code,
                                                    size_t bytes)
{
    VkShaderModuleCreateInfo info = {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = bytes, .pCode = code};
    VkPipelineShaderStageCreateInfo stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO, .stage = kind,
                                             .pName = "main"};
    check(vkCreateShaderModule(device, &info, NULL, &stage.module));
    return stage;
}

static void create_pipeline(VkDevice device, triangle *self, VkRect2D area)
{
    const VkPipelineLayoutCreateInfo layout = {VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO};
    check(vkCreatePipelineLayout(device, &layout, NULL, &self->layout));
    const VkPipelineShaderStageCreateInfo stages[] = {
        create_stage(device, VK_SHADER_STAGE_VERTEX_BIT, vertex_code, sizeof vertex_code),
        create_stage(device, VK_SHADER_STAGE_FRAGMENT_BIT, fragment_code, sizeof fragment_code)};
    const VkViewport viewport = {0, 0, (float)area.extent.width, (float)area.extent.height, 0, 1};
    const VkPipelineColorBlendAttachmentState opaque = {.colorWriteMask = 0xf};
    const VkGraphicsPipelineCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_GRAPHICS_PIPELINE_CREATE_INFO,
        .stageCount = 2,
        .pStages = stages,
        .pVertexInputState =
            &(VkPipelineVertexInputStateCreateInfo){VK_STRUCTURE_TYPE_PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO},
        .pInputAssemblyState =
            &(VkPipelineInputAssemblyStateCreateInfo){VK_STRUCTURE_TYPE_PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO,
                                                      .topology = VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST},
        .pViewportState = &(VkPipelineViewportStateCreateInfo){VK_STRUCTURE_TYPE_PIPELINE_VIEWPORT_STATE_CREATE_INFO,
                                                               .viewportCount = 1, .pViewports = &viewport,
                                                               .scissorCount = 1, .pScissors = &area},
        .pRasterizationState =
            &(VkPipelineRasterizationStateCreateInfo){VK_STRUCTURE_TYPE_PIPELINE_RASTERIZATION_STATE_CREATE_INFO,
                                                      .lineWidth = 1},
        .pMultisampleState =
            &(VkPipelineMultisampleStateCreateInfo){VK_STRUCTURE_TYPE_PIPELINE_MULTISAMPLE_STATE_CREATE_INFO,
                                                    .rasterizationSamples = VK_SAMPLE_COUNT_1_BIT},
        .pColorBlendState =
            &(VkPipelineColorBlendStateCreateInfo){VK_STRUCTURE_TYPE_PIPELINE_COLOR_BLEND_STATE_CREATE_INFO,
                                                   .attachmentCount = 1, .pAttachments = &opaque},
        .layout = self->layout,
        .renderPass = self->pass,
    };
    check(vkCreateGraphicsPipelines(device, VK_NULL_HANDLE, 1, &info, NULL, &self->pipeline));
    for (int i = 0; i < 2; i++)
        vkDestroyShaderModule(device, stages[i].module, NULL);
}

triangle triangle_draw(VkDevice device, VkCommandBuffer cmd, VkImageView view, uint32_t width, uint32_t height)
{
    triangle self = {create_pass(device)};
    const VkRect2D area = {.extent = {width, height}};
    const VkFramebufferCreateInfo framebuffer = {
        VK_STRUCTURE_TYPE_FRAMEBUFFER_CREATE_INFO, NULL, 0, self.pass, 1, &view, width, height, 1};
    check(vkCreateFramebuffer(device, &framebuffer, NULL, &self.framebuffer));
    create_pipeline(device, &self, area);

    const VkClearValue black = {0};
    const VkRenderPassBeginInfo begin = {
        VK_STRUCTURE_TYPE_RENDER_PASS_BEGIN_INFO, NULL, self.pass, self.framebuffer, area, 1, &black};
    vkCmdBeginRenderPass(cmd, &begin, VK_SUBPASS_CONTENTS_INLINE);
    vkCmdBindPipeline(cmd, VK_PIPELINE_BIND_POINT_GRAPHICS, self.pipeline);
    vkCmdDraw(cmd, 3, 1, 0, 0);
    vkCmdEndRenderPass(cmd);
    return self;
}

void triangle_finish(VkDevice device, const triangle *drawn)
{
    vkDestroyPipeline(device, drawn->pipeline, NULL);
    vkDestroyPipelineLayout(device, drawn->layout, NULL);
    vkDestroyFramebuffer(device, drawn->framebuffer, NULL);
    vkDestroyRenderPass(device, drawn->pass, NULL);
}
