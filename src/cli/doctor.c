/* tensorpane doctor */
#include "commands.h"
#include "trial.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <wchar.h>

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

/* A member whose value is a string, or null. A byte that is not UTF-8 becomes U+FFFD. */
static void print_member(const char *before, const char *key, const char *text)
{
    printf("%s\"%s\": %s", before, key, text ? "\"" : "null");
    for (const char *c = text; c && *c;) {
        wchar_t code;
        size_t length = mbrtowc(&code, c, strlen(c), &(mbstate_t){0});
        bool valid = length <= 4 && code <= 0x10ffff;
        if (!valid || code < ' ' || (code >= 0x7f && code < 0xa0))
            printf("\\u%04x", valid ? (unsigned)code : 0xfffd);
        else
            printf("%s%.*s", code == '"' || code == '\\' ? "\\" : "", (int)length, c);
        c += valid ? length : 1;
    }
    if (text)
        putchar('"');
}

static void print_devices(const char *key, const tp_survey_device *const *devices, bool vulkan)
{
    printf(",\n  \"%s\": [", key);
    for (int i = 0; devices[i]; i++) {
        print_member(i ? ",\n    {" : "\n    {", "name", devices[i]->name);
        print_member(", ", "uuid", devices[i]->uuid);
        if (vulkan) {
            print_member(", ", "driver", devices[i]->driver);
            print_member(", ", "cannot_present", devices[i]->cannot_present);
            print_member(", ", "cannot_launch", devices[i]->cannot_launch);
        }
        if (devices[i]->match < 0)
            printf(", \"match\": null}");
        else
            printf(", \"match\": %d}", devices[i]->match);
    }
    printf("]");
}

static void print_json_finding(const tp_survey_finding *finding, int index)
{
    print_member(index ? ",\n    {" : "\n    {", "code", finding->code);
    print_member(", ", "cause", finding->cause);
    print_member(", ", "remedy", finding->remedy);
    putchar('}');
}

static void print_json(const tp_survey *survey, const tp_survey_finding *trial)
{
    print_member("{\n  ", "version", tp_version());
    print_devices("cuda_devices", survey->cuda_devices, false);
    print_devices("vulkan_devices", survey->vulkan_devices, true);
    print_member(",\n  ", "route", survey->route ? tp_route_name(survey->route) : NULL);
    print_member(",\n  ", "route_reason", survey->route_reason);
    printf(",\n  \"frame_came_back\": %s", survey->vulkan_devices[0] && !trial->cause ? "true" : "false");
    printf(",\n  \"findings\": [");
    int count = 0;
    for (; survey->findings[count]; count++)
        print_json_finding(survey->findings[count], count);
    if (trial->cause)
        print_json_finding(trial, count);
    puts("]\n}");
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
    if (options->json)
        setlocale(LC_CTYPE, "C.UTF-8"); /* for mbrtowc */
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
