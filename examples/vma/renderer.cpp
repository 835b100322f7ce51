#include "renderer.h"

#include <span>

static const uint32_t vertex_code[] = {
#include "scene.vert.inc"
};
static const uint32_t fragment_code[] = {
#include "scene.frag.inc"
};

Renderer::Renderer(tp_device wanted)
{
    VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_3};
    VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
    VK_CHECK(vkCreateInstance(&info, nullptr, &instance));
    choose_physical(wanted);
    create_device();
    VmaAllocatorCreateInfo vma{
        .physicalDevice = physical, .device = device, .instance = instance, .vulkanApiVersion = VK_API_VERSION_1_3};
    VK_CHECK(vmaCreateAllocator(&vma, &allocator));
    create_commands();
    create_pipeline();
}

Renderer::~Renderer()
{
    vkDeviceWaitIdle(device);
    tp_context_destroy(context);
    vkDestroyPipeline(device, pipeline, nullptr);
    vkDestroyPipelineLayout(device, layout, nullptr);
    for (VkFence fence : fences)
        vkDestroyFence(device, fence, nullptr);
    vkDestroyCommandPool(device, pool, nullptr);
    vmaDestroyAllocator(allocator);
    vkDestroyDevice(device, nullptr);
    vkDestroyInstance(instance, nullptr);
}

void Renderer::choose_physical(tp_device wanted)
{
    tensors = TP_DEVICE_CUDA;
    if (wanted != TP_DEVICE_CPU && tp_vk_physical_device(instance, vkGetInstanceProcAddr, 0, &physical) == TP_OK)
        return;
    host_check(wanted != TP_DEVICE_CUDA, "tp_vk_physical_device", tp_last_error);

    /* The CPU can read an optimal image only on a software device. */
    tensors = TP_DEVICE_CPU;
    VkPhysicalDevice all[16];
    uint32_t count = COUNT(all);
    VK_CHECK(vkEnumeratePhysicalDevices(instance, &count, all));
    for (uint32_t i = 0; i < count; i++) {
        VkPhysicalDeviceProperties properties;
        vkGetPhysicalDeviceProperties(physical = all[i], &properties);
        if (properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU)
            return;
    }
    host_check(false, "finding lavapipe", nullptr);
}

void Renderer::create_device()
{
    VkQueueFamilyProperties families[16];
    uint32_t count = COUNT(families);
    vkGetPhysicalDeviceQueueFamilyProperties(physical, &count, families);
    const VkQueueFlags work = VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT;
    for (family = 0; family < count && (families[family].queueFlags & work) != work;)
        family++;
    host_check(family < count, "finding a graphics queue", nullptr);
    const float priority = 1;
    VkDeviceQueueCreateInfo queues{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                   .queueFamilyIndex = family,
                                   .queueCount = 1,
                                   .pQueuePriorities = &priority};

    VkPhysicalDeviceVulkan13Features features13{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES,
                                                .synchronization2 = VK_TRUE,
                                                .dynamicRendering = VK_TRUE};
    VkPhysicalDeviceVulkan12Features features12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, &features13};
    VkPhysicalDeviceFeatures2 features{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &features12};
    VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                            .pNext = &features,
                            .queueCreateInfoCount = 1,
                            .pQueueCreateInfos = &queues};
    tp_vk_device_features(&features.features, &features12);
    info.ppEnabledExtensionNames = tp_vk_device_extensions(tensors, &info.enabledExtensionCount);
    VK_CHECK(vkCreateDevice(physical, &info, nullptr, &device));
    vkGetDeviceQueue(device, family, 0, &queue);

    tp_adopt_desc adoption{.struct_size = sizeof adoption,
                           .tensors = tensors,
                           .get_proc = vkGetInstanceProcAddr,
                           .instance = instance,
                           .physical_device = physical,
                           .device = device,
                           .device_info = &info,
                           .queue = queue,
                           .queue_family = family};
    CHECK(tp_context_adopt(&adoption, &context));
}

