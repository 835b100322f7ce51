#include "output.h"
#include "memory_check.h"

#include <errno.h>
#include <png.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool has_extension(const char *path, const char *extensions)
{
    const char *dot = strrchr(path, '.');
    char word[16];
    return dot && !strchr(dot, ' ') && snprintf(word, sizeof word, " %s ", dot + 1) < (int)sizeof word &&
           strcasestr(extensions, word);
}

cli_format cli_format_of(const char *path)
{
    static const char videos[] = " mp4 m4v mov webm mkv gif avi ";
    static const char others[] =
        " jpg jpeg jpe jfif jp2 jxl bmp tif tiff webp avif heic heif exr hdr pfm ppm pgm pbm pnm pam tga "
        "qoi ico dds ktx psd svg pdf eps ps pt pth pkl safetensors h5 hdf5 nc mat nii fits csv tsv "
        "txt json html zip gz mpg mpeg wmv flv ogv ";
    return has_extension(path, " npy ")   ? FORMAT_NPY
           : has_extension(path, " npz ") ? FORMAT_NPZ
           : has_extension(path, videos)  ? FORMAT_VIDEO
           : has_extension(path, others)  ? FORMAT_OTHER
                                          : FORMAT_PNG;
}

int cli_check_png_path(const char *path)
{
    if (cli_format_of(path) != FORMAT_PNG)
        return cli_usage_error("-o %s: this would be a PNG, and not a %s file; name it .png", path, strrchr(path, '.'));
    if (strcmp(path, "-") == 0 && isatty(STDOUT_FILENO))
        return cli_usage_error("-o - writes a PNG to standard output, which is a terminal; pipe or redirect it");
    return EXIT_DONE;
}

static volatile sig_atomic_t postponed;

static void postpone(int number)
{
    postponed = number;
}

int cli_write(const char *path, cli_encoder *encoder, const void *contents)
{
    /* On a network disk the new file has a name, and a signal would leave it behind. A second one is not put off. */
    struct sigaction later = {.sa_handler = postpone, .sa_flags = SA_RESETHAND}, before[2];
    sigaction(SIGINT, &later, &before[0]);
    sigaction(SIGTERM, &later, &before[1]);
    tp_status status = tp_file_replace(strcmp(path, "-") == 0 ? "/proc/self/fd/1" : path, encoder, (void *)contents);
    int error = errno;
    sigaction(SIGINT, &before[0], NULL);
    sigaction(SIGTERM, &before[1], NULL);
    if (postponed)
        raise(postponed);
    postponed = 0;
    return status == TP_OK ? EXIT_DONE : cli_fail("cannot write %s: %s", path, strerror(error));
}

static bool encode_png(void *contents, FILE *file)
{
    const tp_tensor *rgba = contents;
    png_image image = {.version = PNG_IMAGE_VERSION,
                       .width = (uint32_t)rgba->shape[1],
                       .height = (uint32_t)rgba->shape[0],
                       .format = PNG_FORMAT_RGBA,
                       .flags = rgba->shape[0] * rgba->shape[1] > 1 << 22 ? PNG_IMAGE_FLAG_FAST : 0};
    return png_image_write_to_stdio(&image, file, 0, rgba->data, 0, NULL);
}

int cli_write_png(const char *path, uint8_t *rgba, uint32_t width, uint32_t height)
{
    tp_tensor pixels = tp_tensor_cpu(rgba, TP_U8, 3, (int64_t[]){height, width, 4});
    return cli_write(path, encode_png, &pixels);
}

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

tp_status cli_plot(tp_viewer **plotter, const tp_pane_copy *pane, uint8_t *rgba)
{
    tp_viewer_desc desc = {sizeof desc, .flags = TP_VIEWER_OFFSCREEN | TP_VIEWER_NO_NAVIGATION | TP_VIEWER_NO_VSYNC};
    tp_status status = *plotter ? TP_OK : tp_viewer_create(&desc, plotter);
    if (status == TP_OK)
        status = tp_viewer_restore(*plotter, 0, (const tp_pane_copy *[]){pane, NULL});
    return status == TP_OK
               ? tp_viewer_capture(*plotter, PLOT_WIDTH, PLOT_HEIGHT, rgba, (size_t)4 * PLOT_WIDTH * PLOT_HEIGHT)
               : status;
}

int cli_save(const tp_tensor *tensor, const tp_picture *picture, tp_stream stream, const char *name, const char *path)
{
    uint32_t width, height;
    npy_error error;
    if (tp_picture_size(tensor, picture, &width, &height) != TP_OK)
        return cli_fail_about(name, "cannot paint it: %s", tp_last_error());
    size_t bytes = (size_t)width * height * 4;
    if (!memory_check("the picture", bytes, MEMORY_COPIES, &error))
        return cli_fail_about(name, "cannot paint it: %s", error.text);
    uint8_t *rgba = malloc(bytes);
    if (!rgba)
        return cli_fail_about(name, "out of memory for a picture of %ux%u", width, height);
    int status = cli_paint(tensor, picture, stream, rgba, bytes) == TP_OK
                     ? cli_write_png(path, rgba, width, height)
                     : cli_fail_about(name, "cannot paint it: %s", tp_last_error());
    free(rgba);
    return status;
}
