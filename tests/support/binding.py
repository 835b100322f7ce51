"""The C interface through ctypes, for tests that compare it with NumPy."""

import contextlib
import ctypes as c

import ml_dtypes
import numpy as np
from support import BUILD, CUDA

lib = c.CDLL(str(BUILD / "lib" / "libtest-probe.so"))
lib.tp_last_error.restype = lib.tp_route_name.restype = c.c_char_p
lib.tp_viewer_wanted.restype = lib.tp_publisher_wanted.restype = c.c_bool
lib.tp_frame_image.restype = c.c_void_p
u32 = c.c_uint32

DTYPES = [np.dtype(name) for name in ("?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2")]
DTYPES += map(np.dtype, (ml_dtypes.bfloat16, "f4", "f8", ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2, "c8"))
LAYOUTS = [None, "hw", "hwc", "chw", "nhw", "nhwc", "nchw", "cdhw"]
COLORMAPS = ["viridis", "magma", "inferno", "plasma", "cividis", "turbo", "gray", "coolwarm", "labels"]
COLORMAPS += ["jet", "hot", "RdBu", "twilight"]
SCALES = [None, "minmax", "robust", "symmetric", "log"]
LAYERS = ["overlay", "boxes", "lines", "points", "labels"]
TENSORS = [*LAYERS, "colors", "mask"]
ROUTES = ["auto", "direct", "relay", "host"]


class Failure(Exception):
    pass


def check(status):
    if status < 0:
        raise Failure(f"{status}: {lib.tp_last_error().decode()}")
    return status


def words(names):
    return [(name, u32) for name in names.split()]


class Tensor(c.Structure):
    _fields_ = [("data", c.c_void_p), *words("dtype device"), ("device_index", c.c_int32), ("ndim", c.c_int32)]
    _fields_ += [("shape", c.c_int64 * 8), ("strides", c.c_int64 * 8)]


def sized(*fields):
    """An option struct that fills in its struct_size."""

    def init(self, *values, **named):
        c.Structure.__init__(self, c.sizeof(self), *values, **named)

    return type("Options", (c.Structure,), {"_fields_": [("struct_size", u32), *fields], "__init__": init})


ContextDesc = sized(*words("device device_index flags"))
BufferDesc = sized(("usage", u32), ("bytes", c.c_uint64))
ImageDesc = sized(*words("format width height layers usage flags depth levels"))
Copy = sized(
    *words("flags layout x y width height layer"), ("scale", c.c_float * 4), ("bias", c.c_float * 4), ("level", u32)
)
Picture = sized(
    *words("flags layout colormap"),
    ("vmin", c.c_double),
    ("vmax", c.c_double),
    ("mean", c.c_float * 3),
    ("std", c.c_float * 3),
    *words("columns reserved"),
    *[(name, c.c_char_p) for name in ("shader", "shader_path")],
    *[(name, c.POINTER(Tensor)) for name in LAYERS],
    ("label_texts", c.POINTER(c.c_char_p)),
    ("overlay_alpha", c.c_float),
    ("scale", u32),
    *[(name, c.POINTER(Tensor)) for name in ("colors", "mask")],
    ("axes", c.c_char_p),
    ("index", c.POINTER(c.c_int64)),
    ("index_count", c.c_uint64),
    ("step", c.c_double),
)


ViewerDesc = sized(
    *words("route width height"),
    ("title", c.c_char_p),
    *words("flags reserved"),
    ("share", c.c_void_p),
    ("max_fps", c.c_double),
)
FeedFilter = sized(
    ("flags", u32), ("pid", c.c_int32), ("rank", c.c_int32), ("names", c.c_void_p), ("remotes", c.c_void_p)
)
ViewerInfo = sized(
    ("route", u32), ("reason", c.c_char_p), ("shown", c.c_uint64), ("drawn", c.c_uint64), *words("width height")
)
Event = sized(
    ("type", u32),
    ("key", c.c_int32),
    *words("button buttons modifiers"),
    *[(name, c.c_double) for name in ("scroll", "window_x", "window_y", "x", "y")],
    ("tile", c.c_int64),
    ("name", c.c_char_p),
    ("path", c.c_char_p),
    *words("repeat reserved"),
)


class Side(c.Structure):
    _fields_ = [
        ("device", u32),
        ("prepare", c.c_void_p),
        ("alloc", c.CFUNCTYPE(c.c_void_p, c.c_size_t)),
        ("release", c.CFUNCTYPE(None, c.c_void_p)),
        ("copy", c.CFUNCTYPE(None, c.c_void_p, c.c_void_p, c.c_size_t)),
    ]


lib.probe_side.restype = c.POINTER(Side)


