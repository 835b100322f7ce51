/* tensorpane render */
#include "commands.h"
#include "output.h"
#include "run.h"

#include <stdlib.h>
#include <sys/stat.h>

static bool same_file(const char *one, const char *other)
{
    struct stat a, b;
    return stat(one, &a) == 0 && stat(other, &b) == 0 && S_ISREG(a.st_mode) && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

/* The input that the output is, or NULL. */
static const char *find_overwritten(const cli_options *options, char path[PATH_MAX])
{
    for (int i = -1; i < TP_MAX_PICTURE_OPTIONS; i++) {
        const char *operand = i < 0 ? options->operands[0] : options->picture.paths[i];
        if (!operand)
            continue;
        contents_split(operand, path);
        if (same_file(path, options->output))
            return path;
    }
    const char *shader = options->picture.options.shader_path;
    return shader && same_file(shader, options->output) ? shader : NULL;
}

static int save_plot(const tp_pane_copy *pane, const char *operand, const char *output)
{
    tp_viewer *plotter = NULL;
    uint8_t *rgba = malloc((size_t)4 * PLOT_WIDTH * PLOT_HEIGHT);
    int status = rgba && cli_plot(&plotter, pane, rgba) == TP_OK
                     ? cli_write_png(output, rgba, PLOT_WIDTH, PLOT_HEIGHT)
                     : cli_fail_about(operand, "%s", rgba ? tp_last_error() : "out of memory");
    tp_viewer_destroy(plotter);
    free(rgba);
    return status;
}

static int save_pane(const tp_pane_copy *pane, const char *operand, const char *output)
{
    if (pane->problem)
        cli_warn_about(operand, "the pane lacks what was last sent to it: %s", pane->problem);
    switch (pane->kind) {
    case TP_PANE_EMPTY: return cli_fail_about(operand, "that pane has no data");
    case TP_PANE_PICTURE: return cli_save(&pane->tensor, pane->picture, NULL, operand, output);
    default: return save_plot(pane, operand, output);
    }
}

int cli_render(const cli_options *options)
{
    if (!options->output)
        return cli_usage_error("render needs -o OUT.png");
    char path[PATH_MAX];
    const char *operand = options->operands[0], *overwritten = find_overwritten(options, path);
    if (overwritten)
        return cli_fail_about(overwritten, "the output would overwrite this file");
    if (cli_check_png_path(options->output) != EXIT_DONE)
        return EXIT_USAGE;
    cli_picture picture = options->picture;
    cli_run *run = NULL;
    npy_error error;
    int status = cli_picture_load(&picture);
    if (status == EXIT_DONE)
        status = run_open(operand, &picture.options, RUN_ONE_PANE, &run, &error) && run_load(run, NULL, &error)
                     ? save_pane(*run_panes(run), operand, options->output)
                     : cli_fail_about(operand, "%s", error.text);
    run_destroy(run);
    cli_picture_finish(&picture);
    return status;
}
