"""Pictures that are long, thin or large, and the names along their axes."""

import os

import canvas as tp
import matplotlib
import numpy as np
import pytest
from binding import DTYPES, Failure, Tensor, lib, picture
from canvas import Look
from feeds import saved
from layered import assert_layers
from reading import read
from reference import assert_picture, pattern, random_values, random_view
from snapshots import arrays_of
from window import BELOW, GROUND, HEADER, SCROLL, TOOLBAR, field

pytestmark = pytest.mark.pixels


@pytest.mark.parametrize(
    ("dtype", "shape", "options"),
    [
        ("f4", (2, 262144 + 3), {}),
        ("u1", (70001, 3), {"origin": "lower"}),
        ("f2", (3, 2, 17001), {"bgr": True}),
        ("i2", (2, 17001, 4), {"per_tile": True}),
        ("?", (5, 3, 6001), {}),
        ("f8", (3, 1, 2, 20001), {"columns": 1, "per_tile": True}),
    ],
)
def test_a_side_beyond_any_images(painter, dtype, shape, options):
    rng = np.random.default_rng(len(shape))
    array = random_view(rng, random_values(rng, dtype, shape))
    options |= {"mask": rng.random(shape) < 0.01} if dtype in ("u1", "f2") else {}
    assert_picture(painter.render_array(array, **options), array, **options)


def test_logits_with_layers_through_a_feed_and_a_snapshot(publisher, offscreen):
    logits = field(14, 50257)
    layers = {"overlay": (logits > 3).astype("u1"), "points": np.int32([[50256, 13], [20000, 2]])}
    publisher.publish(b"x", logits, **layers)
    assert_layers(saved(), logits, **layers)
    view = offscreen(64, 14)
    view.watch(os.getpid())
    view.until(lambda pixels: (pixels != GROUND).any(-1).all())
    assert (arrays_of(view)[b"x"] == logits).all()


@pytest.mark.alone
def test_a_ct_of_1500_slices(pane):
    volume = np.broadcast_to(pattern(512, 512, 1)[..., 0], (1500, 512, 512)).copy()
    volume[1499] = volume[1499].T
    look = Look(tp.CURSOR, cursor_x=500, cursor_y=7)
    assert_picture(pane.show(volume, (512, 512), look, axes="shw", index=[-1], vmin=0, vmax=255), volume[1499])
    assert pane.info.readout.decode() == f"[1499, 7, 500] = {volume[1499, 7, 500]}"


@pytest.mark.parametrize(
    ("dtype", "shape", "words"),
    [
        ("u1", (2, 1000001), "1000001x2 elements, and the limit is 1000000 a side"),
        ("f8", (24000, 24000), "would take 4395 MiB, and the limit is 4095 MiB"),
        ("u1", (2**20, 2**20, 5, 5), "more elements than a frame can hold"),
    ],
)
def test_the_limits_are_in_elements_and_bytes(dtype, shape, words):
    tensor = Tensor(None, DTYPES.index(np.dtype(dtype)) + 1, lib.TP_DEVICE_CPU, -1, len(shape), shape)
    with pytest.raises(Failure, match=words):
        lib.tp_picture_size.outputs(tensor, picture())


def test_wide_tiles_take_fewer_columns():
    tensor = Tensor(None, lib.TP_F16, lib.TP_DEVICE_CPU, -1, 3, (32, 14, 262144))
    assert tuple(lib.tp_picture_size.outputs(tensor, picture())) == (3 * 262144, 11 * 14)


SPECTRUM = field(20, 600)


@pytest.mark.parametrize("upright", [False, True])
def test_a_thin_picture_fills_a_viewer_and_a_canvas_but_not_render(offscreen, pane, painter, upright):
    def turned(array):
        return array.swapaxes(0, 1) if upright else array

    size, array = turned(np.zeros((80, 300))).shape[::-1], turned(SPECTRUM)
    colours = 255 * matplotlib.colormaps["viridis"]((SPECTRUM - SPECTRUM.min()) / np.ptp(SPECTRUM))[..., :3]
    expected = turned(colours.reshape(20, 300, 2, 3).mean(2).repeat(4, 0))
    view = offscreen(*size)
    view.show(array)
    assert np.abs(view.pixels() - expected).max() < 2 and np.abs(pane.show(array, size)[..., :3] - expected).max() < 2
    assert pane.canvas.locate(*turned(np.zeros((79, 7))).shape[::-1])[1:] == pytest.approx(
        (15, 19.875)[:: 1 - 2 * upright]
    )
    assert painter.render_array(array, aspect="auto").shape[:2] == array.shape
    view.show(array, aspect="equal")
    assert turned(view.pixels() != GROUND).any((1, 2)).sum() == 10


def test_aspect_auto_stretches_any_picture_and_the_default_only_one_channel(pane):
    for array, options, rows in [
        (pattern(20, 600), {}, 10),
        (pattern(20, 600), {"aspect": "auto"}, 80),
        (field(20, 150), {}, 40),
        (field(20, 150), {"look": Look(aspect=lib.TP_ASPECT_AUTO)}, 80),
    ]:
        assert pane.show(array, (300, 80), **options)[..., 3].any(1).sum() == rows


