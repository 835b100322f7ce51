#include "gui.h"

#include <imgui_impl_glfw.h>
#include <imgui_impl_vulkan.h>

#include <algorithm>

constexpr uint32_t FRAMES_IN_FLIGHT = 2, MOST_TEXTURES = 256;

void Gui::create_pass()
{
    const VkAttachmentDescription attachment = {
        .format = SCREEN_FORMAT,
        .samples = VK_SAMPLE_COUNT_1_BIT,
        .loadOp = VK_ATTACHMENT_LOAD_OP_CLEAR,
        .stencilLoadOp = VK_ATTACHMENT_LOAD_OP_DONT_CARE,
        .stencilStoreOp = VK_ATTACHMENT_STORE_OP_DONT_CARE,
        .finalLayout = VK_IMAGE_LAYOUT_GENERAL,
    };
    const VkAttachmentReference use = {0, VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL};
    const VkSubpassDescription subpass = {.colorAttachmentCount = 1, .pColorAttachments = &use};
    const VkPipelineStageFlags all = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, graphics = VK_PIPELINE_STAGE_ALL_GRAPHICS_BIT;
    const VkAccessFlags writes = VK_ACCESS_MEMORY_WRITE_BIT, any = VK_ACCESS_MEMORY_READ_BIT | writes;
    const VkSubpassDependency order[] = {{VK_SUBPASS_EXTERNAL, 0, all, graphics, writes, any},
                                         {0, VK_SUBPASS_EXTERNAL, graphics, all, writes, any}};
    const VkRenderPassCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_RENDER_PASS_CREATE_INFO,
        .attachmentCount = 1,
        .pAttachments = &attachment,
        .subpassCount = 1,
        .pSubpasses = &subpass,
        .dependencyCount = COUNT(order),
        .pDependencies = order,
    };
    VK_CHECK(vkCreateRenderPass(vk.device, &info, nullptr, &pass));
    host_keep(&vk, VK_OBJECT_TYPE_RENDER_PASS, pass);
}

Gui::Gui(screen &on) : output(on), vk(on.vk)
{
    create_pass();
    sampler = host_create_sampler(&vk, VK_FILTER_NEAREST);
    lasting_objects = vk.object_count;

    IMGUI_CHECKVERSION();
    ImGui::CreateContext();
    ImGui::GetIO().IniFilename = nullptr;
    if (output.window)
        ImGui_ImplGlfw_InitForVulkan(output.window, true);
    ImGui_ImplVulkan_InitInfo info = {
        .ApiVersion = VK_API_VERSION_1_2,
        .Instance = vk.instance,
        .PhysicalDevice = vk.physical,
        .Device = vk.device,
        .QueueFamily = vk.graphics.family,
        .Queue = vk.graphics.handle,
        .MinImageCount = FRAMES_IN_FLIGHT,
        .ImageCount = FRAMES_IN_FLIGHT,
        .CheckVkResultFn =
            [](VkResult result) { host_check(result >= VK_SUCCESS, "ImGui's Vulkan back end", nullptr); },
    };
    info.DescriptorPoolSize = MOST_TEXTURES;
#if IMGUI_VERSION_NUM >= 19240
    info.PipelineInfoMain.RenderPass = pass;
#else
    info.RenderPass = pass;
#endif
    ImGui_ImplVulkan_Init(&info);

    if (output.flags->script) {
        script = fopen(output.flags->script, "r");
        host_check(script, "opening the file given as --script", nullptr);
    }
}

Gui::~Gui()
{
    host_destroy_from(&vk, lasting_objects);
    ImGui_ImplVulkan_Shutdown();
    if (output.window)
        ImGui_ImplGlfw_Shutdown();
    ImGui::DestroyContext();
    if (script)
        fclose(script);
}

ImTextureID Gui::texture(VkImageView view)
{
    VkDescriptorSet &set = textures[view];
    if (!set)
#if IMGUI_VERSION_NUM >= 19280
        set = ImGui_ImplVulkan_AddTexture(view, VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL);
#else
        set = ImGui_ImplVulkan_AddTexture(sampler, view, VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL);
#endif
    return (ImTextureID)set;
}

/* A script stands in for the mouse, with a line for each frame: x, y, the left button as 0 or 1, and the wheel. */
void Gui::play_script()
{
    ImGuiIO &io = ImGui::GetIO();
    float x, y, button, wheel;
    if (fscanf(script, "%f %f %f %f", &x, &y, &button, &wheel) != 4)
        return;
    io.ConfigInputTrickleEventQueue = false;
    io.AddMousePosEvent(x, y);
    io.AddMouseButtonEvent(ImGuiMouseButton_Left, button != 0);
    io.AddMouseWheelEvent(0, wheel);
}

void Gui::begin_frame()
{
    ImGui_ImplVulkan_NewFrame();
    if (output.window)
        ImGui_ImplGlfw_NewFrame();
    else
        ImGui::GetIO().DisplaySize = ImVec2((float)output.size.width, (float)output.size.height);
    if (script)
        play_script();
    ImGui::NewFrame();
    if (script && output.frame + 1 == flags_frames(output.flags, output.window))
        ImGui::LogToTTY(); /* the last frame's text, to go with the pixels that --out saves */
}

void Gui::resize(VkExtent2D wanted)
{
    if (wanted.width == size.width && wanted.height == size.height)
        return;
    size = wanted;
    host_destroy_from(&vk, lasting_objects);
    target = host_create_image(&vk, SCREEN_FORMAT, size, VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT);
    const host_pipeline one_target = {.pass = pass, .color_count = 1};
    framebuffer = host_create_framebuffer(&vk, &one_target, &target.view, size);
}

void Gui::end_frame()
{
    ImGui::Render();
    ImDrawData *draws = ImGui::GetDrawData();
    resize({(uint32_t)std::max(draws->DisplaySize.x * draws->FramebufferScale.x, 1.0f),
            (uint32_t)std::max(draws->DisplaySize.y * draws->FramebufferScale.y, 1.0f)});

    host_batch batch = host_begin(&vk, &vk.graphics, nullptr);
    const VkClearValue black = {.color = {.float32 = {0, 0, 0, 1}}};
    const VkRenderPassBeginInfo begin = {
        VK_STRUCTURE_TYPE_RENDER_PASS_BEGIN_INFO, nullptr, pass, framebuffer, {{}, size}, 1, &black};
    vkCmdBeginRenderPass(batch.cmd, &begin, VK_SUBPASS_CONTENTS_INLINE);
    ImGui_ImplVulkan_RenderDrawData(draws, batch.cmd);
    vkCmdEndRenderPass(batch.cmd);
    screen_blit(&output, &batch, target.handle, size);
    screen_present(&output, &batch);

    /* The next frame reuses the vertex buffers of the one before this. */
    if (in_flight.fence)
        host_wait(&vk, &in_flight);
    in_flight = batch;
}
