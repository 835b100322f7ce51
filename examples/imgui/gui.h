/* Dear ImGui on a screen, by its own GLFW and Vulkan back ends. It stands for the set-up that your program has. */
#ifndef GUI_H
#define GUI_H

#include <imgui.h>
#include <tensorpane/launch.h>

#include <cstdio>
#include <map>

extern "C" {
#include "screen.h"
}

class Gui
{
  public:
    explicit Gui(screen &on);
    Gui(const Gui &) = delete;
    ~Gui(); /* waits for the device */

    void begin_frame();
    void end_frame(); /* draws and presents */

    /* For a view in SHADER_READ_ONLY_OPTIMAL, which must last until the device has finished the last frame. */
    ImTextureID texture(VkImageView view);

  private:
    void create_pass();
    void resize(VkExtent2D wanted);
    void play_script();

    screen &output;
    host &vk;
    VkRenderPass pass;
    VkSampler sampler;
    std::map<VkImageView, VkDescriptorSet> textures;
    host_batch in_flight = {};
    FILE *script = nullptr;

    uint32_t lasting_objects; /* the host's objects after these go with the target */
    VkExtent2D size = {};
    host_image target;
    VkFramebuffer framebuffer;
};

#endif
