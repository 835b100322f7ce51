/* tensorpane demo */
#include "demo.h"
#include "commands.h"
#include "output.h"
#include "screen.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { CUDA_WIDTH = 640, CUDA_HEIGHT = 360, CPU_WIDTH = 320, CPU_HEIGHT = 180, OFFSCREEN_FRAMES = 60 };

static const char OFFSCREEN_PATH[] = "tensorpane-demo.png";

typedef struct demo {
    demo_engine *engine;
    demo_weights drift;
    unsigned short random[3];
} demo;

/* Mean 0, variance 1. */
static float noise(demo *self)
{
    return (float)((erand48(self->random) - 0.5) * sqrt(12));
}

static const char *start_on(demo *self, bool cuda)
{
    int width = cuda ? CUDA_WIDTH : CPU_WIDTH, height = cuda ? CUDA_HEIGHT : CPU_HEIGHT;
    size_t count = (size_t)DEMO_CHANNELS * width * height;
    float *first = malloc(count * sizeof *first);
    if (!first)
        return "out of memory";
    for (size_t i = 0; i < count; i++)
        first[i] = noise(self);
    const char *why = (cuda ? demo_cuda_create : demo_cpu_create)(first, width, height, &self->engine);
    free(first);
    return why;
}

static bool cuda_can_be_shown(tp_route route)
{
    const tp_survey *survey;
    if (tp_survey_create(route, &survey) != TP_OK)
        return false;
    bool can = survey->cuda_devices[0] && survey->route != TP_ROUTE_HOST;
    tp_survey_destroy(survey);
    return can;
}

/* Each kernel is the identity plus random taps that drift, so that one frame resembles the last. A trace of a blur
 * makes broad patterns outlast fine ones. */
static const char *step(demo *self)
{
    demo_weights weights;
    for (int pair = 0; pair < DEMO_CHANNELS * DEMO_CHANNELS; pair++)
        for (int tap = 0; tap < DEMO_TAPS * DEMO_TAPS; tap++) {
            int to = pair / DEMO_CHANNELS, from = pair % DEMO_CHANNELS, y = tap / DEMO_TAPS, x = tap % DEMO_TAPS;
            int distance = (y - DEMO_RADIUS) * (y - DEMO_RADIUS) + (x - DEMO_RADIUS) * (x - DEMO_RADIUS);
            float *drift = &self->drift.taps[to][from][y][x];
            *drift = 0.98f * *drift + 0.2f * noise(self);
            weights.taps[to][from][y][x] =
                0.004f * *drift + (to != from ? 0 : (float)(distance == 0) + 0.01f * expf(-0.25f * (float)distance));
        }
    return self->engine->step(self->engine, &weights);
}

typedef struct fps_meter {
    double since;
    uint64_t frames;
} fps_meter;

static void update_title(tp_viewer *viewer, fps_meter *rate)
{
    tp_viewer_info info = {sizeof info};
    double elapsed = cli_seconds() - rate->since;
    if (elapsed < 0.5 || tp_viewer_get_info(viewer, &info) != TP_OK)
        return;
    char title[80];
    snprintf(title, sizeof title, "tensorpane demo: route %s, %.0f fps", tp_route_name(info.route),
             (double)(info.frames_drawn - rate->frames) / elapsed);
    tp_viewer_set_title(viewer, title);
    *rate = (fps_meter){rate->since + elapsed, info.frames_drawn};
}

static int run_live(demo *self, cli_screen *screen, uint32_t frames)
{
    fps_meter rate = {cli_seconds(), 0};
    tp_status status = TP_OK;
    for (uint32_t done = 0; status == TP_OK && !cli_interrupted() && (!frames || done < frames);) {
        const char *why = step(self);
        if (why)
            return cli_fail("the simulation failed: %s", why);
        /* One step for each frame that is drawn. */
        do
            status = cli_screen_wait_frame(screen);
        while (status == TP_EMPTY && !cli_interrupted());
        if (status == TP_OK)
            status = cli_screen_show(screen, "|tanh(state)|", &self->engine->shown, NULL);
        done++;
        update_title(screen->viewer, &rate);
    }
    return status < TP_OK ? cli_fail("%s", tp_last_error()) : EXIT_DONE;
}

static int run_offscreen(demo *self, uint32_t frames, const char *path)
{
    const char *why = NULL;
    for (uint32_t done = 0; !why && done < (frames ? frames : OFFSCREEN_FRAMES); done++)
        why = step(self);
    if (why)
        return cli_fail("the simulation failed: %s", why);
    int status = cli_save(&self->engine->shown, NULL, NULL, "the demo", path);
    char *full = status == EXIT_DONE && strcmp(path, "-") != 0 ? realpath(path, NULL) : NULL;
    if (full)
        puts(full);
    free(full);
    return status;
}

int cli_demo(const cli_options *options)
{
    if (options->output && cli_check_png_path(options->output) != EXIT_DONE)
        return EXIT_USAGE;
    cli_screen screen = {0};
    tp_status opened = options->output ? TP_ERROR_NO_DISPLAY : cli_screen_init(&screen, options, "tensorpane demo");
    if (opened != TP_OK && (opened != TP_ERROR_NO_DISPLAY || options->serve))
        return cli_fail("%s", tp_last_error());
    if (opened != TP_OK && !options->output)
        warnx("%s, so the demo goes to a file; --serve shows it in a browser", tp_last_error());

    demo self = {.random = {1, 2, 3}};
    const char *why = start_on(&self, cuda_can_be_shown(options->route));
    int status;
    if (why) {
        status = cli_fail("the simulation could not start: %s", why);
    } else if (opened == TP_OK) {
        if ((status = cli_screen_start(&screen, options)) == EXIT_DONE)
            status = run_live(&self, &screen, options->frames);
    } else {
        status = run_offscreen(&self, options->frames, options->output ? options->output : OFFSCREEN_PATH);
    }
    cli_screen_finish(&screen, "The demo has ended.");
    if (self.engine)
        self.engine->destroy(self.engine);
    return status;
}
