"""The picture rules of docs/viewing/pictures.md in NumPy and matplotlib, and random arrays to try them on."""

import colorsys
import math
import re

import matplotlib
import ml_dtypes
import numpy as np
from support import ROOT

MAGENTA = (255, 0, 255, 255)
# No formula gives these. A test checks how far apart they are.
CHOSEN_LABELS = re.findall(r"0x(\w{6})", (ROOT / "src/picture/paint/colormaps.c").read_text().partition("_LABELS]")[2])


def is_integer(dtype):
    return np.dtype(dtype).kind in "iu"


def as_numbers(array):
    with np.errstate(all="ignore"):
        return np.abs(array.astype("c16")) if array.dtype.kind == "c" else array.astype("f8")


def guess_layout(shape, dtype):
    if len(shape) < 3:
        return "hw"
    a, b, c = shape[-3:]
    if a in (1, 3) or (a == 4 and dtype == np.uint8):
        return "nchw"
    return "nhwc" if c <= 4 and c != b else "nhw"


def as_tiles(values, layout, apart=False):
    """[tiles, height, width, 1, 3 or 4 channels]"""
    values = values.reshape((1,) * (2 - values.ndim) + values.shape)
    if layout.endswith("hwc"):
        values = np.moveaxis(values, -1, -3)
    if "c" in layout and values.shape[-3] in (3, 4) and not apart:
        return np.moveaxis(values.reshape(-1, *values.shape[-3:]), 1, -1)
    return values.reshape(-1, *values.shape[-2:], 1)


def is_ordinary(values, dtype):
    """Finite, and none of the values that masks use for an infinity."""
    if dtype.kind in "biuc" or dtype.itemsize == 1:
        return np.isfinite(values)
    greatest = [float(ml_dtypes.finfo(kind).max) for kind in (ml_dtypes.bfloat16, "f4", "f8")]
    if dtype.itemsize == 8:
        return np.isfinite(values) & ~np.isin(np.abs(values), greatest)
    if dtype.name == "float16":
        return (values > -65024) & (values < 65504)
    return (np.abs(values) < greatest[0]) & (values != -65504)


def fewest_bits(greatest):
    return next(2**bits - 1 for bits in (8, 10, 12, 14, 16) if greatest < 2**bits)


def automatic_range(values, dtype, table_rows=0):
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if finite.size else (0.0, 0.0)
    if values.shape[-1] == 1:
        if dtype.kind in "biu" and table_rows < 256 and 0 <= low <= high < table_rows:
            return 0, table_rows - 1
        return (0, 1) if dtype.kind == "b" and not 0 < table_rows < 256 else (low, high)
    if dtype.name in ("uint8", "uint16", "bool"):
        return 0, {"uint8": 255, "uint16": fewest_bits(high) if dtype.itemsize == 2 else 0, "bool": 1}[dtype.name]
    if is_integer(dtype):
        return (0, 255) if low >= 0 and high <= 255 else (low, high)
    rest = finite[finite != 0]
    near = 100 * ((rest >= -0.25) & (rest <= 1.25)).sum() >= 99 * rest.size
    usual = near and 3 * (rest < 0).sum() < rest.size and high > 1 / 512
    return (0, 1) if usual or 0 <= low == high <= 1 else (low, high)


def scaled_range(values, dtype, scale, table_rows=0):
    """What is not ordinary must be NaN."""
    finite = values[np.isfinite(values)]
    if not scale or not finite.size:
        return automatic_range(values, dtype, table_rows) if not scale else (0.0, 0.0)
    if scale == "robust":
        return np.percentile(finite, [1, 99])
    if scale == "symmetric":
        return -(reach := np.abs(finite).max() or 1), reach
    finite = finite[finite > 0] if scale == "log" else finite
    return (finite.min(), finite.max()) if finite.size else (0.0, 0.0)


def opaque(pixels, dtype, guessed):
    """The fourth channel's value for that, among pixels of [n, 4]; or None if it is no alpha."""
    if dtype.kind in "biu":
        return fewest_bits(pixels.max(initial=0)) if dtype.name == "uint16" else 1 if dtype.kind == "b" else 255
    alpha = pixels[:, 3][is_ordinary(pixels[:, 3], dtype)]
    if alpha.size and alpha.max() == 255 and (alpha == np.floor(alpha)).all():
        return 255
    return 1 if not guessed or 100 * (np.abs(alpha - 0.5) <= 0.75).sum() >= 99 * alpha.size else None


