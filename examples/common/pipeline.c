/* Pipelines and render passes. */
#include "host.h"

enum { PUSH_BYTES = 128, MOST_VEC4S = 4 };

static VkPipelineLayout create_layout(host *vk)
{
    const VkDescriptorSetLayoutBinding bindings[] = {
        {0, VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER, 1, VK_SHADER_STAGE_ALL},
        {1, VK_DESCRIPTOR_TYPE_STORAGE_IMAGE, 1, VK_SHADER_STAGE_ALL},
    };
    VkDescriptorSetLayoutCreateInfo set_info = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, NULL,
                                                VK_DESCRIPTOR_SET_LAYOUT_CREATE_PUSH_DESCRIPTOR_BIT_KHR,
                                                COUNT(bindings), bindings};
    VkDescriptorSetLayout set;
    VK_CHECK(vkCreateDescriptorSetLayout(vk->device, &set_info, NULL, &set));
    host_keep(vk, VK_OBJECT_TYPE_DESCRIPTOR_SET_LAYOUT, set);
    VkPipelineLayoutCreateInfo info = {VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                       NULL,
                                       0,
                                       1,
                                       &set,
                                       1,
                                       &(VkPushConstantRange){VK_SHADER_STAGE_ALL, 0, PUSH_BYTES}};
    VkPipelineLayout layout;
    VK_CHECK(vkCreatePipelineLayout(vk->device, &info, NULL, &layout));
    host_keep(vk, VK_OBJECT_TYPE_PIPELINE_LAYOUT, layout);
    return layout;
}

static VkPipelineShaderStageCreateInfo create_stage(host *vk, VkShaderStageFlagBits stage, host_code code)
{
    VkShaderModuleCreateInfo info = {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = code.bytes,
                                     .pCode = code.words};
    VkShaderModule module;
    VK_CHECK(vkCreateShaderModule(vk->device, &info, NULL, &module));
    host_keep(vk, VK_OBJECT_TYPE_SHADER_MODULE, module);
    return (VkPipelineShaderStageCreateInfo){VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO, .stage = stage,
                                             .module = module, .pName = "main"};
}

static VkRenderPass create_pass(host *vk, const host_pipeline_desc *desc, uint32_t color_count)
{
    VkAttachmentDescription targets[HOST_MOST_TARGETS + 1];
    VkAttachmentReference uses[HOST_MOST_TARGETS + 1];
    for (uint32_t i = 0; i <= color_count; i++) {
        bool depth = i == color_count;
        targets[i] = (VkAttachmentDescription){
            .format = depth ? desc->depth : desc->colors[i],
            .samples = VK_SAMPLE_COUNT_1_BIT,
            .loadOp = desc->covers ? VK_ATTACHMENT_LOAD_OP_DONT_CARE : VK_ATTACHMENT_LOAD_OP_CLEAR,
            .stencilLoadOp = VK_ATTACHMENT_LOAD_OP_DONT_CARE,
            .stencilStoreOp = VK_ATTACHMENT_STORE_OP_DONT_CARE,
            .finalLayout = VK_IMAGE_LAYOUT_GENERAL,
        };
        uses[i] = (VkAttachmentReference){i, depth ? VK_IMAGE_LAYOUT_DEPTH_STENCIL_ATTACHMENT_OPTIMAL
                                                   : VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL};
    }
    VkSubpassDescription subpass = {.colorAttachmentCount = color_count,
                                    .pColorAttachments = uses,
                                    .pDepthStencilAttachment = desc->depth ? &uses[color_count] : NULL};
    const VkPipelineStageFlags all = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, graphics = VK_PIPELINE_STAGE_ALL_GRAPHICS_BIT;
    const VkAccessFlags writes = VK_ACCESS_MEMORY_WRITE_BIT, any = VK_ACCESS_MEMORY_READ_BIT | writes;
    const VkSubpassDependency order[] = {{VK_SUBPASS_EXTERNAL, 0, all, graphics, writes, any},
                                         {0, VK_SUBPASS_EXTERNAL, graphics, all, writes, any}};
    VkRenderPassCreateInfo info = {VK_STRUCTURE_TYPE_RENDER_PASS_CREATE_INFO,
                                   NULL,
                                   0,
                                   color_count + (desc->depth != 0),
                                   targets,
                                   1,
                                   &subpass,
                                   COUNT(order),
                                   order};
    VkRenderPass pass;
    VK_CHECK(vkCreateRenderPass(vk->device, &info, NULL, &pass));
    host_keep(vk, VK_OBJECT_TYPE_RENDER_PASS, pass);
    return pass;
}

