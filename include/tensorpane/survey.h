/* A survey of this machine: its devices, the route that a window would take, and what stands in the way. */
#ifndef TENSORPANE_SURVEY_H
#define TENSORPANE_SURVEY_H

#include "viewer.h"

/* The library owns these structs, and may add fields at their ends. */

typedef struct tp_survey_device {
    const char *name;
    const char *uuid;           /* as nvidia-smi prints it, without "GPU-" */
    const char *cannot_present; /* Vulkan devices: why not, or NULL if it can. CUDA devices: NULL. */
    int32_t match;              /* the index of the other API's device with this UUID, or -1 */
    uint32_t reserved;
    const char *cannot_launch; /* Vulkan devices: why no kernels in a queue (launch.h), or NULL. CUDA devices: NULL. */
    const char *driver;        /* Vulkan devices: its name and version. CUDA devices: NULL. */
} tp_survey_device;

typedef struct tp_survey_finding {
    /* no-loader, no-driver, no-cuda, no-uuid-match, no-display, cannot-present or bad-route */
    const char *code;
    const char *cause;
    const char *remedy;
} tp_survey_finding;

typedef struct tp_survey {
    const tp_survey_device *const *cuda_devices; /* each list ends with NULL */
    const tp_survey_device *const *vulkan_devices;
    const tp_survey_finding *const *findings;
    const char *route_reason;
    tp_route route; /* for tensors on CUDA device 0, or on the CPU without one; AUTO if no window would work */
    uint32_t reserved;
} tp_survey;

/* Looks at the machine, with a hidden window if there is a display. route is as in tp_viewer_desc. What is missing
 * is a finding, not an error. Main thread; blocks while the drivers start. */
TP_API tp_status tp_survey_create(tp_route route, const tp_survey **survey);

/* Any thread; does not block. */
TP_API void tp_survey_destroy(const tp_survey *survey);

#endif
