#include "foreign.h"

#include <string.h>

/* How Python reads a format: an import, and the call on either side of the path. */
typedef struct python_reader {
    const char *import, *before, *after;
} python_reader;

static const python_reader pillow = {"from PIL import Image", "Image.open(", ")"};
static const python_reader torch = {"import torch", "torch.load(", ", \"cpu\", weights_only=True)"};
static const python_reader torch_script = {"import torch", "torch.jit.load(", ", \"cpu\").state_dict()"};

#define SIGNATURE(offset, text) offset, sizeof(text) - 1, text

static const struct format {
    size_t offset, length;
    const char *signature, *what;
    const python_reader *reader;
} formats[] = {
    {SIGNATURE(0, "\x89PNG"), "a PNG image", &pillow},
    {SIGNATURE(0, "\xff\xd8\xff"), "a JPEG image", &pillow},
    {SIGNATURE(4, "jP  "), "a JPEG 2000 image", &pillow},
    {SIGNATURE(0, "GIF8"), "a GIF image", &pillow},
    {SIGNATURE(0, "II*\0"), "a TIFF image", &pillow},
    {SIGNATURE(0, "MM\0*"), "a TIFF image", &pillow},
    {SIGNATURE(0, "II+\0"), "a TIFF image", &pillow},
    {SIGNATURE(8, "WEBP"), "a WebP image", &pillow},
    {SIGNATURE(4, "ftypavif"), "an AVIF image", &pillow},
    {SIGNATURE(0, "BM"), "a BMP image", &pillow},
    {SIGNATURE(0, "P5\n"), "a PGM image", &pillow},
    {SIGNATURE(0, "P6\n"), "a PPM image", &pillow},
    {SIGNATURE(0, "\x80\2\x8a\x0a\x6c\xfc\x9c\x46"), "a PyTorch file", &torch}, /* from before PyTorch 1.6 */
    {SIGNATURE(0, "\x80\2"), "a pickle; save its arrays with numpy.savez"},
    {SIGNATURE(0, "\x80\3"), "a pickle; save its arrays with numpy.savez"},
    {SIGNATURE(0, "\x80\4"), "a pickle; save its arrays with numpy.savez"},
    {SIGNATURE(0, "\x80\5"), "a pickle; save its arrays with numpy.savez"},
    {SIGNATURE(0, "\x89HDF"), "an HDF5 file; save its arrays with numpy.savez"},
    {SIGNATURE(0, "\x1f\x8b\x08"), "compressed with gzip; unpack it first"},
    {SIGNATURE(0, "version http"), "a Git LFS pointer; fetch the file itself with `git lfs pull`"},
};

/* Whether a path can stand between quotes as it is, and leaves room for the rest of the line. */
static bool is_quotable(const char *path)
{
    for (const unsigned char *c = (const unsigned char *)path; *c; c++)
        if (*c < ' ' || *c == 0x7f || *c == '"' || *c == '\\')
            return false;
    return strlen(path) <= 300;
}

static bool refuse(const char *path, const char *what, const python_reader *reader, npy_error *error)
{
    if (!reader)
        return npy_fail(error, "this is %s", what);
    return npy_fail(error,
                    "this is %s. Show it from Python: %s; import tensorpane as tp; tp.imshow(%s\"%s\"%s); tp.wait()",
                    what, reader->import, reader->before, is_quotable(path) ? path : "FILE", reader->after);
}

bool foreign_recognises(const char *path, const uint8_t *bytes, size_t count, npy_error *error)
{
    for (const struct format *format = formats; format < formats + sizeof formats / sizeof *formats; format++)
        if (count >= format->offset + format->length &&
            memcmp(bytes + format->offset, format->signature, format->length) == 0)
            return !refuse(path, format->what, format->reader, error);
    return false;
}

bool foreign_refuse_torch(const char *path, bool is_script, npy_error *error)
{
    return is_script ? refuse(path, "a TorchScript module", &torch_script, error)
                     : refuse(path, "a PyTorch file", &torch, error);
}
