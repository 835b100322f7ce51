"""The library's objects as Python classes, for tests that compare them with NumPy."""

import collections
import contextlib
from functools import partial

import ml_dtypes
import numpy as np
from native import Failure as Failure
from native import Function, Handle, Struct, check, ffi, lib
from support import BUILD, CUDA


def names_of(enum, zero=None):
    """The last word of each constant's name, in lower case, by value."""
    names = ffi.typeof(enum).elements
    return [zero, *[names[value].split("_")[-1].lower() for value in range(1, len(names))]]


DTYPES = [np.dtype(name) for name in ("?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2")]
DTYPES += map(np.dtype, (ml_dtypes.bfloat16, "f4", "f8", ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2, "c8"))
DTYPES += [np.dtype("c16")]
COLORMAPS = ["viridis", "magma", "inferno", "plasma", "cividis", "turbo", "gray", "coolwarm", "labels"]
COLORMAPS += ["jet", "hot", "RdBu", "twilight"]
LAYERS = ["overlay", "boxes", "lines", "points", "labels", "scores"]
TENSORS = [*LAYERS, "colors", "mask"]
LAYOUTS, SCALES, ROUTES = names_of("tp_layout"), names_of("tp_scale"), names_of("tp_route", "auto")
TICKS_IN_USE = collections.deque(maxlen=8)  # what the last pictures point to

Tensor = partial(Struct, "tp_tensor")
Copy = partial(Struct, "tp_copy")
Event = partial(Struct, "tp_event")
FeedFilter = partial(Struct, "tp_feed_filter")


class ViewerInfo(Struct):
    reason = property(lambda self: self.route_reason)
    shown = property(lambda self: self.frames_shown)
    drawn = property(lambda self: self.frames_drawn)


class Side:
    """The memory of the CPU or of CUDA."""

    def __init__(self, cuda=CUDA):
        side = lib.probe_side(cuda)
        self.device = side.device
        self.alloc, self.release, self.copy = map(Function, (side.alloc, side.release, side.copy))


