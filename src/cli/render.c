/* tensorpane render */
#include "commands.h"
#include "npy.h"
#include "output.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool same_file(const char *one, const char *other)
{
    struct stat a, b;
    return stat(one, &a) == 0 && stat(other, &b) == 0 && S_ISREG(a.st_mode) && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

int cli_render(const cli_options *options)
{
    const char *path = options->operands[0];
    if (!options->output)
        return cli_usage_error("render needs -o OUT.png");
    cli_picture picture = options->picture;
    const char *inputs[2 + TP_MAX_PICTURE_OPTIONS] = {path, picture.options.shader_path};
    memcpy(inputs + 2, picture.paths, sizeof picture.paths);
    for (size_t i = 0; i < COUNT(inputs); i++)
        if (inputs[i] && same_file(inputs[i], options->output))
            return cli_fail("%s: the output would overwrite this file", inputs[i]);
    if (cli_check_png_path(options->output) != EXIT_DONE)
        return EXIT_USAGE;
    tp_tensor tensor;
    npy_error error;
    if (!npy_load(path, &tensor, &error))
        return cli_fail("%s: %s", path, error.text);
    int status = cli_picture_load(&picture);
    if (status == EXIT_DONE)
        status = cli_save(&tensor, &picture.options, NULL, path, options->output);
    cli_picture_finish(&picture);
    free(tensor.data);
    return status;
}
