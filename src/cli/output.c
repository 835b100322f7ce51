#include "output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <png.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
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
        "qoi ico dds ktx psd svg pdf eps ps npz pt pth pkl safetensors h5 hdf5 nc mat nii fits csv tsv "
        "txt json html zip gz mpg mpeg wmv flv ogv ";
    return has_extension(path, " npy ")  ? FORMAT_NPY
           : has_extension(path, videos) ? FORMAT_VIDEO
           : has_extension(path, others) ? FORMAT_OTHER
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

/* Closes the file. Returns 0 or an errno. */
static int encode(int fd, cli_encoder *encoder, const void *contents)
{
    FILE *file = fdopen(fd, "wb");
    if (!file) {
        close(fd);
        return ENOMEM;
    }
    errno = 0;
    int error = encoder(file, contents) ? 0 : errno ? errno : EIO;
    return fclose(file) == 0 || error ? error : errno;
}

static char temporary[PATH_MAX];

static void remove_and_die(int number)
{
    unlink(temporary);
    raise(number);
}

/* Writes a file beside the target, and renames it. */
static int replace(const char *target, const struct stat *old, cli_encoder *encoder, const void *contents)
{
    const char *slash = strrchr(target, '/');
    int folder = slash ? (int)(slash - target) + 1 : 0;
    if (snprintf(temporary, sizeof temporary, "%.*s.tensorpane-XXXXXX", folder, target) >= (int)sizeof temporary)
        return ENAMETOOLONG;
    int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd < 0)
        return errno;
    struct sigaction cleanup = {.sa_handler = remove_and_die, .sa_flags = SA_RESETHAND}, before[2];
    sigaction(SIGINT, &cleanup, &before[0]);
    sigaction(SIGTERM, &cleanup, &before[1]);

    mode_t mask = umask(0);
    umask(mask);
    fchmod(fd, old ? old->st_mode & ACCESSPERMS : DEFFILEMODE & ~mask);
    int error = encode(fd, encoder, contents);
    if (!error && rename(temporary, target) != 0)
        error = errno;
    if (error)
        unlink(temporary);
    sigaction(SIGINT, &before[0], NULL);
    sigaction(SIGTERM, &before[1], NULL);
    return error;
}

/* Follows links to a file that does not exist yet, where realpath would fail. Returns 0 or an errno. */
static int follow_links(const char *path, char target[PATH_MAX])
{
    enum { MAX_LINKS = 40 };
    char link[PATH_MAX];
    if (snprintf(target, PATH_MAX, "%s", path) >= PATH_MAX)
        return ENAMETOOLONG;
    for (int count = 0; count < MAX_LINKS; count++) {
        ssize_t length = readlink(target, link, sizeof link);
        if (length < 0)
            return 0;
        const char *slash = *link == '/' ? NULL : strrchr(target, '/');
        int folder = slash ? (int)(slash - target) + 1 : 0;
        if (snprintf(target + folder, (size_t)(PATH_MAX - folder), "%.*s", (int)length, link) >= PATH_MAX - folder)
            return ENAMETOOLONG;
    }
    return ELOOP;
}

static int write_file(const char *path, cli_encoder *encoder, const void *contents)
{
    struct stat old;
    char target[PATH_MAX];
    bool standard = strcmp(path, "-") == 0;
    if (!standard && stat(path, &old) != 0) {
        int error = errno == ENOENT ? follow_links(path, target) : errno;
        return error ? error : replace(target, NULL, encoder, contents);
    }
    if (!standard && S_ISREG(old.st_mode) && realpath(path, target)) /* a link stays a link */
        return access(target, W_OK) == 0 ? replace(target, &old, encoder, contents) : errno;
    int fd = standard ? dup(STDOUT_FILENO) : open(path, O_WRONLY | O_CLOEXEC); /* a pipe or a device */
    return fd < 0 ? errno : encode(fd, encoder, contents);
}

int cli_write(const char *path, cli_encoder *encoder, const void *contents)
{
    int error = write_file(path, encoder, contents);
    return error ? cli_fail("cannot write %s: %s", path, strerror(error)) : EXIT_DONE;
}

static bool encode_png(FILE *file, const void *contents)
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