def test_zooming_a_stretched_picture_squares_its_elements_and_strokes_follow(offscreen):
    view = offscreen(300, 80)
    view.show(np.zeros_like(SPECTRUM), points=np.float32([[40.5, 10.5]]), cmap="gray")
    for scroll, middle in (0, (42, 20)), (6, (42, 81)), (6, (84, 324)):
        view.send(SCROLL, scroll=scroll, window_x=0, window_y=0)
        red = np.argwhere((view.pixels() == (255, 0, 0)).all(-1))
        assert (red.mean(0).tolist() == list(middle)) if middle[0] < 80 else not len(red)


@pytest.mark.host
def test_the_aspect_is_steady_near_its_threshold(offscreen):
    view, filled = offscreen(320, 80), []
    for width in 170, 170, 150, 170, 150, 20:
        view.show(field(20, width))
        filled.append(bool((view.pixels() != GROUND).any(-1).all()))
    assert filled == [True] * 5 + [False]


TOKENS = ["The", "cat", "sat", "on", "%s é"]


@pytest.mark.host
def test_ticks_name_rows_columns_and_tiles(offscreen):
    view, heads = offscreen(56 + 720, (top := TOOLBAR + HEADER + 18) + 360 + 24 + BELOW, 0), np.zeros((2, 5, 5), "f4")
    view.show(heads, ticks={0: ["syntax", "copy"], 1: TOKENS, 2: TOKENS[::-1]}, cmap="gray")
    view.point(56 + 360 + 100, top + 180)
    view.says('[1 "copy", 2 "sat", 1 "on"] = 0')
    pixels = view.pixels()
    assert [read(pixels[top + 72 * row + 26 : top + 72 * row + 46, :51]) for row in range(5)] == TOKENS
    assert [read(pixels[top + 364 : top + 384, 56 + 72 * at : 128 + 72 * at]) for at in range(5)] == TOKENS[::-1]
    assert read(pixels[top - 18 : top, 56 + 360 : 56 + 430]) == "copy"


@pytest.mark.host
def test_titles_hide_no_element(offscreen):
    view, tiles = (
        offscreen(2 * 201, HEADER + 2 * (18 + 120) + 2 + BELOW, 0),
        pattern(4 * 120, 200).reshape(4, 120, 200, 3),
    )
    view.show(tiles, ticks={0: ["one", "two", "three", "four"]})
    pixels, second = view.pixels()[HEADER:-BELOW], 2 * 18 + 120 + 2
    assert (pixels[18:138, :200] == tiles[0]).all() and (pixels[second:, 202:] == tiles[3]).all()
    assert read(pixels[second - 18 : second, 202:300]) == "four"


@pytest.mark.host
def test_columns_that_are_narrow_have_their_names_turned_and_thinned(offscreen):
    view, names = offscreen(500, HEADER + 100 + 48 + BELOW, 0), [f"w{index:03}" for index in range(50)]
    view.show(np.zeros((10, 50), "f4"), ticks={1: names})
    turned = np.rot90(view.pixels()[HEADER + 105 : HEADER + 148], -1)
    assert [read(turned[10 * at - 5 : 10 * at + 15]) for at in (2, 4, 46)] == ["w002", "w004", "w046"]


@pytest.mark.host
def test_a_comparison_on_one_scale_names_its_slices(offscreen, pane):
    pair, ticks = np.stack([pattern(9, 13).T, pattern(9, 13, seed=1).T]), {0: ["prediction", "truth"]}
    view = offscreen(400, 300, 0)
    view.show(pair, axes="schw", ticks=ticks)
    view.says("prediction", np.s_[-BELOW - 18 : -BELOW, :160])
    view.press("]")
    view.says("truth", np.s_[-BELOW - 18 : -BELOW, :160])
    pane.show(pair, look=Look(tp.NO_LAYERS), axes="schw", ticks=ticks)
    assert [pane.canvas.tick(*at) for at in [(0, 1), (0, 2), (0, -1), (1, 0), (9, 0)]] == [b"truth", *[None] * 4]


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i2", "f2", "i4", "f4"])
def test_the_range_of_packed_values_has_the_first_and_the_last_and_nothing_beyond(pane, dtype):
    array = np.full((3, 16385), 5, dtype)
    array[0, 0], array[-1, -1] = 9, 2
    if dtype[0] == "f":
        array[1, :6] = np.nan, np.inf, -np.inf, np.finfo(dtype).min, np.nan, np.nan
    pane.show(array, scale="minmax")
    assert (pane.info.vmin, pane.info.vmax) == ((1, 1) if dtype == "?" else (2, 9))
    assert (pane.info.nan_count, pane.info.infinity_count) == ((3, 2) if dtype[0] == "f" else (0, 0))
