"""tp_image_write and tp_image_read against NumPy. Vulkan's own copies fill and inspect the images."""

import math
import os

import ml_dtypes
import numpy as np
import pytest
from binding import DTYPES, LAYOUTS, Copy, Image, Mirror, Side, Tensor
from formats import FORMATS
from reference import as_numbers, is_integer, random_values, random_view

pytestmark = [pytest.mark.pixels, pytest.mark.vulkan]

CASES = int(os.environ.get("TP_CASES", 60))

COMMON = [np.dtype(name) for name in ("u1", "u2", "f2", ml_dtypes.bfloat16, "f4")]


def round_to_small_float(numbers, dtype):
    """By a table of every value, since a cast from f64 may round twice."""
    codes = np.arange(2 ** (8 * dtype.itemsize - 1), dtype=f"u{dtype.itemsize}")
    table = as_numbers(codes.view(dtype))
    table = table[np.isfinite(table)]
    table = np.append(table, 2 * table[-1] - table[-2])  # stands for the first code that is not finite
    size = np.abs(np.nan_to_num(numbers)).clip(0, table[-1])
    above = np.searchsorted(table, size).clip(1)
    middle = (table[above - 1] + table[above]) / 2
    nearest = as_numbers(codes[above - ((size < middle) | ((size == middle) & (above % 2 == 1)))].view(dtype))
    return np.where(np.isnan(numbers), np.nan, np.copysign(nearest, numbers))


def convert(numbers, dtype):
    """The numbers that a type would hold."""
    if dtype.kind == "b":
        return (numbers != 0).astype("f8")
    if is_integer(dtype):
        return np.rint(np.nan_to_num(numbers).clip(float(np.iinfo(dtype).min), float(np.iinfo(dtype).max)))
    if dtype.itemsize < 4:
        return round_to_small_float(numbers, dtype)
    return numbers if dtype == np.float64 else numbers.astype("f4").astype("f8")


def assert_converted(got, source, scale, bias, least=None):
    """Exact, unless there is arithmetic, which a GPU does in 32 bits."""
    plain = np.all(scale == 1) and np.all(bias == 0)
    if plain and got.dtype == source.dtype:
        assert got.tobytes() == source.tobytes()
        return
    with np.errstate(all="ignore"):
        numbers = as_numbers(source) * scale + bias
        error = np.nan_to_num((np.abs(numbers - bias) + np.abs(bias)) * 2.0**-22 + 2.0**-149, posinf=0)
        error = error if not plain or source.dtype.kind == "c" else 0
        low, exact, high = (convert(np.clip(numbers + sign * error, least, np.inf), got.dtype) for sign in (-1, 0, 1))
        values = got.real.astype("f8") if got.dtype.kind == "c" else as_numbers(got)
    good = (values >= low) & (values <= high) | (values == exact) | (values == low) | (values == high)
    good |= np.isnan(values) & (np.isnan(low) | np.isnan(high))
    assert good.all(), f"{source[~good][0]} became {values[~good][0]}, not {exact[~good][0]}"
    assert got.dtype.kind != "c" or not got.imag.any()


