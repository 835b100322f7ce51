#include "viewer/output/files.h"

#include <errno.h>
#include <png.h>
#include <string.h>
#include <time.h>

tp_status tp_screenshot_save(const tp_pixels *pixels, char *name, size_t name_size)
{
    enum { MAX_PER_SECOND = 100 };
    char stamp[32] = "";
    struct tm local;
    if (localtime_r(&(time_t){time(NULL)}, &local))
        strftime(stamp, sizeof stamp, "%Y%m%d-%H%M%S", &local);
    FILE *file = NULL;
    errno = EEXIST;
    for (int number = 1; !file && errno == EEXIST && number <= MAX_PER_SECOND; number++) {
        snprintf(name, name_size, number == 1 ? "tensorpane-%s.png" : "tensorpane-%s-%d.png", stamp, number);
        file = fopen(name, "wxe");
    }
    if (!file)
        return tp_fail(TP_ERROR_STATE, "cannot write %s: %s", name, strerror(errno));
    png_image image = {
        .version = PNG_IMAGE_VERSION, .width = pixels->width, .height = pixels->height, .format = PNG_FORMAT_RGBA};
    bool written = png_image_write_to_stdio(&image, file, 0, pixels->rgba, 0, NULL);
    if (fclose(file) == 0 && written)
        return TP_OK;
    tp_status status = tp_fail(TP_ERROR_STATE, "cannot write %s: %s", name, strerror(errno));
    remove(name);
    return status;
}