void Renderer::create_commands()
{
    VkCommandPoolCreateInfo info{VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr,
                                 VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT, family};
    VK_CHECK(vkCreateCommandPool(device, &info, nullptr, &pool));
    VkCommandBufferAllocateInfo buffers{
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool, .commandBufferCount = IN_FLIGHT};
    VK_CHECK(vkAllocateCommandBuffers(device, &buffers, cmds));
    VkFenceCreateInfo signalled{.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO, .flags = VK_FENCE_CREATE_SIGNALED_BIT};
    for (VkFence &fence : fences)
        VK_CHECK(vkCreateFence(device, &signalled, nullptr, &fence));
}

static VkPipelineShaderStageCreateInfo create_stage(VkDevice device, VkShaderStageFlagBits kind,
                                                    std::span<const uint32_t> code)
{
    VkShaderModuleCreateInfo info{
        .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = code.size_bytes(), .pCode = code.data()};
    VkPipelineShaderStageCreateInfo stage{
        .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO, .stage = kind, .pName = "main"};
    VK_CHECK(vkCreateShaderModule(device, &info, nullptr, &stage.module));
    return stage;
}

void Renderer::create_pipeline()
{
    VkPushConstantRange view{VK_SHADER_STAGE_VERTEX_BIT, 0, sizeof(float[4])};
    VkPipelineLayoutCreateInfo layout_info{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                           .pushConstantRangeCount = 1,
                                           .pPushConstantRanges = &view};
    VK_CHECK(vkCreatePipelineLayout(device, &layout_info, nullptr, &layout));

    VkPipelineShaderStageCreateInfo stages[] = {create_stage(device, VK_SHADER_STAGE_VERTEX_BIT, vertex_code),
                                                create_stage(device, VK_SHADER_STAGE_FRAGMENT_BIT, fragment_code)};
    VkPipelineRenderingCreateInfo formats{.sType = VK_STRUCTURE_TYPE_PIPELINE_RENDERING_CREATE_INFO,
                                          .colorAttachmentCount = 1,
                                          .pColorAttachmentFormats = &COLOUR_FORMAT,
                                          .depthAttachmentFormat = DEPTH_FORMAT};
    VkPipelineVertexInputStateCreateInfo vertices{VK_STRUCTURE_TYPE_PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO};
    VkPipelineInputAssemblyStateCreateInfo assembly{.sType =
                                                        VK_STRUCTURE_TYPE_PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO,
                                                    .topology = VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST};
    VkPipelineViewportStateCreateInfo viewport{
        .sType = VK_STRUCTURE_TYPE_PIPELINE_VIEWPORT_STATE_CREATE_INFO, .viewportCount = 1, .scissorCount = 1};
    VkPipelineRasterizationStateCreateInfo raster{.sType = VK_STRUCTURE_TYPE_PIPELINE_RASTERIZATION_STATE_CREATE_INFO,
                                                  .lineWidth = 1};
    VkPipelineMultisampleStateCreateInfo samples{.sType = VK_STRUCTURE_TYPE_PIPELINE_MULTISAMPLE_STATE_CREATE_INFO,
                                                 .rasterizationSamples = VK_SAMPLE_COUNT_1_BIT};
    VkPipelineDepthStencilStateCreateInfo depth{.sType = VK_STRUCTURE_TYPE_PIPELINE_DEPTH_STENCIL_STATE_CREATE_INFO,
                                                .depthTestEnable = VK_TRUE,
                                                .depthWriteEnable = VK_TRUE,
                                                .depthCompareOp = VK_COMPARE_OP_LESS};
    VkPipelineColorBlendAttachmentState opaque{.colorWriteMask = 0xf};
    VkPipelineColorBlendStateCreateInfo blend{.sType = VK_STRUCTURE_TYPE_PIPELINE_COLOR_BLEND_STATE_CREATE_INFO,
                                              .attachmentCount = 1,
                                              .pAttachments = &opaque};
    VkDynamicState states[] = {VK_DYNAMIC_STATE_VIEWPORT, VK_DYNAMIC_STATE_SCISSOR};
    VkPipelineDynamicStateCreateInfo dynamic{.sType = VK_STRUCTURE_TYPE_PIPELINE_DYNAMIC_STATE_CREATE_INFO,
                                             .dynamicStateCount = COUNT(states),
                                             .pDynamicStates = states};
    VkGraphicsPipelineCreateInfo info{.sType = VK_STRUCTURE_TYPE_GRAPHICS_PIPELINE_CREATE_INFO,
                                      .pNext = &formats,
                                      .stageCount = COUNT(stages),
                                      .pStages = stages,
                                      .pVertexInputState = &vertices,
                                      .pInputAssemblyState = &assembly,
                                      .pViewportState = &viewport,
                                      .pRasterizationState = &raster,
                                      .pMultisampleState = &samples,
                                      .pDepthStencilState = &depth,
                                      .pColorBlendState = &blend,
                                      .pDynamicState = &dynamic,
                                      .layout = layout};
    VK_CHECK(vkCreateGraphicsPipelines(device, VK_NULL_HANDLE, 1, &info, nullptr, &pipeline));
    for (const auto &stage : stages)
        vkDestroyShaderModule(device, stage.module, nullptr);
}