class Case:
    """A batch of tiles, a region of an image that holds them, and where each of them goes."""

    def __init__(self, rng, form, to_image):
        self.dtype = [form.dtype, rng.choice(COMMON), rng.choice(COMMON), rng.choice(DTYPES)][rng.integers(4)]
        self.batch = [int(size) for size in rng.integers(1, 4, rng.choice([0, 0, 1, 2, 5]))]
        self.height, self.width = (
            int(rng.choice([1, 2, 5, 13, 37])),
            int(rng.choice([1, 3, 7, 16, 16, 32, 48, 67, 160, 592])),
        )
        self.channels = int(rng.choice([c for c in (1, 2, 3, 3, 4, 4) if c <= form.channels]))
        self.layout = rng.choice(["nchw", "nhwc"] + ["nhw"] * (self.channels == 1))
        count = math.prod(self.batch)
        columns, layers = int(rng.integers(1, min(count, 5) + 1)), int(rng.choice([1, 1, 2]))
        rows = -(-count // (columns * layers))
        x, y, spare_x, spare_y = (int(margin) for margin in rng.choice([0, 0, 0, 1, 5, 16], 4))
        layer, flip, column_major = (int(rng.random() < 0.3) for _ in range(3))
        region = columns * self.width + spare_x % self.width, rows * self.height + spare_y % self.height
        self.extent = (layer + layers, y + region[1] + spare_y, x + region[0] + spare_x, form.channels)

        self.kind = "linear" if self.extent[0] == 1 and rng.random() < 0.3 else "2d"
        self.level = int(rng.choice([0, 0, 0, 1, 2])) if self.kind == "2d" and math.prod(self.extent) < 10**5 else 0
        self.tiles = []
        for index in range(count):
            cell = index % (columns * rows)
            row, column = (cell % rows, cell // rows) if column_major else divmod(cell, columns)
            ys = row * self.height + np.arange(self.height)
            left = x + column * self.width
            self.tiles.append(
                (
                    layer + index // (columns * rows),
                    y + (region[1] - 1 - ys if flip else ys),
                    slice(left, left + self.width),
                )
            )

        scaled = rng.random() < 0.3
        scale, bias = (rng.uniform(-2, 2, 4).astype("f4") for _ in range(2)) if scaled else (np.ones(4), np.zeros(4))
        self.copy = Copy(
            scaled | flip << 1 | column_major << 2, LAYOUTS.index(self.layout), x, y, *region, layer, level=self.level
        )
        if scaled:
            self.copy.scale, self.copy.bias = tuple(scale), tuple(bias)
        unit = np.iinfo(form.dtype).max if form.normalised and not is_integer(self.dtype) else 1
        self.scale = scale.astype("f8") * (unit if to_image else 1 / unit)
        self.bias = bias.astype("f8") * (unit if to_image else 1)
        self.snorm = unit if form.dtype.kind == "i" and unit > 1 else None  # then its least code is below -1
        self.order = [2, 1, 0, 3] if form.bgra else list(range(form.channels))

    def tensor(self, rng, writable):
        sizes = {"h": self.height, "w": self.width, "c": self.channels}
        return random_view(
            rng, random_values(rng, self.dtype, self.batch + [sizes[a] for a in self.layout[1:]]), writable
        )

    def as_nhwc(self, array):
        array = np.moveaxis(array, -3, -1) if self.layout == "nchw" else array
        return array.reshape(-1, self.height, self.width, self.channels)

    def gather(self, texels):
        return np.stack([texels[tile] for tile in self.tiles])[..., self.order]


def check_write(context, form, rng, queue=None):
    case = Case(rng, form, True)
    array, before = case.tensor(rng, False), random_values(rng, form.dtype, case.extent)
    with Image(context, form.vk, before, case.kind, case.level) as image, Mirror(array, context=queue) as mirror:
        image.write(mirror.tensor, case.copy, mirror.buffer)
        after = image.texels()

    source, got = case.as_nhwc(array), case.gather(after)
    if case.channels == 1 and form.channels == 4:
        source = source.repeat(3, -1)
    given = source.shape[-1]
    assert not case.snorm or got.min() >= -case.snorm
    assert_converted(got[..., :given], source, case.scale[:given], case.bias[:given], case.snorm and -case.snorm)
    assert (
        got[..., given:] == [0, 0, 0, np.iinfo(form.dtype).max if form.normalised else 1][given : form.channels]
    ).all()
    for tile in case.tiles:
        after[tile] = before[tile]
    assert after.tobytes() == before.tobytes(), "texels outside the tiles changed"
    return got.tobytes()


def check_read(context, form, rng, queue=None):
    case = Case(rng, form, False)
    array, texels = case.tensor(rng, True), random_values(rng, form.dtype, case.extent)
    with Image(context, form.vk, texels, case.kind, case.level) as image, Mirror(array, context=queue) as mirror:
        bytes_before, values_before = mirror.base.tobytes(), array.copy()
        image.read(mirror.tensor, case.copy, mirror.buffer)
        mirror.fetch()
    taken, got = case.channels, array.tobytes()
    source = case.gather(texels)[..., :taken]
    assert_converted(
        case.as_nhwc(array), source.clip(-case.snorm) if case.snorm else source, case.scale[:taken], case.bias[:taken]
    )
    array[...] = values_before
    assert mirror.base.tobytes() == bytes_before, "bytes between the elements changed"
    return got


@pytest.mark.parametrize("form", FORMATS, ids=lambda form: f"format{form.vk}")
@pytest.mark.parametrize(
    "check", [pytest.param(check, marks=pytest.mark.part(check.__name__)) for check in (check_write, check_read)]
)
def test_random_copies(context, check, form):
    for seed in range(CASES):
        try:
            check(context, form, np.random.default_rng([form.vk, seed]))
        except AssertionError as error:
            pytest.fail(f"seed {seed}: {error}")


@pytest.mark.cuda
@pytest.mark.parametrize("form", FORMATS, ids=lambda form: f"format{form.vk}")
def test_a_queue_converts_as_a_stream_does(launching_context, form):
    for seed in range(CASES // 8):
        for check in (check_write, check_read):
            on_stream, in_queue = (
                check(launching_context, form, np.random.default_rng([form.vk, seed, 1]), queue)
                for queue in (None, launching_context)
            )
            assert on_stream == in_queue, seed


class Way:
    """Copies on a stream, or in the queue."""

    def __init__(self, context, in_queue):
        self.context, self.queue = context, context if in_queue else None

    def write(self, image, array, **copy):
        with Mirror(array, context=self.queue) as mirror:
            image.write(mirror.tensor, Copy(**copy), mirror.buffer)
        return image.texels()

    def read(self, image, shape, dtype, **copy):
        with Mirror(array := np.zeros(shape, dtype), context=self.queue) as mirror:
            image.read(mirror.tensor, Copy(**copy), mirror.buffer)
            mirror.fetch()
        return array


@pytest.fixture(params=["stream", pytest.param("queue", marks=pytest.mark.cuda)])
def way(request):
    in_queue = request.param == "queue"
    return Way(request.getfixturevalue("launching_context" if in_queue else "context"), in_queue)


@pytest.mark.parametrize("level", [0, 2])
def test_volumes_in_each_order_of_axes(way, level):
    rng = np.random.default_rng(level)
    codes = rng.integers(0, 256, (5, 6, 19, 3), np.uint8)
    with Image(way.context, 37, np.zeros((9, 7, 23, 4), "u1"), "3d", level) as image:
        channels_first = np.moveaxis(codes / np.float32(255), -1, 0)[None].copy()
        texels = way.write(image, channels_first, x=4, y=1, layer=3, level=level)
        assert (texels[3:8, 1:, 4:, :3] == codes).all() and texels.sum() == codes.sum() + 255 * codes[..., 0].size
        assert (way.read(image, codes.shape, "u1", x=4, y=1, layer=3, level=level) == codes).all()
        slices = way.read(image, (9, 4, 7, 23), "i4", layout=LAYOUTS.index("nchw"), level=level)
        assert (np.moveaxis(slices, 1, -1) == texels).all()
    for depth in (1, 3, 33):
        field = rng.random((depth, 13, 48), "f4")
        with Image(way.context, 100, np.zeros((*field.shape, 1), "f4"), "3d", level) as image:
            assert (way.write(image, field, level=level)[..., 0] == field).all()
            assert (way.read(image, field.shape, "f8", flags=2, level=level) == field[:, ::-1]).all()


@pytest.mark.parametrize("level", [0, 1])
def test_a_batch_of_six_is_a_cube_map(way, level):
    faces = np.random.default_rng(0).random((6, 4, 21, 21)).astype("f2")
    with Image(way.context, 97, np.zeros((6, 21, 21, 4), "f2"), "cube", level) as image:
        assert (way.write(image, faces, level=level) == np.moveaxis(faces, 1, -1)).all()
        assert (way.read(image, (4, 21, 21), "f4", layer=4, level=level) == faces[4]).all()


def test_a_channel_with_no_scale_and_no_bias_is_left_alone(way):
    values = np.random.default_rng(0).random((7, 19, 4), "f4")
    scale, bias = np.float32([2, 1, 0, 1]), np.float32([0, 0, 5, 0])
    options = {"flags": 1, "scale": (2, 0, 0), "bias": (0, 0, 5)}
    with Image(way.context, 109, np.zeros((1, 7, 19, 4), "f4")) as image:
        assert (way.write(image, values, **options)[0] == values * scale + bias).all()
        assert (way.read(image, values.shape, "f4", **options) == (values * scale + bias) * scale + bias).all()


def test_ten_bit_colour(way):
    rng = np.random.default_rng(0)
    codes, ones = rng.integers(0, [1024, 1024, 1024, 4], (7, 19, 4)), np.array([1023, 1023, 1023, 3])
    words = (codes << [0, 10, 20, 30]).sum(-1)
    with Image(way.context, 64, np.zeros((1, 7, 19, 1), "u4")) as image:
        assert (way.write(image, codes / ones)[0, ..., 0] == words).all()
        assert (way.read(image, codes.shape, "i2") == codes).all()
        assert np.allclose(way.read(image, (4, 7, 19), "f4"), np.moveaxis(codes / ones, -1, 0), 1e-6, 0)
        grey = way.write(image, np.float32([[-1, np.nan, 0.25, 7]]))[0, 0, :4, 0]
        assert grey.tolist() == [3 << 30 | code * 0x100401 for code in (0, 0, 256, 1023)]


def test_packed_floats(way):
    """Each is a half with no sign and a shorter mantissa."""
    codes = np.random.default_rng(0).integers(0, [0x7C0, 0x7C0, 0x3E0], (7, 19, 3))
    values = (codes << [4, 4, 5]).astype("u2").view("f2")
    with Image(way.context, 122, np.zeros((1, 7, 19, 1), "u4")) as image:
        assert (way.write(image, values * np.float32(1.003))[0, ..., 0] == (codes << [0, 11, 22]).sum(-1)).all()
        assert (way.read(image, values.shape, "f2") == values).all()
        way.write(image, np.float32([[-2, -0.0, 1e9, np.inf, np.nan]]))
        got = way.read(image, (3, 1, 5), "f4")[:, 0]
        assert np.array_equal(got, [[0, 0, most, np.inf, np.nan] for most in (65024, 65024, 64512)], equal_nan=True)


@pytest.mark.parametrize(("vk_format", "dtype", "one"), [(124, "u2", 65535), (126, "f4", 1)])
def test_depth_is_written_and_read(context, vk_format, dtype, one):
    way, depths = Way(context, False), np.random.default_rng(0).random((2, 7, 19), "f4")
    with Image(context, vk_format, np.zeros((2, 7, 19, 1), dtype)) as image:
        assert np.abs(way.write(image, depths)[..., 0] / one - depths).max() <= (one > 1) * 0.51 / one
        assert np.abs(way.read(image, depths.shape, "f4") - depths).max() <= (one > 1) * 0.51 / one


def test_the_defaults_put_a_batch_in_an_atlas_and_take_it_out(context):
    batch = np.random.default_rng(0).integers(0, 256, (6, 3, 5, 7), np.uint8)
    back = np.zeros(batch.shape, "f4")
    with Image(context, 37, np.zeros((1, 10, 22, 4), np.uint8)) as image, Mirror(batch) as into, Mirror(back) as out:
        image.write(into.tensor, Copy())
        image.read(out.tensor, Copy())
        assert (image.texels()[0, 5:, 7:14, :3] == batch[4].transpose(1, 2, 0)).all()
        out.fetch()
    assert (back == (batch / 255).astype("f4")).all()


def test_more_tiles_than_a_grid_has_planes(context):
    batch = np.random.default_rng(0).random((70000, 1, 2), "f4")
    with Image(context, 100, np.zeros((1, 280, 500, 1), "f4")) as image, Mirror(batch) as mirror:
        image.write(mirror.tensor, Copy(layout=LAYOUTS.index("nhw")))
        assert (image.texels().ravel() == batch.ravel()).all()


@pytest.mark.parametrize("axis", range(4))
@pytest.mark.parametrize("dtype", ["u1", "i1"])
def test_elements_more_than_2_to_the_32_apart(context, axis, dtype):
    far, side = 2**32 + 16, Side()
    values = np.arange(2 * 2 * 2 * 2, dtype=dtype).reshape(2, 2, 2, 2) + 1
    halves, strides = np.ascontiguousarray(np.moveaxis(values, axis, 0)), [4, 2, 1]
    strides.insert(axis, far)
    memory = side.alloc(far + 16)
    tensor = Tensor(memory, DTYPES.index(values.dtype) + 1, side.device, -1, 4, values.shape, tuple(strides))
    for half in range(2):
        side.copy(memory + half * far, halves[half].ctypes.data, 8)
    with Image(context, 41, np.zeros((2, 2, 2, 4), np.uint8)) as image:
        image.write(tensor, Copy(layout=LAYOUTS.index("nhwc")))
        assert (image.texels()[..., :2] == values).all()
        tensor.data += 8
        image.read(tensor, Copy(layout=LAYOUTS.index("nhwc")))
    back = np.zeros(8, dtype)
    side.copy(back.ctypes.data, memory + far + 8, 8)
    side.release(memory)
    assert (back == halves[1].ravel()).all()