class Mirror:
    """An array on the device under test, with the strides and the offset that it has in its base.

    With a context it lies in a shared buffer."""

    def __init__(self, array, cuda=CUDA, context=None):
        self.side, self.base = lib.probe_side(cuda).contents, array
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


def picture(
    layout=None,
    cmap="viridis",
    vmin=None,
    vmax=None,
    mean=None,
    std=None,
    per_tile=False,
    columns=0,
    origin=None,
    scale=None,
    bgr=False,
    **more,
):
    """A shader is text or a Path, a layer is a Tensor, and labels may be a list of texts."""
    flags = (vmin is not None) | (vmax is not None) << 1 | per_tile << 2 | (origin == "lower") << 3
    flags |= ("overlay_alpha" in more) << 4 | bgr << 5 | cmap.endswith("_r") << 6 | ("step" in more) << 9
    if "axes" in more:
        more["axes"] = more["axes"].encode()
    if index := more.pop("index", None):
        more |= {"index": (c.c_int64 * len(index))(*index), "index_count": len(index)}
    ends, normalisation = (vmin or 0, vmax or 0), (tuple(mean or ()), tuple(std or ()))
    if shader := more.pop("shader", None):
        more["shader" if isinstance(shader, str) else "shader_path"] = str(shader).encode()
    if isinstance(texts := more.get("labels"), list):
        more["label_texts"] = (c.c_char_p * (len(texts) + 1))(*map(str.encode, more.pop("labels")))
    more |= {name: c.pointer(more[name]) for name in TENSORS if name in more} | {"scale": SCALES.index(scale)}
    return Picture(
        flags, LAYOUTS.index(layout), COLORMAPS.index(cmap.removesuffix("_r")), *ends, *normalisation, columns, **more
    )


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
        at = None if step is None else c.byref(c.c_double(step))
        check(function(target, name, c.byref(mirror.tensor), at, None))


class Handle(c.c_void_p):
    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.destroy(self)
        self.value = None


class Context(Handle):
    destroy = lib.tp_context_destroy

    def __init__(self, launch=False):
        check(lib.tp_context_create(c.byref(ContextDesc(2 if CUDA else 1, 0, launch)), c.byref(self)))

    def run(self, command, *objects):
        """Runs what command(cmd) records, between an acquire and a release of these images and buffers."""

        @c.CFUNCTYPE(c.c_int, c.c_void_p, u32)
        def record(address, family):
            cmd = c.c_void_p(address)
            statuses = [each.acquire(each, cmd, family, None) for each in objects]
            return min([command(cmd), *statuses, *[each.release(each, cmd, family, None) for each in objects]])

        check(lib.probe_run(self, record))


class Buffer(Handle):
    destroy, acquire, release = lib.tp_buffer_destroy, lib.tp_buffer_cmd_acquire, lib.tp_buffer_cmd_release

    def __init__(self, context, size):
        check(lib.tp_buffer_create(context, c.byref(BufferDesc(0, size)), c.byref(self)))
        check(lib.tp_buffer_tensor(self, 1, 1, c.byref(c.c_int64(size)), c.byref(whole := Tensor())))
        self.context, self.data = context, whole.data


class Image(Handle):
    destroy, acquire, release = lib.tp_image_destroy, lib.tp_image_cmd_acquire, lib.tp_image_cmd_release

    def __init__(self, context, vk_format, texels, kind="2d", level=0):
        """That level starts with the texels, which are [layers or depth, height, width, channels].

        The kind is 2d, linear, cube or 3d. Level 0 is as large as it can be for that."""
        depth, height, width = (((size + 1) << level) - 1 for size in texels.shape[:3])
        layers, depth = (1, depth) if kind == "3d" else (len(texels), 0)
        flags = {"linear": 1, "cube": 2}.get(kind, 0)
        desc = ImageDesc(vk_format, width, height, layers, 0, flags, depth, 2**32 - 1 if level else 1)
        check(lib.tp_image_create(context, c.byref(desc), c.byref(self)))
        self.like, self.level = texels.copy(), level
        self.transfer(self.like, upload=True)

    def transfer(self, texels, upload):
        check(lib.probe_transfer(self, c.c_void_p(texels.ctypes.data), c.c_size_t(texels.nbytes), self.level, upload))
        return texels

    def texels(self):
        return self.transfer(np.zeros_like(self.like), upload=False)

    def convert(self, on_stream, in_queue, tensor, copy, buffer):
        if buffer:
            buffer.context.run(lambda cmd: in_queue(self, cmd, buffer, c.byref(tensor), c.byref(copy)), self, buffer)
        else:
            check(on_stream(self, c.byref(tensor), c.byref(copy), None))

    def write(self, tensor, copy, buffer=None):
        """In the queue, if the tensor's buffer is given."""
        self.convert(lib.tp_image_write, lib.tp_image_cmd_write, tensor, copy, buffer)

    def read(self, tensor, copy, buffer=None):
        self.convert(lib.tp_image_read, lib.tp_image_cmd_read, tensor, copy, buffer)