VkCommandBuffer Renderer::begin(uint32_t slot)
{
    VK_CHECK(vkWaitForFences(device, 1, &fences[slot], VK_TRUE, UINT64_MAX));
    VK_CHECK(vkResetFences(device, 1, &fences[slot]));
    VkCommandBufferBeginInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                  .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    VK_CHECK(vkBeginCommandBuffer(cmds[slot], &info));
    return cmds[slot];
}

static VkRenderingAttachmentInfo attachment(VkImageView view, VkClearValue clear)
{
    return {.sType = VK_STRUCTURE_TYPE_RENDERING_ATTACHMENT_INFO,
            .imageView = view,
            .imageLayout = VK_IMAGE_LAYOUT_ATTACHMENT_OPTIMAL,
            .loadOp = VK_ATTACHMENT_LOAD_OP_CLEAR,
            .storeOp = VK_ATTACHMENT_STORE_OP_STORE, /* depth too, as it is read afterwards */
            .clearValue = clear};
}

void Renderer::draw(VkCommandBuffer cmd, VkImageView colour, VkImageView depth, VkExtent2D size, float time)
{
    VkRenderingAttachmentInfo targets[] = {attachment(colour, {}), attachment(depth, {.depthStencil = {1, 0}})};
    VkRenderingInfo info{.sType = VK_STRUCTURE_TYPE_RENDERING_INFO,
                         .renderArea = {.extent = size},
                         .layerCount = 1,
                         .colorAttachmentCount = 1,
                         .pColorAttachments = &targets[0],
                         .pDepthAttachment = &targets[1]};
    VkViewport viewport{0, 0, float(size.width), float(size.height), 0, 1};
    const float view[4] = {0, viewport.width / viewport.height, time};
    vkCmdBeginRendering(cmd, &info);
    vkCmdBindPipeline(cmd, VK_PIPELINE_BIND_POINT_GRAPHICS, pipeline);
    vkCmdSetViewport(cmd, 0, 1, &viewport);
    vkCmdSetScissor(cmd, 0, 1, &info.renderArea);
    vkCmdPushConstants(cmd, layout, VK_SHADER_STAGE_VERTEX_BIT, 0, sizeof view, view);
    vkCmdDraw(cmd, SCENE_BOX_VERTICES, SCENE_OBJECTS, 0, 0);
    vkCmdEndRendering(cmd);
}

void Renderer::submit(uint32_t slot, const VkSemaphoreSubmitInfo &wait, const VkSemaphoreSubmitInfo &signal)
{
    VK_CHECK(vkEndCommandBuffer(cmds[slot]));
    VkCommandBufferSubmitInfo cmd{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_SUBMIT_INFO, .commandBuffer = cmds[slot]};
    VkSubmitInfo2 info{VK_STRUCTURE_TYPE_SUBMIT_INFO_2, nullptr, 0, 1, &wait, 1, &cmd, 1, &signal};
    VK_CHECK(vkQueueSubmit2(queue, 1, &info, fences[slot]));
}
