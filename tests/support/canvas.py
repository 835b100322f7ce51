"""tensorpane/canvas.h through ctypes."""

import ctypes as c

import numpy as np
from binding import Handle, Image, check, lib, mirrored, picture, sized, u32, words

COLORMAP, RANGE, PER_TILE, SCALE, NO_LAYERS, BACKDROP, SWAP_RED_BLUE, CURSOR, VISIBLE = (1 << n for n in range(9))
INDEX, TILE = 1 << 9, 1 << 10
NO_COLORMAP, ALPHA, DIM, OUTLIERS, LAYOUT = (1 << n for n in range(5))
RGBA8, UNCHANGED = 37, 1


def doubles(names):
    return [(name, c.c_double) for name in names.split()]


def pointers(names, kind=c.c_void_p):
    return [(name, kind) for name in names.split()]


Source = sized(("flags", u32), *pointers("frame image"), *words("level layer"))
Look = sized(
    *words("flags colormap channel"),
    *doubles("vmin vmax exposure zoom x y cursor_x cursor_y"),
    *words("gap seam_width stroke_width scale"),
    ("shader", c.c_char_p),
    ("index", c.c_int64 * 6),
    ("tile", c.c_int64),
)
Target = sized(("format", u32), *pointers("image view"), *words("x y width height"))
Info = sized(
    *words("channels width height"),
    *doubles("vmin vmax"),
    *words("nan_count infinity_count"),
    ("histogram", u32 * 64 * 3),
    *words("colormap scale hints label_count"),
    ("colors", c.POINTER(u32)),
    *pointers("readout problem", c.c_char_p),
)
Element = sized(("dtype", u32), ("bits", c.c_uint64 * 4), ("values", c.c_double * 4))
Label = sized(("reserved", u32), *doubles("x y"), ("text", c.c_char * 128))
RingDesc = sized(*words("mode"))
lib.tp_image_vk.restype = lib.tp_canvas_texture.restype = c.c_void_p


class Position(c.Structure):
    _fields_ = [("tile", c.c_int64), *doubles("x y")]


class Ring(Handle):
    destroy = lib.tp_ring_destroy

    def __init__(self, context):
        check(lib.tp_ring_create(context, c.byref(RingDesc(1)), c.byref(self)))  # LATEST

    def show(self, array, **options):
        with mirrored(array, options) as (tensor, options):
            check(lib.tp_ring_show(self, c.byref(tensor), c.byref(picture(**options)), None))
            assert lib.tp_ring_wait(self, 20000) == 0


class Canvas(Handle):
    destroy = lib.tp_canvas_destroy

    def __init__(self, context, painter):
        check(lib.tp_canvas_create(painter, c.byref(self)))
        self.context = context

    def paint(self, what, width, height, look=None, own_texture=False, **source):
        """A Ring or an Image. Returns the pixels, unless they go to the canvas's texture."""
        with Image(self.context, RGBA8, np.zeros((1, height, width, 4), "u1")) as into:
            target = Target(RGBA8, None if own_texture else lib.tp_image_vk(into), None, 0, 0, width, height)

            def record(cmd, **origin):
                arguments = Source(**origin, **source), look or Look(), target
                return lib.tp_canvas_cmd_paint(self, cmd, *map(c.byref, arguments))

            @c.CFUNCTYPE(c.c_int, c.c_void_p, c.c_void_p)
            def record_frame(cmd, frame):
                return record(c.c_void_p(cmd), frame=frame)

            if isinstance(what, Ring):
                check(lib.probe_read_frame(what, into, record_frame))
            else:
                self.context.run(lambda cmd: record(cmd, image=what.value), what, into)
            return into.texels()[0]

    def info(self):
        return info if check(lib.tp_canvas_get_info(self, c.byref(info := Info()))) == 0 else None

    def element(self, *position):
        at = c.byref(Position(*position)) if position else None
        return found if check(lib.tp_canvas_get_element(self, at, c.byref(found := Element()))) == 0 else None

    def label(self, index):
        found = Label()
        return (
            (found.x, found.y, found.text) if check(lib.tp_canvas_get_label(self, index, c.byref(found))) == 0 else None
        )

    def locate(self, x, y):
        check(lib.tp_canvas_locate(self, c.c_double(x), c.c_double(y), c.byref(at := Position())))
        return at.tile, at.x, at.y

    def project(self, *position):
        check(
            lib.tp_canvas_project(
                self, c.byref(Position(*position)), c.byref(x := c.c_double()), c.byref(y := c.c_double())
            )
        )
        return x.value, y.value

    def navigate(self, look, *numbers):
        return check(lib.tp_canvas_navigate(self, c.byref(look), *map(c.c_double, numbers)))
