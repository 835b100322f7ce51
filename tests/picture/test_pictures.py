"""tp_painter_render against the reference: each rule by a worked value, then everything at random."""

import ctypes
import os

import matplotlib
import numpy as np
import pytest
from binding import COLORMAPS, DTYPES, Failure, Mirror, Painter, lib
from reference import MAGENTA, assert_picture, random_values, random_view, stored

pytestmark = pytest.mark.pixels

CASES = int(os.environ.get("TP_CASES", 60))


@pytest.fixture(scope="module")
def render(context):
    def paint(array, **options):
        with Mirror(np.asarray(array)) as mirror:
            return painter.render(mirror.tensor, **options)

    with Painter(context) as painter:
        yield paint


def random_case(rng, dtype):
    height, width = (int(rng.choice([1, 2, 3, 4, 5, 16, 17, 32, 45, 70])) for _ in range(2))
    channels = int(rng.choice([1, 2, 3, 3, 3, 4, 4, 5]))
    batch = [int(size) for size in rng.choice([1, 1, 2, 3], rng.choice([0, 0, 0, 1, 1, 2, 5]))]
    kind = rng.choice(["hw", "chw", "chw", "hwc", "hwc", "row"])
    shape = {"hw": [height, width], "chw": [channels, height, width], "hwc": [height, width, channels]}.get(kind)
    array = random_view(rng, random_values(rng, dtype, batch + shape if shape else [width][: rng.integers(2)]))

    finite = stored(array)[np.isfinite(stored(array))]
    ends = sorted(rng.choice(finite, 2) if finite.size and rng.random() < 0.7 else rng.integers(-8, 80, 2) / 4)
    offers = {
        "layout": "n" * bool(batch) + kind if shape else "hw",
        "cmap": rng.choice(COLORMAPS),
        "vmin": float(ends[0]),
        "vmax": float(ends[1]),
        "per_tile": True,
        "columns": int(rng.integers(1, 7)),
        "origin": "lower",
    }
    options = {name: value for name, value in offers.items() if rng.random() < 0.3}
    if dtype == "c16" and options.get("cmap") == "labels":  # the last bit of a magnitude would decide the colour
        del options["cmap"]
    if rng.random() < 0.15:
        options = {name: value for name, value in options.items() if name not in ("vmin", "vmax")}
        options |= {"mean": list(rng.uniform(-0.2, 0.6, 3)), "std": list(rng.uniform(0.002, 0.5, 3))}
    return array, options


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_random_tensors_and_options(render, dtype):
    for seed in range(CASES):
        array, options = random_case(np.random.default_rng([DTYPES.index(dtype), seed]), dtype)
        try:
            assert_picture(render(array, **options), array, **options)
        except AssertionError as error:
            pytest.fail(f"seed {seed}, shape {array.shape}, strides {array.strides}, {options}: {error}")


@pytest.mark.parametrize(
    ("shape", "dtype", "height", "width"),
    [
        ((), "f4", 1, 1),
        ((7,), "f4", 1, 7),
        ((3, 5, 7), "f4", 5, 7),
        ((4, 5, 7), "u1", 5, 7),
        ((4, 5, 7), "f4", 10, 14),
        ((5, 7, 3), "f4", 5, 7),
        ((5, 7, 2), "f4", 5, 14),
        ((5, 3, 3), "f4", 6, 9),
        ((10, 3, 5, 7), "f4", 15, 28),
        ((2, 1, 1, 1, 2, 5, 7, 4), "f4", 10, 14),
    ],
)
def test_axes_are_guessed_by_the_first_rule_that_fits(render, shape, dtype, height, width):
    assert render(np.zeros(shape, dtype)).shape == (height, width, 4)


@pytest.mark.parametrize("name", [name for name in COLORMAPS if name != "labels"])
def test_colour_maps_index_as_matplotlib_does(render, name):
    values = np.arange(1025, dtype="f4")
    assert (render(values, cmap=name)[0] == np.rint(255 * matplotlib.colormaps[name](values / 1024))).all()
    assert_picture(render(values, cmap=name + "_r"), values, cmap=name + "_r")