class Painter(Handle):
    destroy = lib.tp_painter_destroy

    def __init__(self, context):
        check(lib.tp_painter_create(context, c.byref(self)))

    def render(self, tensor, **options):
        width, height, chosen = u32(), u32(), picture(**options)
        check(lib.tp_picture_size(c.byref(tensor), c.byref(chosen), c.byref(width), c.byref(height)))
        rgba = np.empty((height.value, width.value, 4), np.uint8)
        room = c.c_void_p(rgba.ctypes.data), c.c_size_t(rgba.nbytes)
        check(lib.tp_painter_render(self, c.byref(tensor), c.byref(chosen), None, *room))
        return rgba

    def render_array(self, array, **options):
        with mirrored(array, options) as (tensor, options):
            return self.render(tensor, **options)


class Viewer(Handle):
    destroy = lib.tp_viewer_destroy

    def __init__(self, title, size, flags=0, route="auto", share=None, max_fps=0):
        desc = ViewerDesc(ROUTES.index(route), *size, title.encode(), flags, 0, share, max_fps)
        check(lib.tp_viewer_create(c.byref(desc), c.byref(self)))

    def show_tensor(self, tensor, name=b"", stream=None, **options):
        check(lib.tp_viewer_show_as(self, name, c.byref(tensor), c.byref(picture(**options)), stream))

    def show(self, array, name=b"", cuda=CUDA, **options):
        with mirrored(array, options, cuda) as (tensor, options):
            self.show_tensor(tensor, name, **options)

    def plot(self, *arguments, **options):
        plot(lib.tp_viewer_plot, self, *arguments, **options)

    def wait(self, milliseconds=10):
        return check(lib.tp_viewer_wait(self, milliseconds))

    def info(self):
        check(lib.tp_viewer_get_info(self, c.byref(info := ViewerInfo())))
        return info

    def events(self):
        while check(lib.tp_viewer_next_event(self, c.byref(event := Event()))) == 0:
            yield event

    def send(self, kind, **fields):
        check(lib.tp_viewer_send_event(self, c.byref(Event(kind, **fields))))

    def watch(self, pid, *names, remotes=None):
        array = (c.c_char_p * (len(names) + 1))(*names)
        check(lib.tp_viewer_watch(self, c.byref(FeedFilter(0, pid, 0, c.addressof(array), remotes))))

    def resize(self, width, height, scale=1):
        check(lib.tp_viewer_resize(self, width, height, c.c_float(scale)))

    def next_image(self, milliseconds=20000):
        """None if nothing has changed."""
        rgba = np.zeros((self.info().height, self.info().width, 4), np.uint8)
        room = c.c_void_p(rgba.ctypes.data), c.c_size_t(rgba.nbytes)
        return rgba if check(lib.tp_viewer_next_image(self, milliseconds, *room)) == 0 else None

    def capture(self, width, height):
        rgba = np.zeros((height, width, 4), np.uint8)
        check(lib.tp_viewer_capture(self, width, height, c.c_void_p(rgba.ctypes.data), c.c_size_t(rgba.nbytes)))
        return rgba

    def record(self, path, rate=30):
        record, kind = lib.tp_viewer_record, c.c_double
        check(record(self, path and str(path).encode(), kind(rate)))


class Remotes(Handle):
    destroy = lib.tp_remotes_destroy

    def __init__(self, *vias, program=BUILD / "bin" / "tensorpane"):
        array = (c.c_char_p * (len(vias) + 1))(*map(str.encode, vias))
        check(lib.tp_remotes_create(array, str(program).encode(), c.byref(self)))


class Publisher(Handle):
    destroy = lib.tp_publisher_destroy

    def __init__(self):
        check(lib.tp_publisher_create(c.byref(self)))

    def publish_tensor(self, name, tensor, **options):
        check(lib.tp_publish(self, name, c.byref(tensor), c.byref(picture(**options)), None))

    def publish(self, name, array, cuda=CUDA, **options):
        with mirrored(array, options, cuda) as (tensor, options):
            self.publish_tensor(name, tensor, **options)

    def plot(self, *arguments, **options):
        plot(lib.tp_publish_plot, self, *arguments, **options)

    def wanted(self, name):
        return lib.tp_publisher_wanted(self, name)

    def drop(self, name, cause):
        lib.tp_publisher_report_drop(self, name, cause)

    def close(self, name=None):
        check(lib.tp_publisher_close_feed(self, name))
