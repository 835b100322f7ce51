"""tp_image_write and tp_image_read against NumPy. Vulkan's own copies fill and inspect the images."""

import math
import os
from typing import NamedTuple

import ml_dtypes
import numpy as np
import pytest
from binding import DTYPES, LAYOUTS, Copy, Image, Mirror, Tensor, lib
from reference import as_numbers, is_integer, random_values, random_view
from support import CUDA

CASES = int(os.environ.get("TP_CASES", 60))


class Format(NamedTuple):
    vk: int
    dtype: np.dtype
    channels: int
    unorm: bool = False
    bgra: bool = False


FAMILIES = {"u1": (13, 20, 41), "u2": (74, 81, 95), "u4": (98, 101, 107), "i4": (99, 102, 108)}
FAMILIES |= {"f2": (76, 83, 97), "f4": (100, 103, 109), "u1 unorm": (9, 16, 37), "u2 unorm": (70, 77, 91)}
FORMATS = [
    Format(vk, np.dtype(name[:2]), channels, "unorm" in name)
    for name, ids in FAMILIES.items()
    for vk, channels in zip(ids, (1, 2, 4), strict=True)
]
FORMATS += [Format(vk, np.dtype("u1"), 4, True, vk != 43) for vk in (43, 44, 50)]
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


def assert_converted(got, source, scale, bias):
    """Exact, unless there is arithmetic, which a GPU does in 32 bits."""
    plain = np.all(scale == 1) and np.all(bias == 0)
    if plain and got.dtype == source.dtype:
        assert got.tobytes() == source.tobytes()
        return
    with np.errstate(all="ignore"):
        numbers = as_numbers(source) * scale + bias
        error = np.nan_to_num((np.abs(numbers - bias) + np.abs(bias)) * 2.0**-22 + 2.0**-149, posinf=0)
        error = error if not plain or source.dtype.kind == "c" else 0
        low, exact, high = (convert(numbers + sign * error, got.dtype) for sign in (-1, 0, 1))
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

        self.linear = self.extent[0] == 1 and rng.random() < 0.3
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
        self.copy = Copy(scaled | flip << 1 | column_major << 2, LAYOUTS.index(self.layout), x, y, *region, layer)
        if scaled:
            self.copy.scale, self.copy.bias = tuple(scale), tuple(bias)
        unit = np.iinfo(form.dtype).max if form.unorm and not is_integer(self.dtype) else 1
        self.scale = scale.astype("f8") * (unit if to_image else 1 / unit)
        self.bias = bias.astype("f8") * (unit if to_image else 1)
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
    with Image(context, form.vk, before, case.linear) as image, Mirror(array, context=queue) as mirror:
        image.write(mirror.tensor, case.copy, mirror.buffer)
        after = image.texels()

    source, got = case.as_nhwc(array), case.gather(after)
    if case.channels == 1 and form.channels == 4:
        source = source.repeat(3, -1)
    given = source.shape[-1]
    assert_converted(got[..., :given], source, case.scale[:given], case.bias[:given])
    assert (got[..., given:] == [0, 0, 0, np.iinfo(form.dtype).max if form.unorm else 1][given : form.channels]).all()
    for tile in case.tiles:
        after[tile] = before[tile]
    assert after.tobytes() == before.tobytes(), "texels outside the tiles changed"
    return got.tobytes()


def check_read(context, form, rng, queue=None):
    case = Case(rng, form, False)
    array, texels = case.tensor(rng, True), random_values(rng, form.dtype, case.extent)
    with Image(context, form.vk, texels, case.linear) as image, Mirror(array, context=queue) as mirror:
        bytes_before, values_before = mirror.base.tobytes(), array.copy()
        image.read(mirror.tensor, case.copy, mirror.buffer)
        mirror.fetch()
    taken, got = case.channels, array.tobytes()
    assert_converted(case.as_nhwc(array), case.gather(texels)[..., :taken], case.scale[:taken], case.bias[:taken])
    array[...] = values_before
    assert mirror.base.tobytes() == bytes_before, "bytes between the elements changed"
    return got


@pytest.mark.parametrize("form", FORMATS, ids=lambda form: f"format{form.vk}")
@pytest.mark.parametrize("check", [check_write, check_read])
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
    far, side = 2**32 + 16, lib.probe_side(CUDA).contents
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
