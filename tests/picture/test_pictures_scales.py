"""Scales, channel order, tables of colours and masks, against NumPy and matplotlib."""

import os

import canvas as tp
import numpy as np
import pytest
from binding import DTYPES, Failure
from canvas import Canvas, Look, Ring
from reference import as_numbers, assert_picture, pattern, random_values, random_view, scaled_range, stored
from window import field

pytestmark = pytest.mark.pixels

CASES = int(os.environ.get("TP_CASES", 60)) // 5


@pytest.fixture(scope="module")
def measure(context, painter):
    def info_of(array, look=None, **options):
        ring.show(array, **options)
        canvas.paint(ring, 8, 8, look)
        return canvas.info()

    with Canvas(context, painter) as canvas, Ring(context) as ring:
        yield info_of


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_random_scales_masks_and_tables(painter, dtype):
    for seed in range(CASES):
        rng = np.random.default_rng([DTYPES.index(dtype), seed, 1])
        layout, shape = [("hw", (9, 13)), ("nchw", (2, 3, 5, 7)), ("hwc", (7, 5, 4)), ("nhw", (5, 3, 4))][seed % 4]
        array = random_view(rng, random_values(rng, dtype, shape))
        offers = {
            "scale": rng.choice(["minmax", "symmetric"]),
            "mask": random_view(rng, rng.random(shape) < 0.1),
            "colors": [rng.random((7, 3)), pattern(300, 4, 1)[..., 0]][seed // 4 % 2],
            "bgr": True,
            "per_tile": True,
            "origin": "lower",
        }
        options = {name: value for name, value in offers.items() if rng.random() < 0.5} | {"layout": layout}
        try:
            got = painter.render_array(array, **options)
            assert_picture(got, array, **options)
        except AssertionError as error:
            pytest.fail(f"seed {seed}, {layout}, {list(options)}, {options.get('scale')}: {error}")


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_robust_is_within_a_percent_of_numpy_on_random_values(measure, dtype):
    for seed in range(CASES):
        rng = np.random.default_rng([DTYPES.index(dtype), seed, 2])
        array = random_values(rng, dtype, [(37, 53), (3, 19, 23), (2, 5), (1,)][seed % 4])
        low, high = scaled_range(stored(array), dtype, "robust")
        info = measure(array, scale="robust")
        slack = (high - low) / 100 + np.spacing(float(max(abs(low), abs(high)))) * 2
        assert abs(info.vmin - low) <= slack and abs(info.vmax - high) <= slack, f"seed {seed}"


@pytest.mark.parametrize(("dtype", "outlier"), [("f4", 3e38), ("f4", 1e6), ("f8", 1e308), ("i8", 2**62), ("i4", 2**30)])
def test_robust_however_far_out_the_outliers_are(measure, dtype, outlier):
    array = (field(301, 403) * (1e-6 if dtype[0] == "f" else 300) + (dtype == "f8")).astype(dtype)
    array[::29, ::17], array[5::29, ::19] = outlier, -outlier
    low, high = np.percentile(array, [1, 99])
    info = measure(array, scale="robust")
    assert (info.vmin, info.vmax) == pytest.approx((low, high), abs=(high - low) / 100, rel=0)


def test_robust_for_each_tile_with_a_mask_one_end_and_a_normalisation(painter):
    array = field(5 * 31, 37).reshape(5, 31, 37) * np.float32([1, 1e-5, 7, 1e9, 2])[:, None, None]
    colour = field(3 * 31, 37).reshape(3, 31, 37)
    for values, options in [
        (array, {"per_tile": True, "mask": array > 3}),
        (array[0], {"vmin": 0}),
        (colour, {"mean": [5, 6, 7], "std": [1, 2, 3], "bgr": True}),
    ]:
        options |= {"scale": "robust", "cmap": "gray"}
        assert_picture(painter.render_array(values, **options), values, slack=0.004, **options)


@pytest.mark.parametrize(("dtype", "masked"), [("f4", True), ("f8", False), ("i2", False)])
def test_robust_for_each_small_tile(painter, dtype, masked):
    """Tiles of up to 256 elements have a pass of their own."""
    rng = np.random.default_rng(0)
    for shape in [(300, 1, 1, 2), (70, 1, 3, 3), (5, 1, 1, 101), (5, 3, 7, 11), (3, 3, 16, 16)]:
        array = (rng.normal(size=shape) * rng.uniform(50, 2000, (shape[0], 1, 1, 1))).astype(dtype)
        if dtype[0] == "f":
            array[1], array[2, 0, 0, 0] = np.nan, np.inf
        options = {"layout": "nchw", "per_tile": True, "scale": "robust", "cmap": "gray"}
        if masked and shape[1] == 1:
            options["mask"] = rng.random(shape) < 0.2
        assert_picture(painter.render_array(array, **options), array, slack=0.004, **options)


def test_robust_for_each_kernel_of_a_large_convolution(painter):
    array = field(65536, 9).reshape(-1, 3, 3)
    low, high = np.percentile(array, [1, 99], axis=(1, 2), keepdims=True)
    expected = ((array - low) / (high - low)).clip(0, 1).reshape(256, 256, 3, 3).swapaxes(1, 2).reshape(768, 768)
    got = painter.render_array(array, layout="nhw", columns=256, per_tile=True, scale="robust", cmap="gray")
    assert np.abs(got[..., 0] - 255 * expected).max() < 1.01


@pytest.mark.parametrize(("dtype", "decades"), [("f4", 37), ("f2", 4), ("f8", 300), ("c8", 20), ("u2", 4), ("i8", 18)])
def test_log_runs_from_the_least_positive_value(painter, measure, dtype, decades):
    array = (10.0 ** np.random.default_rng(0).uniform(-decades * (dtype[0] in "fc"), decades, (9, 13))).astype(dtype)
    array[0, :2] = 0, -1 if dtype[0] in "fi" else 0
    for options in ({}, {"vmin": 3}, {"vmax": 500.5}):
        assert_picture(painter.render_array(array, scale="log", **options), array, 2e-5, scale="log", **options)
    info, numbers = measure(array, scale="log"), as_numbers(array)
    assert (info.vmin, info.vmax) == pytest.approx((numbers[numbers > 0].min(), numbers.max()), rel=1e-3, abs=0)


def test_worked_values(painter):
    def grey(values, **options):
        return painter.render_array(np.array(values, "f4"), cmap="gray", **options)[0, :, 0].tolist()

    assert grey([-1, 0, 1, 10, 1000], scale="log") == [0, 0, 0, 85, 255]
    assert grey([-3, -1], scale="log") == [0, 0]
    assert grey([-1, 0, 4], scale="symmetric") == [96, 128, 255]
    assert grey([-1, 0, 4], scale="symmetric", vmin=0) == [0, 0, 255]
    masked = np.array([1, 2, 3, -9999], "f4")
    got = painter.render_array(masked, cmap="gray", mask=masked < 0)
    assert got[0].tolist() == [[0, 0, 0, 255], [128, 128, 128, 255], [255] * 4, [0] * 4]
    assert painter.render_array(np.uint8([[[10, 20, 30]]]), bgr=True, layout="hwc").tolist() == [[[30, 20, 10, 255]]]


def test_the_readout_and_the_bar_know_of_masks_and_tables(measure):
    array, table = np.float32([[1, np.nan, 3, -9999]]), np.uint8([[1, 2, 3], [4, 5, 6]])
    info = measure(array, Look(tp.CURSOR, cursor_x=7, cursor_y=3), mask=~(array > 0), colors=table, cmap="gray_r")
    assert (info.readout, info.nan_count, info.vmin) == (b"[0, 3] = -9999  masked", 0, 1)
    assert list(info.colors[0:256]) == [0x040506] * 128 + [0x010203] * 128


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"scale": "log", "vmin": 0}, "must be positive"),
        ({"mask": np.zeros((7, 6), bool)}, r"mask is \[7, 6\] of bool.*shape \[6, 7\]"),
        ({"mask": np.zeros((6, 7), "u1")}, "expected bool"),
        ({"colors": np.zeros((3, 5))}, r"expected \[N, 3\] or \[N, 4\]"),
        ({"colors": np.zeros((5, 3), "i8")}, "to 1 or to 255"),
        ({"colors": np.full((5, 3), 255.0), "host": ["colors"]}, "255 in row 0"),
        ({"colors": np.zeros((65537, 3), "u1")}, "the limit is 65536"),
    ],
)
def test_bad_options_are_named(painter, options, words):
    with pytest.raises(Failure, match=words):
        painter.render_array(np.zeros((6, 7)), **options)
