/* Writing PNG files. */
#include "cli.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <png.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Closes the file. Returns 0 or an errno. */
static int encode(int fd, const uint8_t *rgba, uint32_t width, uint32_t height)
{
    FILE *file = fdopen(fd, "wb");
    if (!file) {
        close(fd);
        return ENOMEM;
    }
    png_image image = {.version = PNG_IMAGE_VERSION,
                       .width = width,
                       .height = height,
                       .format = PNG_FORMAT_RGBA,
                       .flags = (uint64_t)width * height > 1 << 22 ? PNG_IMAGE_FLAG_FAST : 0};
    errno = 0;
    int error = png_image_write_to_stdio(&image, file, 0, rgba, 0, NULL) ? 0 : errno ? errno : EIO;
    return fclose(file) == 0 || error ? error : errno;
}

static char temporary[PATH_MAX];

static void remove_and_die(int number)
{
    unlink(temporary);
    raise(number);
}

/* Writes a file beside the target, and renames it. */
static int replace(const char *target, const struct stat *old, const uint8_t *rgba, uint32_t width, uint32_t height)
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
    int error = encode(fd, rgba, width, height);
    if (!error && rename(temporary, target) != 0)
        error = errno;
    if (error)
        unlink(temporary);
    sigaction(SIGINT, &before[0], NULL);
    sigaction(SIGTERM, &before[1], NULL);
    return error;
}

static int write_png(const char *path, const uint8_t *rgba, uint32_t width, uint32_t height)
{
    struct stat old;
    char target[PATH_MAX];
    if (stat(path, &old) != 0)
        return errno == ENOENT ? replace(path, NULL, rgba, width, height) : errno;
    if (S_ISREG(old.st_mode) && realpath(path, target)) /* a link stays a link */
        return access(target, W_OK) == 0 ? replace(target, &old, rgba, width, height) : errno;
    int fd = open(path, O_WRONLY | O_CLOEXEC); /* a pipe or a device */
    return fd < 0 ? errno : encode(fd, rgba, width, height);
}

int cli_write_png(const char *path, const uint8_t *rgba, uint32_t width, uint32_t height)
{
    int error = write_png(path, rgba, width, height);
    return error ? cli_fail("cannot write %s: %s", path, strerror(error)) : EXIT_DONE;
}