host_pipeline host_create_graphics(host *vk, const host_pipeline_desc *desc)
{
    host_pipeline pipeline = {
        .layout = create_layout(vk), .bind_point = VK_PIPELINE_BIND_POINT_GRAPHICS, .depth = desc->depth != 0};
    VkPipelineColorBlendAttachmentState blends[HOST_MOST_TARGETS];
    for (; pipeline.color_count < HOST_MOST_TARGETS && desc->colors[pipeline.color_count]; pipeline.color_count++)
        blends[pipeline.color_count] = (VkPipelineColorBlendAttachmentState){
            desc->points,        VK_BLEND_FACTOR_ONE, VK_BLEND_FACTOR_ONE, VK_BLEND_OP_ADD,
            VK_BLEND_FACTOR_ONE, VK_BLEND_FACTOR_ONE, VK_BLEND_OP_ADD,     0xf};
    pipeline.pass = create_pass(vk, desc, pipeline.color_count);

    const uint32_t vec4 = 4 * sizeof(float);
    VkVertexInputAttributeDescription attributes[MOST_VEC4S];
    for (uint32_t i = 0; i < MOST_VEC4S; i++)
        attributes[i] = (VkVertexInputAttributeDescription){i, 0, VK_FORMAT_R32G32B32A32_SFLOAT, i * vec4};
    const VkPipelineShaderStageCreateInfo stages[] = {create_stage(vk, VK_SHADER_STAGE_VERTEX_BIT, desc->vertex),
                                                      create_stage(vk, VK_SHADER_STAGE_FRAGMENT_BIT, desc->fragment)};
    const VkDynamicState dynamic[] = {VK_DYNAMIC_STATE_VIEWPORT, VK_DYNAMIC_STATE_SCISSOR};
    VkGraphicsPipelineCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_GRAPHICS_PIPELINE_CREATE_INFO,
        .stageCount = COUNT(stages),
        .pStages = stages,
        .pVertexInputState =
            &(VkPipelineVertexInputStateCreateInfo){
                VK_STRUCTURE_TYPE_PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO, NULL, 0, desc->vec4s > 0,
                &(VkVertexInputBindingDescription){0, desc->vec4s * vec4}, desc->vec4s, attributes},
        .pInputAssemblyState =
            &(VkPipelineInputAssemblyStateCreateInfo){VK_STRUCTURE_TYPE_PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO,
                                                      .topology = desc->points ? VK_PRIMITIVE_TOPOLOGY_POINT_LIST
                                                                               : VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST},
        .pViewportState = &(VkPipelineViewportStateCreateInfo){VK_STRUCTURE_TYPE_PIPELINE_VIEWPORT_STATE_CREATE_INFO,
                                                               .viewportCount = 1, .scissorCount = 1},
        .pRasterizationState =
            &(VkPipelineRasterizationStateCreateInfo){VK_STRUCTURE_TYPE_PIPELINE_RASTERIZATION_STATE_CREATE_INFO,
                                                      .lineWidth = 1},
        .pMultisampleState =
            &(VkPipelineMultisampleStateCreateInfo){VK_STRUCTURE_TYPE_PIPELINE_MULTISAMPLE_STATE_CREATE_INFO,
                                                    .rasterizationSamples = VK_SAMPLE_COUNT_1_BIT},
        .pDepthStencilState =
            &(VkPipelineDepthStencilStateCreateInfo){
                VK_STRUCTURE_TYPE_PIPELINE_DEPTH_STENCIL_STATE_CREATE_INFO, .depthTestEnable = pipeline.depth,
                .depthWriteEnable = pipeline.depth, .depthCompareOp = VK_COMPARE_OP_LESS},
        .pColorBlendState =
            &(VkPipelineColorBlendStateCreateInfo){VK_STRUCTURE_TYPE_PIPELINE_COLOR_BLEND_STATE_CREATE_INFO,
                                                   .attachmentCount = pipeline.color_count, .pAttachments = blends},
        .pDynamicState =
            &(VkPipelineDynamicStateCreateInfo){VK_STRUCTURE_TYPE_PIPELINE_DYNAMIC_STATE_CREATE_INFO,
                                                .dynamicStateCount = COUNT(dynamic), .pDynamicStates = dynamic},
        .layout = pipeline.layout,
        .renderPass = pipeline.pass,
    };
    VK_CHECK(vkCreateGraphicsPipelines(vk->device, VK_NULL_HANDLE, 1, &info, NULL, &pipeline.handle));
    host_keep(vk, VK_OBJECT_TYPE_PIPELINE, pipeline.handle);
    return pipeline;
}

