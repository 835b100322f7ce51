/* tensorpane doctor */
#include "commands.h"
#include "trial.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

static void print_finding(const tp_survey_finding *finding)
{
    printf("\n%s\n  cause:  %s\n  remedy: %s\n", finding->code, finding->cause, finding->remedy);
}

/* `trial` has a cause if it failed. */
static void print_text(const tp_survey *survey, const tp_survey_finding *trial)
{
    printf("tensorpane %s\n\nCUDA devices%s\n", tp_version(), survey->cuda_devices[0] ? "" : ": none");
    for (int i = 0; survey->cuda_devices[i]; i++) {
        const tp_survey_device *device = survey->cuda_devices[i];
        printf("  %d  %s\n     UUID %s, ", i, device->name, device->uuid);
        if (device->match < 0)
            puts("which no Vulkan device has");
        else
            printf("the same as Vulkan device %d\n", device->match);
    }
    printf("\nVulkan devices%s\n", survey->vulkan_devices[0] ? "" : ": none");
    for (int i = 0; survey->vulkan_devices[i]; i++) {
        const tp_survey_device *device = survey->vulkan_devices[i];
        printf("  %d  %s\n     driver %s\n     UUID %s, %s%s\n", i, device->name, device->driver, device->uuid,
               device->cannot_present ? "cannot present: " : "can present",
               device->cannot_present ? device->cannot_present : "");
        printf("     CUDA kernels in its queues: %s%s\n", device->cannot_launch ? "no, " : "yes",
               device->cannot_launch ? device->cannot_launch : "");
        if (!device->cannot_launch)
            puts("       While a context with TP_CONTEXT_LAUNCH lives, cuDNN's attention can fail in that process.\n"
                 "       With PyTorch, first call torch.backends.cuda.enable_cudnn_sdp(False).");
    }
    printf("\nRoute: %s\n  %s\n", survey->route ? tp_route_name(survey->route) : "none", survey->route_reason);
    if (survey->vulkan_devices[0])
        printf("\nOne frame from %s: %s\n", survey->cuda_devices[0] ? "CUDA device 0" : "the CPU",
               trial->cause ? "failed" : "came back right");
    for (const tp_survey_finding *const *finding = survey->findings; *finding; finding++)
        print_finding(*finding);
    if (trial->cause)
        print_finding(trial);
}

static json_t *describe_devices(const tp_survey_device *const *devices, bool vulkan)
{
    json_t *list = json_array();
    for (const tp_survey_device *device; (device = *devices); devices++) {
        json_t *about = json_pack("{so ss so}", "name", cli_json_string(device->name), "uuid", device->uuid, "match",
                                  device->match < 0 ? json_null() : json_integer(device->match));
        if (vulkan) {
            json_object_set_new(about, "driver", cli_json_string(device->driver));
            json_object_set_new(about, "cannot_present", cli_json_string(device->cannot_present));
            json_object_set_new(about, "cannot_launch", cli_json_string(device->cannot_launch));
        }
        json_array_append_new(list, about);
    }
    return list;
}

static json_t *describe_finding(const tp_survey_finding *finding)
{
    return json_pack("{ss so so}", "code", finding->code, "cause", cli_json_string(finding->cause), "remedy",
                     cli_json_string(finding->remedy));
}

static void print_json(const tp_survey *survey, const tp_survey_finding *trial)
{
    json_t *findings = json_array();
    for (const tp_survey_finding *const *finding = survey->findings; *finding; finding++)
        json_array_append_new(findings, describe_finding(*finding));
    if (trial->cause)
        json_array_append_new(findings, describe_finding(trial));
    json_t *report = json_object();
    json_object_set_new(report, "version", json_string(tp_version()));
    json_object_set_new(report, "cuda_devices", describe_devices(survey->cuda_devices, false));
    json_object_set_new(report, "vulkan_devices", describe_devices(survey->vulkan_devices, true));
    json_object_set_new(report, "route", cli_json_string(survey->route ? tp_route_name(survey->route) : NULL));
    json_object_set_new(report, "route_reason", cli_json_string(survey->route_reason));
    json_object_set_new(report, "frame_came_back", json_boolean(survey->vulkan_devices[0] && !trial->cause));
    json_object_set_new(report, "findings", findings);
    json_dumpf(report, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII); /* terminals act on unescaped C1 controls */
    putchar('\n');
    json_decref(report);
}

static bool report_on_window(const tp_survey *survey, tp_route route)
{
    static const char *const variables[] = {"XDG_SESSION_TYPE", "XDG_CURRENT_DESKTOP", "DISPLAY", "WAYLAND_DISPLAY"};
    struct utsname system;
    bool cuda = survey->cuda_devices[0] && survey->route != TP_ROUTE_HOST;
    uname(&system);
    printf("\nDesktop\n  %s %s %s\n", system.sysname, system.release, system.machine);
    for (size_t i = 0; i < COUNT(variables); i++)
        if (getenv(variables[i]))
            printf("  %s=%s\n", variables[i], getenv(variables[i]));
    printf("\nA window, with a tensor on %s\n", cuda ? "CUDA device 0" : "the CPU");
    const char *why = cli_try_window(cuda, route);
    if (why)
        printf("  FAILED: %s\n", why);
    else
        puts("\nWhat the screen showed cannot be read back. Please say with this report whether red stripes slid\n"
             "smoothly to the left, on a ground that was blue at the top and green at the bottom.");
    return !why;
}

int cli_doctor(const cli_options *options)
{
    const tp_survey *survey;
    if (options->json && options->present)
        return cli_usage_error("--present prints text, so it cannot have --json");
    if (tp_survey_create(options->route, &survey) != TP_OK)
        return cli_fail("%s", tp_last_error());
    const tp_survey_finding trial = {"frame-failed",
                                     survey->vulkan_devices[0] ? cli_try_frame(survey->cuda_devices[0]) : NULL,
                                     "free some of the GPU's memory, update the driver, or build with a CUDA toolkit "
                                     "that knows this GPU and is no newer than the driver"};
    (options->json ? print_json : print_text)(survey, &trial);
    /* A machine with no display can still render, so that is no failure. */
    bool works = survey->vulkan_devices[0] && !trial.cause;
    for (const tp_survey_finding *const *finding = survey->findings; *finding; finding++)
        works &= strcmp((*finding)->code, "bad-route") != 0;
    if (options->present)
        works &= report_on_window(survey, options->route);
    tp_survey_destroy(survey);
    return works ? EXIT_DONE : EXIT_FAILED;
}
