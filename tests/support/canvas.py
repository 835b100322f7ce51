"""The objects of tensorpane/canvas.h as Python classes."""

from functools import partial

import numpy as np
from binding import Image, mirrored, picture
from native import Handle, Struct, check, lib

COLORMAP, RANGE, PER_TILE, SCALE = lib.TP_LOOK_COLORMAP, lib.TP_LOOK_RANGE, lib.TP_LOOK_PER_TILE, lib.TP_LOOK_SCALE
NO_LAYERS, BACKDROP, SWAP_RED_BLUE = lib.TP_LOOK_NO_LAYERS, lib.TP_LOOK_BACKDROP, lib.TP_LOOK_SWAP_RED_BLUE
CURSOR, VISIBLE, INDEX, TILE = lib.TP_LOOK_READ_CURSOR, lib.TP_LOOK_READ_VISIBLE, lib.TP_LOOK_INDEX, lib.TP_LOOK_TILE
RGBA8, UNCHANGED = lib.TP_FORMAT_RGBA8, lib.TP_SOURCE_UNCHANGED

Source = partial(Struct, "tp_canvas_source")
Look = partial(Struct, "tp_look")
Position = partial(Struct, "tp_position")


def whole_target(width, height, image=None):
    return Struct("tp_paint_target", format=RGBA8, image=image, area={"extent": (width, height)})


class Ring(Handle):
    destroy = lib.tp_ring_destroy

    def __init__(self, context):
        self.create(lib.tp_ring_create, context, Struct("tp_ring_desc", mode=lib.TP_RING_LATEST))

    def show(self, array, **options):
        with mirrored(array, options) as (tensor, options):
            check(lib.tp_ring_show(self, tensor, picture(**options), None))
            assert lib.tp_ring_wait(self, 20000) == 0


class Canvas(Handle):
    destroy = lib.tp_canvas_destroy

    def __init__(self, context, painter):
        self.create(lib.tp_canvas_create, painter)
        self.context = context

    def paint(self, what, width, height, look=None, own_texture=False, **source):
        """A Ring or an Image. Returns the pixels, unless they go to the canvas's texture."""
        with Image(self.context, RGBA8, np.zeros((1, height, width, 4), "u1")) as into:
            target = whole_target(width, height, None if own_texture else lib.tp_image_vk(into))

            def record(cmd, **origin):
                return lib.tp_canvas_cmd_paint(self, cmd, Source(**origin, **source), look or Look(), target)

            if isinstance(what, Ring):
                check(lib.probe_read_frame(what, into, lambda cmd, frame: record(cmd, frame=frame)))
            else:
                self.context.run(lambda cmd: record(cmd, image=what), what, into)
            return into.texels()[0]

    def info(self):
        return info if check(lib.tp_canvas_get_info(self, info := Struct("tp_canvas_info"))) == 0 else None

    def element(self, *position):
        at = Position(*position) if position else None
        return found if check(lib.tp_canvas_get_element(self, at, found := Struct("tp_element"))) == 0 else None

    def label(self, index):
        found = Struct("tp_label")
        return (found.x, found.y, found.text) if check(lib.tp_canvas_get_label(self, index, found)) == 0 else None

    def tick(self, axis, index):
        found = Struct("tp_label")
        return found.text if check(lib.tp_canvas_get_tick(self, axis, index, found)) == 0 else None

    def locate(self, x, y):
        check(lib.tp_canvas_locate(self, x, y, at := Position()))
        return at.tile, at.x, at.y

    def project(self, *position):
        return tuple(lib.tp_canvas_project.outputs(self, Position(*position)))

    def navigate(self, look, *numbers):
        return check(lib.tp_canvas_navigate(self, look, *numbers))


class Pane:
    """A ring with a canvas of its own."""

    def __init__(self, context, painter):
        self.ring, self.canvas = Ring(context), Canvas(context, painter)

    def show(self, array, size=(8, 8), look=None, **options):
        """Returns the pixels, and sets `info`."""
        self.ring.show(array, **options)
        return self.paint(size, look)

    def paint(self, size=(8, 8), look=None, **source):
        pixels = self.canvas.paint(self.ring, *size, look, **source)
        self.info = self.canvas.info()
        return pixels

    def close(self):
        self.canvas.__exit__()
        self.ring.__exit__()
