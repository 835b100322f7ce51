#include "viewer/output/display.h"

#include <stdlib.h>
#include <unistd.h>

enum { MAX_FORMATS = 128 };

VkSurfaceFormatKHR tp_display_format(const tp_display *display, VkPhysicalDevice physical)
{
    /* Pixels are copied into the swapchain, and a copy encodes nothing, so an sRGB format will do as well. */
    static const VkFormat usable[] = {VK_FORMAT_B8G8R8A8_UNORM, VK_FORMAT_R8G8B8A8_UNORM, VK_FORMAT_B8G8R8A8_SRGB,
                                      VK_FORMAT_R8G8B8A8_SRGB};
    VkSurfaceFormatKHR offered[MAX_FORMATS];
    uint32_t count = MAX_FORMATS;
    if (display->instance.vkGetPhysicalDeviceSurfaceFormatsKHR(physical, display->surface, &count, offered) < 0)
        count = 0;
    for (size_t rank = 0; rank < TP_COUNT(usable); rank++)
        for (uint32_t i = 0; i < count; i++)
            if (offered[i].format == usable[rank] && offered[i].colorSpace == VK_COLOR_SPACE_SRGB_NONLINEAR_KHR)
                return offered[i];
    return (VkSurfaceFormatKHR){VK_FORMAT_UNDEFINED};
}

static bool find_family(const tp_display *display, const tp_physical *physical, uint32_t *family)
{
    for (*family = 0; *family < physical->family_count; ++*family) {
        VkBool32 presents = VK_FALSE;
        if (physical->families[*family].queueFlags & VK_QUEUE_COMPUTE_BIT &&
            display->instance.vkGetPhysicalDeviceSurfaceSupportKHR(physical->handle, *family, display->surface,
                                                                   &presents) == VK_SUCCESS &&
            presents)
            return true;
    }
    return false;
}

bool tp_display_breaks_wayland(const tp_physicals *all, const tp_physical *physical)
{
    enum { MAJOR_SHIFT = 22, FIRST_WITH_PRIME = 545 };
    bool is_hybrid = false;
    for (const tp_physical *other = all->devices; other < all->devices + all->count; other++)
        is_hybrid |= !other->software && !tp_physical_is_nvidia(other);
    return is_hybrid && tp_physical_is_nvidia(physical) && physical->driver_version >> MAJOR_SHIFT < FIRST_WITH_PRIME;
}

static const char *probe(const tp_display *display, const tp_physical *physical, uint32_t *family)
{
    const tp_instance *instance = &display->instance;
    if (physical->unfit || !display->window)
        return physical->unfit;
    /* NVIDIA's driver crashes on a mere surface query if the machine lacks GLX or /dev/nvidia-modeset. */
    if (tp_physical_is_nvidia(physical) && tp_windows.lacks_glx(display->window))
        return "the X server has no GLX, which its driver needs";
    if (tp_physical_is_nvidia(physical) && access("/dev/nvidia-modeset", F_OK) != 0)
        return "there is no /dev/nvidia-modeset, which its driver needs";
    if (tp_windows.is_on_wayland(display->window) && tp_display_breaks_wayland(display->physicals, physical))
        return "its driver is older than 545, and cannot present to another GPU under Wayland";
    if (!find_family(display, physical, family))
        return "its driver declines this display";

    /* A driver may report surface support, and still fail these queries. */
    uint32_t modes = 0;
    VkSurfaceCapabilitiesKHR capabilities;
    if (instance->vkGetPhysicalDeviceSurfacePresentModesKHR(physical->handle, display->surface, &modes, NULL) < 0 ||
        !modes ||
        instance->vkGetPhysicalDeviceSurfaceCapabilitiesKHR(physical->handle, display->surface, &capabilities) < 0)
        return "its driver accepts this display, but has no way to present to it";
    if (!(capabilities.supportedUsageFlags & VK_IMAGE_USAGE_TRANSFER_DST_BIT) ||
        tp_display_format(display, physical->handle).format == VK_FORMAT_UNDEFINED)
        return "it offers no 8-bit swapchain that can be copied to";
    return NULL;
}

tp_status tp_display_init(tp_display *display, const tp_viewer_desc *desc)
{
    *display = (tp_display){0};
    if (desc->flags & TP_VIEWER_OFFSCREEN) {
        TP_TRY(tp_instance_init(&display->instance, NULL, 0));
    } else {
        TP_TRY(
            tp_windows.create(desc->width, desc->height, desc->title ? desc->title : "tensorpane", &display->window));
        TP_TRY(tp_windows.connect(display->window, &display->instance, &display->surface));
    }
    TP_TRY(tp_physicals_create(&display->instance, &display->physicals));
    for (uint32_t i = 0; i < display->physicals->count; i++)
        display->presents[i].cannot = probe(display, &display->physicals->devices[i], &display->presents[i].family);
    return TP_OK;
}

void tp_display_finish(tp_display *display)
{
    if (display->surface)
        display->instance.vkDestroySurfaceKHR(display->instance.handle, display->surface, NULL);
    tp_instance_finish(&display->instance);
    if (display->window)
        tp_windows.destroy(display->window);
    free(display->physicals);
    *display = (tp_display){0};
}
