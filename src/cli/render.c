/* tensorpane render */
#include "cli.h"
#include "npy.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

tp_status cli_paint(const tp_tensor *tensor, const tp_picture *picture, tp_stream stream, uint8_t *rgba, size_t bytes)
{
    tp_context *context;
    tp_painter *painter = NULL;
    tp_device device = tensor->device == TP_DEVICE_CUDA ? TP_DEVICE_AUTO : TP_DEVICE_CPU; /* the GPU may lack Vulkan */
    tp_status status = tp_context_create(&(tp_context_desc){sizeof(tp_context_desc), device}, &context);
    if (status == TP_OK)
        status = tp_painter_create(context, &painter);
    if (status == TP_OK)
        status = tp_painter_render(painter, tensor, picture, stream, rgba, bytes);
    tp_painter_destroy(painter);
    tp_context_destroy(context);
    return status;
}

int cli_save(const tp_tensor *tensor, const tp_picture *picture, tp_stream stream, const char *name, const char *path)
{
    uint32_t width, height;
    if (tp_picture_size(tensor, picture, &width, &height) != TP_OK)
        return cli_fail("cannot paint %s: %s", name, tp_last_error());
    size_t bytes = (size_t)width * height * 4;
    uint8_t *rgba = malloc(bytes);
    if (!rgba)
        return cli_fail("%s: out of memory for a picture of %ux%u", name, width, height);
    int status = cli_paint(tensor, picture, stream, rgba, bytes) == TP_OK
                     ? cli_write_png(path, rgba, width, height)
                     : cli_fail("cannot paint %s: %s", name, tp_last_error());
    free(rgba);
    return status;
}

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
    const char *inputs[2 + LAYER_FILES] = {path, options->picture.shader_path};
    memcpy(inputs + 2, options->layer_paths, sizeof options->layer_paths);
    for (size_t i = 0; i < COUNT(inputs); i++)
        if (inputs[i] && same_file(inputs[i], options->output))
            return cli_fail("%s: the output would overwrite this file", inputs[i]);
    if (cli_check_png_path(options->output) != EXIT_DONE)
        return EXIT_USAGE;
    tp_tensor tensor;
    npy_error error;
    if (!npy_load(path, &tensor, &error))
        return cli_fail("%s: %s", path, error.text);
    cli_picture picture;
    int status = cli_picture_load(&picture, options);
    if (status == EXIT_DONE)
        status = cli_save(&tensor, &picture.options, NULL, path, options->output);
    cli_picture_finish(&picture);
    free(tensor.data);
    return status;
}
