/* tensorpane doctor */
#include "cli.h"

#include <stdio.h>
#include <string.h>

static void print_text(const tp_survey *survey)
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
        printf("  %d  %s\n     UUID %s, %s%s\n", i, device->name, device->uuid,
               device->cannot_present ? "cannot present: " : "can present",
               device->cannot_present ? device->cannot_present : "");
        printf("     CUDA kernels in its queues: %s%s\n", device->cannot_launch ? "no, " : "yes",
               device->cannot_launch ? device->cannot_launch : "");
    }
    printf("\nRoute: %s\n  %s\n", survey->route ? tp_route_name(survey->route) : "none", survey->route_reason);
    for (const tp_survey_finding *const *finding = survey->findings; *finding; finding++)
        printf("\n%s\n  cause:  %s\n  remedy: %s\n", (*finding)->code, (*finding)->cause, (*finding)->remedy);
}

/* A member whose value is a string, or null. */
static void print_member(const char *before, const char *key, const char *text)
{
    printf("%s\"%s\": %s", before, key, text ? "\"" : "null");
    for (const char *c = text; c && *c; c++) {
        if (*c == '"' || *c == '\\')
            printf("\\%c", *c);
        else if (*c < ' ' || *c > '~')
            printf("\\u%04x", (unsigned char)*c);
        else
            putchar(*c);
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

static void print_json(const tp_survey *survey)
{
    print_member("{\n  ", "version", tp_version());
    print_devices("cuda_devices", survey->cuda_devices, false);
    print_devices("vulkan_devices", survey->vulkan_devices, true);
    print_member(",\n  ", "route", survey->route ? tp_route_name(survey->route) : NULL);
    print_member(",\n  ", "route_reason", survey->route_reason);
    printf(",\n  \"findings\": [");
    for (int i = 0; survey->findings[i]; i++) {
        print_member(i ? ",\n    {" : "\n    {", "code", survey->findings[i]->code);
        print_member(", ", "cause", survey->findings[i]->cause);
        print_member(", ", "remedy", survey->findings[i]->remedy);
        putchar('}');
    }
    puts("]\n}");
}

int cli_doctor(const cli_options *options)
{
    const tp_survey *survey;
    if (tp_survey_create(options->route, &survey) != TP_OK)
        return cli_fail("%s", tp_last_error());
    (options->json ? print_json : print_text)(survey);
    /* A machine with no display can still render. Fail only with no Vulkan device, or if a forced route cannot work. */
    bool works = survey->vulkan_devices[0];
    for (const tp_survey_finding *const *finding = survey->findings; *finding; finding++)
        works &= strcmp((*finding)->code, "bad-route") != 0;
    tp_survey_destroy(survey);
    return works ? EXIT_DONE : EXIT_FAILED;
}
