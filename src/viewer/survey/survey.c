/* The survey makes the same checks as a viewer, and turns each failure into a finding. */
#include "viewer/survey/devices.h"
#include "viewer/survey/environment.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FINDINGS = 2 * TP_MAX_PHYSICAL + 8 };

#define GET_SOFTWARE_DRIVER                                                                                            \
    "For a driver that works on any CPU, run `apt-get install libvulkan1 mesa-vulkan-drivers` as root; or without "    \
    "root "                                                                                                            \
    "`conda create -p ~/vulkan -c conda-forge mesa-lavapipe libvulkan-loader`, and then run tensorpane with "          \
    "LD_LIBRARY_PATH=~/vulkan/lib. A job that only publishes needs neither"

typedef struct device_entry {
    tp_survey_device device;
    char name[VK_MAX_PHYSICAL_DEVICE_NAME_SIZE];
    char uuid[2 * TP_UUID_SIZE + 5];
    char driver[VK_MAX_DRIVER_NAME_SIZE + VK_MAX_DRIVER_INFO_SIZE];
    char cannot_launch[TP_MESSAGE_SIZE];
} device_entry;

typedef struct device_list {
    device_entry entries[TP_MAX_PHYSICAL];
    const tp_survey_device *pointers[TP_MAX_PHYSICAL + 1];
} device_list;

typedef struct survey_state {
    tp_survey survey;
    device_list cuda, vulkan;
    uint32_t finding_count;
    tp_survey_finding findings[MAX_FINDINGS];
    char causes[MAX_FINDINGS][TP_MESSAGE_SIZE];
    const tp_survey_finding *finding_pointers[MAX_FINDINGS + 1];
    bool can_draw;
    tp_route_choice decision;
} survey_state;

/* The cause is the last error's text. */
static void add_finding(survey_state *self, const char *code, const char *remedy)
{
    uint32_t i = self->finding_count++;
    snprintf(self->causes[i], sizeof self->causes[i], "%s", tp_last_error());
    self->findings[i] = (tp_survey_finding){code, self->causes[i], remedy};
    self->finding_pointers[i] = &self->findings[i];
}

static tp_survey_device *add_device(device_list *list, uint32_t index, const char *name, const uint8_t *uuid)
{
    device_entry *entry = &list->entries[index];
    snprintf(entry->name, sizeof entry->name, "%s", name);
    char *text = entry->uuid;
    for (int i = 0; i < TP_UUID_SIZE; i++)
        text += snprintf(text, 4, "%s%02x", i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "", uuid[i]);
    entry->device = (tp_survey_device){.name = entry->name, .uuid = entry->uuid, .match = -1};
    list->pointers[index] = &entry->device;
    return &entry->device;
}

static void describe_driver(device_entry *entry, const tp_instance *instance, const tp_physical *physical)
{
    entry->device.driver = memcpy(entry->driver, physical->driver, sizeof entry->driver);
    if (tp_physical_check_launch(instance, physical) == TP_OK)
        return;
    snprintf(entry->cannot_launch, sizeof entry->cannot_launch, "%s", tp_last_error());
    entry->device.cannot_launch = entry->cannot_launch;
}

static void find_vulkan(survey_state *self, tp_display *offscreen)
{
    PFN_vkGetInstanceProcAddr get_proc;
    if (tp_loader_open(&get_proc) != TP_OK)
        add_finding(self, "no-loader", "install the Vulkan loader and a driver. " GET_SOFTWARE_DRIVER);
    else if (tp_display_init(offscreen, &(tp_viewer_desc){.flags = TP_VIEWER_OFFSCREEN}) != TP_OK)
        add_finding(self, "no-driver",
                    "install your GPU's Vulkan driver, and check VK_DRIVER_FILES and VK_ICD_FILENAMES if they are "
                    "set. " GET_SOFTWARE_DRIVER);
}

/* Opens devices as a viewer would for CUDA device 0, which marks those that fail to create a device or a swapchain. */
static tp_status try_drawing(tp_devices *devices)
{
    const tp_physical *own;
    const tp_device_route *route;
    if (tp_match_cuda(devices->machine.physicals, 0, &own) == TP_OK &&
        tp_devices_route_gpu(devices, own->uuid, &route) == TP_OK)
        return TP_OK;
    return tp_devices_start(devices);
}

/* status is that of tp_devices_init. */
static void check_window(survey_state *self, tp_devices *devices, tp_status status, bool has_vulkan)
{
    if (status == TP_ERROR_NO_DISPLAY)
        add_finding(self, "no-display",
                    "set DISPLAY to a running X server (ssh -X, VNC and Xvfb all work), or use --serve or `tensorpane "
                    "render`, which need none");
    else if (has_vulkan && !(self->can_draw = status == TP_OK && try_drawing(devices) == TP_OK))
        add_finding(self, "cannot-present", "install mesa-vulkan-drivers, which can present to any X server");
}