def label_colour(value, signed):
    """A label beyond 32 bits is folded into them, and a float beyond 64 stands for its own bits."""
    label = int(np.rint(value)) if abs(value) < 2**63 or not signed else int(np.float64(value).view("u8"))
    label = (label + ((label + 2**31 * signed) >> 32) * 0x85EBCA6B) % 2**32
    if label == 0 or 20 < label < 256:
        return tuple(bytes.fromhex(CHOSEN_LABELS[label]))
    low, high = [(0.45, 1), (0.15, 0.95), (0.1, 0.65)][label % 3]
    hue = (label * 0x9E3779B9 % 2**32 >> 16) / 65536
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(hue, 1 - low / high, high))


def stored(array):
    """As long doubles, which hold every 64-bit integer. A complex64's magnitude has 24 bits."""
    if is_integer(array.dtype):
        return array.astype("g")
    with np.errstate(all="ignore"):
        if array.dtype.kind != "c":
            return as_numbers(array).astype("g")
        if array.itemsize > 8:
            return np.hypot(array.real.astype("g"), array.imag.astype("g")).astype("f8").astype("g")
        fraction, exponent = np.frexp(as_numbers(array.astype("c8")))
        return np.ldexp(fraction.astype("f4").astype("g"), exponent)


def render(
    array,
    layout=None,
    cmap=None,
    vmin=None,
    vmax=None,
    mean=None,
    std=None,
    per_tile=False,
    columns=0,
    origin=None,
    scale=None,
    bgr=False,
    colors=None,
    mask=None,
    has_overlay=False,
    slack=0.0,
):
    """[height, width, RGBA]. slack moves each value by that much of its range, to allow for 32-bit arithmetic."""
    dtype = array.dtype.newbyteorder("=") if array.dtype.byteorder == ">" else array.dtype
    guessed, layout = not layout, layout or guess_layout(array.shape, dtype)
    has_cmap = cmap not in (None, "auto") or colors is not None
    apart = guessed and not has_overlay and (has_cmap if layout == "nchw" else cmap == "labels")
    tiles = as_tiles(stored(array), layout, apart)
    hidden = as_tiles(np.zeros(array.shape, bool) if mask is None else mask, layout, apart).any(-1)
    count, height, width, channels = tiles.shape
    values = tiles[..., :3]
    if mean or std:
        values = values * np.float32(std or [1] * 3)[:channels] + np.float32(mean or [0] * 3)[:channels]
    values = np.where(hidden[..., None], np.nan, values)
    ranged = np.where(is_ordinary(tiles[..., :3], dtype), values, np.nan)
    values = values[..., ::-1] if bgr else values
    cmap = "viridis" if cmap in (None, "auto") else cmap
    rows = len(colors) if colors is not None and vmin is None and vmax is None else 0
    alpha_top = opaque(tiles[~hidden], dtype, guessed) if channels == 4 else None
    per_tile &= bool(scale) or channels == 1 or dtype.name != "uint16"
    if colors is not None:
        cmap = matplotlib.colors.ListedColormap(colors / 255 if colors.dtype == np.uint8 else colors.astype(float))

    columns = columns or math.ceil(math.sqrt(count))
    result = np.zeros((-(-count // columns) * height, columns * width, 4), np.uint8)
    whole = scaled_range(ranged, dtype, scale, rows)
    for index in range(count):
        low, high = scaled_range(ranged[index], dtype, scale, rows) if per_tile else whole
        low, high = (0, 1) if (mean or std) and not scale else (low, high)
        if low == high and vmin is None and vmax is None:  # what lies below a constant takes the low end
            outside = (values[index] if per_tile else values)[np.isnan(ranged[index] if per_tile else ranged)]
            step = max(abs(low), 1e-300) / 2
            low, high = (low - step, high + step * (outside > 0).any()) if (outside < 0).any() else (low, high)
        low, high = low if vmin is None else vmin, high if vmax is None else vmax
        with np.errstate(all="ignore"):
            shown = values[index]
            if scale == "log" and 0 < low < high:
                shown, low, high = np.log(np.maximum(shown, low)), np.log(low), np.log(high)
            t = (shown - low) / (high - low) + slack if high > low else (shown > high).astype("f8")
        t = np.nan_to_num(t).clip(0, 1).astype("f8")
        rgba = np.full((height, width, 4), 255.0)
        if channels > 1:
            rgba[..., :3] = 255 * t
        elif cmap == "labels":
            signed = dtype.kind != "u"
            rgba[..., :3] = [[label_colour(value, signed) for value in row] for row in tiles[index, ..., 0]]
        else:
            rgba = 255 * matplotlib.colormaps.get_cmap(cmap)(t[..., 0])
        if alpha_top:
            rgba[..., 3] = 255 * np.nan_to_num(tiles[index, ..., 3] / alpha_top).clip(0, 1)
        rgba[np.isnan(tiles[index]).any(-1)] = MAGENTA
        rgba[hidden[index]] = 0
        top, left = index // columns * height, index % columns * width
        result[top : top + height, left : left + width] = np.rint(rgba[::-1] if origin == "lower" else rgba)
    return result


def assert_picture(got, array, slack=2e-6, **options):
    """Within 1 of 255. A value on the border of two entries of a colour map may take either."""
    candidates = [render(array, slack=each, **options)[..., : got.shape[-1]] for each in (0, -slack, slack)]
    assert got.shape == candidates[0].shape
    wrong = np.all([np.abs(got.astype(int) - expected).max(-1) > 1 for expected in candidates], axis=0)
    first = tuple(np.argwhere(wrong)[0]) if wrong.any() else None
    assert not first, f"{wrong.sum()} pixels differ; at {first}, {got[first]} should be {candidates[0][first]}"


def random_values(rng, dtype, shape):
    """From one of several populations, since the range rules turn on which."""
    dtype, style = np.dtype(dtype), rng.integers(6)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    if dtype.kind == "c":
        parts = random_values(rng, f"f{dtype.itemsize // 2}", (*shape, 2))
        return np.where(np.isfinite(parts), parts, parts.dtype.type(1)).view(dtype).reshape(shape)
    if style == 0:
        return rng.integers(0, 256, math.prod(shape) * dtype.itemsize, np.uint8).view(dtype).reshape(shape)
    if is_integer(dtype):
        info = np.iinfo(dtype)
        low, high = [(0, 255), (0, 9), (-300, 300), (2**31 - 500, 2**31 + 500), (7, 7)][style - 1]
        far = [0, 0, 0, 2**31, 2**40, -(2**62), 2**63][rng.integers(7)] if dtype.itemsize == 8 else 0
        low, high = (min(max(end + far, info.min), info.max) for end in (low, high))
        return np.asarray(rng.integers(low, high, shape, dtype, endpoint=True))
    values = np.asarray(rng.uniform(*[(0, 1), (-0.2, 1.2), (-3, 3), (-100, 400), (0.5, 0.5)][style - 1], shape))
    if style == 3:
        values = np.asarray(
            values * 10.0 ** rng.uniform(-1, 1) * ml_dtypes.finfo(dtype).tiny.astype("f8") ** rng.random()
        )
    if dtype.itemsize == 8 and rng.random() < 0.4:  # a range that is narrow for its distance from zero
        values = np.asarray((values + rng.choice([1e9, -(2.0**44)])) * rng.choice([1, 1e-300, 1e290]))
    if rng.random() < 0.3:
        values = np.where(rng.random(shape) < 0.1, rng.choice([np.nan, np.inf, -np.inf, -0.0], shape), values)
    with np.errstate(all="ignore"):
        return values.astype(dtype)


def random_view(rng, values, writable=False):
    """The same values with other strides: permuted, sliced, flipped, unaligned; and broadcast, which changes them."""
    order, steps, margins, offset = np.arange(values.ndim), [1] * values.ndim, [0] * values.ndim, 0
    if rng.random() < 0.6:
        order = rng.permutation(values.ndim) if rng.random() < 0.5 else order
        for axis in rng.integers(values.ndim, size=rng.integers(3)) if values.ndim else []:
            steps[axis], margins[axis] = int(rng.choice([1, 1, -1, 2, -3])), int(rng.choice([0, 1, 3, 16]))
        offset = int(rng.choice([0, 0, 0, 1, values.itemsize]))
    strides, size = [0] * values.ndim, values.itemsize
    for axis in order[::-1]:
        strides[axis] = size * steps[axis]
        size *= values.shape[axis] * abs(steps[axis]) + margins[axis]
    offset += sum(-stride * (length - 1) for stride, length in zip(strides, values.shape, strict=True) if stride < 0)
    base = rng.integers(0, 256, size + values.itemsize, np.uint8)
    view = np.ndarray(values.shape, values.dtype, base, offset, strides)
    view[...] = values
    if values.ndim and not writable and rng.random() < 0.1:
        strides[rng.integers(values.ndim)] = 0
        view = np.ndarray(values.shape, values.dtype, base, offset, strides)
    return view


def pattern(height, width, channels=3, seed=0):
    """Noise with no symmetry, as u8."""
    return np.random.default_rng(seed).integers(0, 256, (height, width, channels), np.uint8)


def to_cielab(colours):
    """From [..., 3] of sRGB bytes."""
    unit = np.asarray(colours) / 255
    linear = np.where(unit > 0.04045, ((unit + 0.055) / 1.055) ** 2.4, unit / 12.92)
    xyz = linear @ np.transpose([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
    x, y, z = np.moveaxis(
        np.where((xyz := xyz / [0.9505, 1, 1.089]) > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116), -1, 0
    )
    return np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)], -1)