host_pipeline host_create_compute(host *vk, host_code code)
{
    host_pipeline pipeline = {.layout = create_layout(vk), .bind_point = VK_PIPELINE_BIND_POINT_COMPUTE};
    VkComputePipelineCreateInfo info = {VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                        .stage = create_stage(vk, VK_SHADER_STAGE_COMPUTE_BIT, code),
                                        .layout = pipeline.layout};
    VK_CHECK(vkCreateComputePipelines(vk->device, VK_NULL_HANDLE, 1, &info, NULL, &pipeline.handle));
    host_keep(vk, VK_OBJECT_TYPE_PIPELINE, pipeline.handle);
    return pipeline;
}

VkFramebuffer host_create_framebuffer(host *vk, const host_pipeline *pipeline, const VkImageView *views,
                                      VkExtent2D size)
{
    VkFramebufferCreateInfo info = {VK_STRUCTURE_TYPE_FRAMEBUFFER_CREATE_INFO,
                                    NULL,
                                    0,
                                    pipeline->pass,
                                    pipeline->color_count + pipeline->depth,
                                    views,
                                    size.width,
                                    size.height,
                                    1};
    VkFramebuffer framebuffer;
    VK_CHECK(vkCreateFramebuffer(vk->device, &info, NULL, &framebuffer));
    host_keep(vk, VK_OBJECT_TYPE_FRAMEBUFFER, framebuffer);
    return framebuffer;
}

void host_begin_pass(VkCommandBuffer cmd, const host_pipeline *pipeline, VkFramebuffer framebuffer, VkExtent2D size)
{
    VkClearValue clears[HOST_MOST_TARGETS + 1] = {0};
    clears[pipeline->color_count].depthStencil.depth = 1;
    VkRenderPassBeginInfo info = {
        VK_STRUCTURE_TYPE_RENDER_PASS_BEGIN_INFO, NULL,  pipeline->pass, framebuffer, {.extent = size},
        pipeline->color_count + pipeline->depth,  clears};
    vkCmdBeginRenderPass(cmd, &info, VK_SUBPASS_CONTENTS_INLINE);
    vkCmdBindPipeline(cmd, VK_PIPELINE_BIND_POINT_GRAPHICS, pipeline->handle);
    vkCmdSetViewport(cmd, 0, 1, &(VkViewport){0, 0, (float)size.width, (float)size.height, 0, 1});
    vkCmdSetScissor(cmd, 0, 1, &info.renderArea);
}

void host_push(VkCommandBuffer cmd, const host_pipeline *pipeline, const void *constants, uint32_t bytes)
{
    vkCmdPushConstants(cmd, pipeline->layout, VK_SHADER_STAGE_ALL, 0, bytes, constants);
}

void host_bind(host *vk, VkCommandBuffer cmd, const host_pipeline *pipeline, VkImageView view, VkSampler sampler)
{
    VkWriteDescriptorSet write = {
        .sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
        .dstBinding = sampler ? 0 : 1,
        .descriptorCount = 1,
        .descriptorType = sampler ? VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER : VK_DESCRIPTOR_TYPE_STORAGE_IMAGE,
        .pImageInfo = &(VkDescriptorImageInfo){sampler, view, VK_IMAGE_LAYOUT_GENERAL},
    };
    vk->push_descriptors(cmd, pipeline->bind_point, pipeline->layout, 0, 1, &write);
}