class Mirror:
    """An array on the device under test, with the strides and the offset that it has in its base.

    With a context it lies in a shared buffer."""

    def __init__(self, array, cuda=CUDA, context=None):
        self.side, self.base = Side(cuda), array
        while isinstance(self.base.base, np.ndarray):
            self.base = self.base.base
        self.buffer = context and Buffer(context, self.base.nbytes)
        self.memory = self.buffer.data if context else self.side.alloc(self.base.nbytes)
        self.side.copy(self.memory, self.base.ctypes.data, self.base.nbytes)
        data = self.memory + array.ctypes.data - self.base.ctypes.data
        strides = tuple(stride // array.itemsize for stride in array.strides)
        self.tensor = Tensor(
            data, DTYPES.index(array.dtype) + 1, self.side.device, -1, array.ndim, array.shape, strides
        )

    def fetch(self):
        self.side.copy(self.base.ctypes.data, self.memory, self.base.nbytes)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.buffer.__exit__() if self.buffer else self.side.release(self.memory)


def picture(layout=None, cmap=None, scale=None, origin=None, shader=None, **options):
    """Any other option is a field of tp_picture, a TP_PICTURE_ flag, or a field that has a flag of its name.

    A shader is text or a Path, a layer is a Tensor, and labels may be a list of texts."""
    made = Struct("tp_picture", layout=LAYOUTS.index(layout), scale=SCALES.index(scale))
    options["origin_lower"] = origin == "lower"
    if cmap:
        made.colormap = getattr(lib, "TP_COLORMAP_" + cmap.removesuffix("_r").upper())
        options["reversed"] = cmap.endswith("_r")
    if shader:
        options["shader" if isinstance(shader, str) else "shader_path"] = str(shader)
    if isinstance(options.get("labels"), list):
        options["label_texts"] = [*options.pop("labels"), None]
    for name, prefix in ("box_format", "TP_BOX_"), ("aspect", "TP_ASPECT_"):
        options[name] = options.get(name) and getattr(lib, prefix + options[name].upper())
    if ticks := options.pop("ticks", None):
        texts = {axis: [ffi.new("char[]", name.encode()) for name in names] for axis, names in ticks.items()}
        lists = {axis: ffi.new("char *[]", [*names, ffi.NULL]) for axis, names in texts.items()}
        options["ticks"] = tuple(lists.get(axis, ffi.NULL) for axis in range(lib.TP_MAX_AXES))
        TICKS_IN_USE.append((texts, lists))
    if options.get("index"):
        options["index_count"] = len(options["index"])
    for name, value in options.items():
        if name not in made.fields:
            made.flags |= getattr(lib, f"TP_PICTURE_{name.upper()}") if value else 0
        elif value is not None:
            setattr(made, name, tuple(value) if isinstance(value, np.ndarray) else value)
            made.flags |= getattr(lib, f"TP_PICTURE_{name.upper()}", 0)
    return made


@contextlib.contextmanager
def mirrored(array, options, cuda=CUDA):
    """The tensor of an array, and the options with a tensor for each layer. Those named in `host` stay on the CPU."""
    with contextlib.ExitStack() as stack:
        options = dict(options)
        host = options.pop("host", ())
        for name in TENSORS:
            if isinstance(options.get(name), np.ndarray):
                options[name] = stack.enter_context(Mirror(options[name], cuda and name not in host)).tensor
        yield stack.enter_context(Mirror(array, cuda)).tensor, options


def plot(function, target, name, values, step=None, cuda=CUDA):
    with Mirror(np.asarray(values), cuda) as mirror:
        check(function(target, name, mirror.tensor, None if step is None else [step], None))


class Context(Handle):
    destroy = lib.tp_context_destroy

    def __init__(self, launch=False):
        device, flags = lib.TP_DEVICE_CUDA if CUDA else lib.TP_DEVICE_CPU, lib.TP_CONTEXT_LAUNCH if launch else 0
        self.create(lib.tp_context_create, Struct("tp_context_desc", device=device, flags=flags))

    def run(self, command, *objects):
        """Runs what command(cmd) records, between an acquire and a release of these images and buffers."""

        def record(cmd, family):
            statuses = [each.acquire(each, cmd, family, None) for each in objects]
            return min([command(cmd), *statuses, *[each.release(each, cmd, family, None) for each in objects]])

        check(lib.probe_run(self, record))


class Buffer(Handle):
    destroy, acquire, release = lib.tp_buffer_destroy, lib.tp_buffer_cmd_acquire, lib.tp_buffer_cmd_release

    def __init__(self, context, size):
        self.create(lib.tp_buffer_create, context, Struct("tp_buffer_desc", bytes=size))
        check(lib.tp_buffer_tensor(self, lib.TP_U8, 1, [size], whole := Tensor()))
        self.context, self.data = context, whole.data


class Image(Handle):
    destroy, acquire, release = lib.tp_image_destroy, lib.tp_image_cmd_acquire, lib.tp_image_cmd_release

    def __init__(self, context, vk_format, texels, kind="2d", level=0):
        """That level starts with the texels, which are [layers or depth, height, width, channels].

        The kind is 2d, linear, cube or 3d. Level 0 is as large as it can be for that."""
        depth, height, width = (((size + 1) << level) - 1 for size in texels.shape[:3])
        layers, depth = (1, depth) if kind == "3d" else (len(texels), 0)
        desc = Struct("tp_image_desc", format=vk_format, width=width, height=height, layers=layers, depth=depth)
        desc.flags = {"linear": lib.TP_IMAGE_LINEAR, "cube": lib.TP_IMAGE_CUBE}.get(kind, 0)
        desc.levels = lib.TP_ALL_LEVELS if level else 1
        self.create(lib.tp_image_create, context, desc)
        self.like, self.level = texels.copy(), level
        self.transfer(self.like, upload=True)

    def transfer(self, texels, upload):
        check(lib.probe_transfer(self, texels, texels.nbytes, self.level, upload))
        return texels

    def texels(self):
        return self.transfer(np.zeros_like(self.like), upload=False)

    def convert(self, on_stream, in_queue, tensor, copy, buffer):
        if buffer:
            buffer.context.run(lambda cmd: in_queue(self, cmd, buffer, tensor, copy), self, buffer)
        else:
            check(on_stream(self, tensor, copy, None))

    def write(self, tensor, copy, buffer=None):
        """In the queue, if the tensor's buffer is given."""
        self.convert(lib.tp_image_write, lib.tp_image_cmd_write, tensor, copy, buffer)

    def read(self, tensor, copy, buffer=None):
        self.convert(lib.tp_image_read, lib.tp_image_cmd_read, tensor, copy, buffer)


class Painter(Handle):
    destroy = lib.tp_painter_destroy

    def __init__(self, context):
        self.create(lib.tp_painter_create, context)

    def render(self, tensor, **options):
        width, height = lib.tp_picture_size.outputs(tensor, chosen := picture(**options))
        rgba = np.empty((height, width, 4), np.uint8)
        check(lib.tp_painter_render(self, tensor, chosen, None, rgba, rgba.nbytes))
        return rgba

    def render_array(self, array, **options):
        with mirrored(array, options) as (tensor, options):
            return self.render(tensor, **options)


class Viewer(Handle):
    destroy = lib.tp_viewer_destroy

    def __init__(self, title, size, flags=0, route="auto", share=None, max_fps=0):
        desc = Struct("tp_viewer_desc", ROUTES.index(route), *size, title, flags, share=share, max_fps=max_fps)
        self.create(lib.tp_viewer_create, desc)

    def show_tensor(self, tensor, name=b"", stream=None, **options):
        check(lib.tp_viewer_show_as(self, name, tensor, picture(**options), stream))

    def show(self, array, name=b"", cuda=CUDA, **options):
        with mirrored(array, options, cuda) as (tensor, options):
            self.show_tensor(tensor, name, **options)

    def plot(self, *arguments, **options):
        plot(lib.tp_viewer_plot, self, *arguments, **options)

    def wait(self, milliseconds=10):
        return check(lib.tp_viewer_wait(self, milliseconds))

    def info(self):
        check(lib.tp_viewer_get_info(self, info := ViewerInfo("tp_viewer_info")))
        return info

    def events(self):
        while check(lib.tp_viewer_next_event(self, event := Event())) == 0:
            yield event

    def send(self, kind, **fields):
        check(lib.tp_viewer_send_event(self, Event(kind, **fields)))

    def watch(self, pid, *names, remotes=None):
        check(lib.tp_viewer_watch(self, FeedFilter(pid=pid, names=[*names, None], remotes=remotes)))

    def resize(self, width, height, scale=1):
        check(lib.tp_viewer_resize(self, width, height, scale))

    def next_image(self, milliseconds=20000):
        """None if nothing has changed."""
        rgba = np.zeros((self.info().height, self.info().width, 4), np.uint8)
        return rgba if check(lib.tp_viewer_next_image(self, milliseconds, rgba, rgba.nbytes)) == 0 else None

    def capture(self, width, height):
        rgba = np.zeros((height, width, 4), np.uint8)
        check(lib.tp_viewer_capture(self, width, height, rgba, rgba.nbytes))
        return rgba

    def record(self, path, rate=30):
        check(lib.tp_viewer_record(self, path and str(path), rate))


class Remotes(Handle):
    destroy = lib.tp_remotes_destroy

    def __init__(self, *vias, program=BUILD / "bin" / "tensorpane"):
        self.create(lib.tp_remotes_create, [*vias, None], str(program))


def feed_addresses(**fields):
    """Of the feeds that a tp_feed_filter with these fields finds."""
    found = []
    check(lib.tp_feed_list(FeedFilter(**fields), lambda user, feed: found.append(ffi.string(feed.address)), None))
    return found


class Feed(Handle):
    destroy = lib.tp_feed_destroy

    def __init__(self, address):
        self.create(lib.tp_feed_attach, address)

    def next(self, milliseconds=20000):
        return check(lib.tp_feed_next(self, milliseconds, ffi.new("uint32_t *"), ffi.new("uint32_t *")))


class Publisher(Handle):
    destroy = lib.tp_publisher_destroy

    def __init__(self):
        self.create(lib.tp_publisher_create)

    def publish_tensor(self, name, tensor, **options):
        check(lib.tp_publish(self, name, tensor, picture(**options), None))

    def publish(self, name, array, cuda=CUDA, **options):
        with mirrored(array, options, cuda) as (tensor, options):
            self.publish_tensor(name, tensor, **options)

    def plot(self, *arguments, **options):
        plot(lib.tp_publish_plot, self, *arguments, **options)

    @contextlib.contextmanager
    def bundle(self):
        lib.tp_publisher_begin_bundle(self)
        yield
        lib.tp_publisher_end_bundle(self)

    def wanted(self, name):
        return lib.tp_publisher_wanted(self, name)

    def drop(self, name, cause):
        lib.tp_publisher_report_drop(self, name, cause)

    def close(self, name=None):
        check(lib.tp_publisher_close_feed(self, name))