/* Returns the number of CUDA devices. list is NULL without Vulkan. */
static int find_cuda(survey_state *self, const tp_physicals *list)
{
    int count;
    if (tp_cuda_device_count(&count) != TP_OK)
        add_finding(self, "no-cuda",
                    "CPU tensors work as it is. CUDA tensors need an NVIDIA GPU (in a container: --gpus all), "
                    "and a build made with nvcc 12.8 or later. A CUDA 13 build needs driver 580");
    count = TP_MIN(count, TP_MAX_PHYSICAL);
    for (int i = 0; i < count; i++) {
        tp_cuda_device cuda = {"a device that does not answer"};
        (void)tp_cuda_device_describe(i, &cuda);
        tp_survey_device *device = add_device(&self->cuda, (uint32_t)i, cuda.name, cuda.uuid);
        const tp_physical *match;
        if (!list)
            continue;
        if (tp_match_cuda(list, i, &match) != TP_OK) {
            tp_set_error("no Vulkan device has the UUID of CUDA device %d (%s)", i, cuda.name);
            add_finding(
                self, "no-uuid-match",
                "none is needed to watch its tensors, which go through host memory. For speed, and for rings, "
                "install NVIDIA's own Vulkan driver; NVK cannot share with CUDA. A container needs graphics in "
                "NVIDIA_DRIVER_CAPABILITIES, and libegl1 and libxext6. WSL2 and most MIG slices have no Vulkan");
            continue;
        }
        device->match = (int32_t)(match - list->devices);
        tp_survey_device *vulkan_device = &self->vulkan.entries[device->match].device;
        vulkan_device->match = i;
        if (vulkan_device->cannot_present && self->can_draw) {
            tp_set_error("%s cannot present: %s", cuda.name, vulkan_device->cannot_present);
            add_finding(self, "cannot-present",
                        "none is needed, as windows take the relay. For the direct route, use "
                        "an X server with GLX, or Wayland; a container needs display in NVIDIA_DRIVER_CAPABILITIES");
        }
    }
    return count;
}

static void find_route(survey_state *self, const tp_machine *machine, int cuda_count)
{
    int match = self->cuda.entries[0].device.match;
    int tensor_device = !cuda_count || machine->forced == TP_ROUTE_HOST ? TP_CPU : match >= 0 ? match : TP_CUDA_ONLY;
    if (!self->can_draw) {
        self->survey.route_reason = "no window can be drawn here";
    } else if (tp_route_choose(machine, tensor_device, &self->decision) == TP_OK) {
        self->survey.route = self->decision.route;
        self->survey.route_reason = self->decision.reason;
    } else {
        add_finding(self, "bad-route", "leave out --route and TENSORPANE_ROUTE, and a route that works is chosen");
        self->survey.route_reason = self->causes[self->finding_count - 1];
    }
}

static void survey_machine(survey_state *self, const tp_viewer_desc *desc, bool paint_on_screen)
{
    tp_display offscreen = {0};
    tp_devices devices;
    find_vulkan(self, &offscreen);
    check_window(self, &devices, tp_devices_init(&devices, desc, paint_on_screen), offscreen.physicals);

    const tp_display *display = devices.display.physicals ? &devices.display : &offscreen;
    for (uint32_t i = 0; display->physicals && i < display->physicals->count; i++) {
        const tp_physical *physical = &display->physicals->devices[i];
        add_device(&self->vulkan, i, physical->name, physical->uuid)->cannot_present =
            display->window ? devices.machine.cannot_present[i] : "there is no window to present to";
        describe_driver(&self->vulkan.entries[i], &display->instance, physical);
    }
    find_route(self, &devices.machine, find_cuda(self, display->physicals));
    tp_devices_finish(&devices);
    tp_display_finish(&offscreen);
}

tp_status tp_survey_create(tp_route route, const tp_survey **survey)
{
    TP_ENTER();
    TP_REQUIRE_OUT(survey, "survey");
    tp_viewer_desc desc = {.route = route, .width = 1, .height = 1};
    bool paint_on_screen;
    TP_TRY(tp_environment_apply(&desc, &paint_on_screen));
    TP_NEW(survey_state, self);
    self->survey = (tp_survey){self->cuda.pointers, self->vulkan.pointers, self->finding_pointers};
    survey_machine(self, &desc, paint_on_screen);
    *survey = &self->survey;
    return TP_OK;
}

void tp_survey_destroy(const tp_survey *survey)
{
    TP_ENTER();
    free((void *)survey);
}
