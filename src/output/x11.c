#include "output/x11.h"

#include <xcb/xcb.h>

#include <vulkan/vulkan_xcb.h>

#include <dlfcn.h>
#include <stdlib.h>

#define XCB(x11, name) ((__typeof__(&(name)))dlsym((x11)->library, #name))

bool tp_x11_init(tp_x11 *x11)
{
    *x11 = (tp_x11){dlopen("libxcb.so.1", RTLD_LAZY | RTLD_LOCAL)};
    if (!x11->library)
        return false;
    x11->connection = XCB(x11, xcb_connect)(NULL, NULL);
    xcb_query_extension_reply_t *reply = XCB(x11, xcb_query_extension_reply)(
        x11->connection, XCB(x11, xcb_query_extension)(x11->connection, 3, "GLX"), NULL);
    if (!reply) {
        tp_x11_finish(x11);
        return false;
    }
    x11->has_glx = reply->present;
    free(reply);
    return true;
}

void tp_x11_finish(tp_x11 *x11)
{
    if (x11->library) {
        XCB(x11, xcb_disconnect)(x11->connection);
        dlclose(x11->library);
    }
    *x11 = (tp_x11){0};
}

tp_status tp_x11_create_surface(const tp_x11 *x11, const tp_instance *instance, uint32_t window, VkSurfaceKHR *surface)
{
    PFN_vkCreateXcbSurfaceKHR create =
        (PFN_vkCreateXcbSurfaceKHR)instance->get_proc(instance->handle, "vkCreateXcbSurfaceKHR");
    VkXcbSurfaceCreateInfoKHR info = {
        .sType = VK_STRUCTURE_TYPE_XCB_SURFACE_CREATE_INFO_KHR, .connection = x11->connection, .window = window};
    return tp_vk_check(create(instance->handle, &info, NULL, surface), "vkCreateXcbSurfaceKHR");
}