def test_worked_values(render):
    def red(values, dtype, **options):
        return render(np.array([[[value] * 3 for value in values]], dtype), layout="hwc", **options)[0, :, 0].tolist()

    assert red([0, 128, 200], "u1") == [0, 128, 200]
    assert red([0, 32896, 65535], "u2") == [0, 128, 255]
    assert red([-0.25, 0.2, 0.6, 1.25], "f4") == [0, 51, 153, 255]
    assert red([-1, 0, 4], "f4") == [0, 51, 255]
    assert red([3, 100], "i8") == [3, 100]
    assert red([-10, 0, 40], "i2") == [0, 51, 255]
    assert red([-np.inf, 0.6, np.inf], "f2") == [0, 153, 255]
    assert red([-1, 0, 1], "f4", mean=[0.4] * 3, std=[0.2] * 3) == [51, 102, 153]
    assert red([0.6j, 0.12 + 0.16j], "c8") == [153, 51]
    assert red([2**62 - 1, 2**62, 2**62 + 4], "i8") == [0, 51, 255]
    assert red([2**32 - 6, 2**32 - 5, 2**32 - 1], "u4") == [0, 51, 255]
    assert render(np.full(2, 5.0)).tolist() == [[[68, 1, 84, 255]] * 2]
    assert tuple(render(np.array([1, np.nan]))[0, 1]) == MAGENTA
    assert not render(np.ones((5, 6, 7)))[6:, 14:].any()


@pytest.mark.parametrize(
    "values",
    [
        1e9 + np.arange(8.0),
        np.array([1e39, 2e39, 3e39]),
        np.array([-1.7e308, 0, 1.7e308]),
        np.array([0, 5e-324, 1e-323]),
        np.array([1, 1 + 2**-52, 1 + 2**-51]),
        np.array([2**40, 2**41, 2**42]),
        np.array([-(2**63), -(2**63) + 1, -(2**63) + 2]),
        np.array([2**64 - 3, 2**64 - 2, 2**64 - 1], "u8"),
        np.array([1e38j, 2e38 + 2e38j, 3e38 + 3e38j], "c8"),
    ],
    ids=str,
)
def test_each_64_bit_value_has_its_own_colour(render, values):
    grey = render(values, cmap="gray")[0, :, 0]
    assert grey[0] == 0 and grey[-1] == 255 and (np.diff(grey.astype(int)) > 30).all()
    assert_picture(render(values), values)
    for colour in (np.stack([values] * 3, -1)[None], np.stack([values] * 3, -1)[:, None]):  # planes below, and beside
        assert_picture(render(colour, layout="hwc"), colour, layout="hwc")


@pytest.mark.parametrize("dtype", ["i8", "u8", "f8"])
def test_labels_beyond_32_bits_are_told_apart(render, dtype):
    labels = np.array([0, 1, 2**31 - 1, 2**31, 2**32, 2**40, 2**40 + 1, 2**41, 2**42], dtype)
    colours = render(labels, cmap="labels")[0]
    assert len(np.unique(colours, axis=0)) == len(labels)
    assert (colours[:3] == render(labels[:3].astype("i4"), cmap="labels")[0]).all()
    assert (colours[[5, 7]] == render(labels[[5, 7]].astype("f4"), cmap="labels")[0]).all()


def test_labels_keep_their_colours(render):
    few, many = render(np.array([7, 3], "u1"), cmap="labels")[0], render(np.arange(-3.0, 60), cmap="labels")[0]
    assert (few == many[[10, 6]]).all()
    assert len(np.unique(many, axis=0)) == len(many)


def test_a_picture_of_several_bands_and_many_tiles(render):
    array = np.random.default_rng(1).random((70000, 3, 7), "f4")
    got = render(array, layout="nhw", cmap="gray", per_tile=True, columns=250)
    low, high = array.min((1, 2), keepdims=True), array.max((1, 2), keepdims=True)
    tiles = got[..., 0].reshape(280, 3, 250, 7).transpose(0, 2, 1, 3).reshape(array.shape)
    assert np.abs(tiles - 255.0 * (array - low) / (high - low)).max() <= 1.001


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"vmin": 2, "vmax": 1}, "above vmax"),
        ({"vmin": np.nan}, "not finite"),
        ({"std": [1, -1, 1]}, "positive"),
        ({"layout": "hw"}, "too few axes"),
        ({"columns": 2**31}, "the limit is 1000000 a side"),
    ],
)
def test_bad_options_are_named(render, options, words):
    with pytest.raises(Failure, match=words):
        render(np.zeros((5, 6, 7)), **options)
    assert render(np.zeros((5, 6, 7))).shape == (12, 21, 4)


def test_the_validation_layer_is_watching(context, capfd):
    assert lib.probe_hazard(context) == 0
    ctypes.CDLL(None).fflush(None)
    assert "SYNC-HAZARD-WRITE-AFTER-WRITE" in "".join(capfd.readouterr())
