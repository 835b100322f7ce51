"""What a window draws: reduced pictures, gutters, text and bars."""

import numpy as np
import pytest
from binding import ROUTES
from reference import MAGENTA, assert_picture, pattern
from window import BELOW, GROUND, HEADER, TOOLBAR, field


def test_reduction_averages_by_area_and_keeps_a_lone_nan(window):
    view, values = window(100, 60), pattern(150, 250).astype("f4") / 255
    expected = 255 * values.repeat(2, 0).repeat(2, 1).reshape(60, 5, 100, 5, 3).mean((1, 3))
    values[101, 33, 1], expected[40, 13] = np.nan, MAGENTA[:3]
    view.show(values)
    view.until(lambda pixels: bool(np.abs(pixels - expected).max() <= 1))
    huge = np.zeros((3000, 5000), "f2")
    huge[1234, 4321] = np.nan
    view.show(huge)
    view.until(lambda pixels: np.argwhere((pixels == MAGENTA[:3]).all(-1)).tolist() == [[24, 86]])
    view.show(np.ones(5000, "f4"), aspect="equal")
    view.until(lambda pixels: bool((pixels == (68, 1, 84)).all(-1).sum() == 100))


@pytest.mark.parametrize(("small", "large"), [(45, 49), (45, 92), (31, 215), (157, 171), (157, 320), (7, 400)])
def test_reduction_is_right_when_neighbouring_pixels_cover_different_numbers_of_texels(window, small, large):
    def weights(pixels, texels):
        edges = np.arange(pixels + 1)[:, None] * texels / pixels
        return np.diff((edges - np.arange(texels)).clip(0, 1), axis=0) * pixels / texels

    view, codes = window(64, 48), pattern(2 * large, 3 * large)
    view.show(codes)
    expected = weights(2 * small, 2 * large) @ codes.transpose(2, 0, 1) @ weights(3 * small, 3 * large).T
    assert np.abs(view.capture(3 * small, 2 * small)[..., :3] - expected.transpose(1, 2, 0)).max() <= 1


@pytest.mark.host
def test_a_checkerboard_lies_under_alpha(window):
    view, rgba = window(61, 37), pattern(37, 61, 4)
    y, x = np.mgrid[:37, :61][..., None]
    alpha = rgba[..., 3:] / 255
    view.show(rgba)
    view.until(
        lambda pixels: bool(
            np.abs(pixels - (rgba[..., :3] * alpha + np.where((x ^ y) & 8, 153, 102) * (1 - alpha))).max() <= 1
        )
    )


@pytest.mark.host
def test_gutters_part_tiles_and_hide_no_element(window):
    view, tiles = window(3 * 100 + 4, 2 * 70 + 2 + HEADER + BELOW, 0), field(5 * 70, 100).reshape(5, 70, 100)
    view.show(tiles, vmin=-2, vmax=2)
    for index, tile in enumerate(tiles):
        top, left = HEADER + index // 3 * 72, index % 3 * 102
        view.shows(tile, area=np.s_[top : top + 70, left : left + 100], vmin=-2, vmax=2)
    assert (view.pixels()[HEADER : HEADER + 142, 100:102] == GROUND).all()
    assert (view.pixels()[HEADER + 70 : HEADER + 142, 204:] == GROUND).all()


def test_the_header_the_readout_and_the_colour_bar(window):
    view, values = (
        window(800, TOOLBAR + HEADER + 400 + BELOW, 0),
        np.linspace(-3, 5, 100 * 200, dtype="f4").reshape(100, 200),
    )
    top = TOOLBAR + HEADER
    values[7, 9], values[50, :3], values[60, 70] = np.nan, np.inf, 0.1
    view.show(values, "loss λ".encode(), cmap="magma")
    view.shows(values, 4, np.s_[top:-BELOW], cmap="magma")
    view.says("loss λ [100, 200] f32 hw 1 NaN, 3 inf", np.s_[TOOLBAR:top])
    view.says(f"400% {ROUTES[view.info().route]} H: help")
    view.says("-3", np.s_[-44:-24, :143])
    view.says("5", np.s_[-44:-24, 657:])
    assert_picture(view.pixels()[None, -35, 144:656:2], np.arange(256), cmap="magma")
    for x, y, words in [(70, 60, "[60, 70] = 0.1 "), (9, 7, "[7, 9] = NaN"), (199, 99, "[99, 199] = 5 ")]:
        view.point(4 * x + 1, top + 4 * y + 3)
        view.says(words)

    batch = np.arange(2 * 2 * 3 * 10 * 20).reshape(2, 2, 3, 10, 20) + 2**60
    view.show(batch, "loss λ".encode(), origin="lower")
    view.point(30, top + 230)
    view.says("[2, 2, 3, 10, 20] i64 nchw", np.s_[TOOLBAR:top])
    view.says("[1, 0, :, 8, 1] = " + ", ".join(map(str, batch[1, 0, :, 8, 1])))


@pytest.mark.host
def test_the_histogram_counts_values(window):
    view, values = window(800, 400, 0), np.repeat([0, 20.5, 40.5, 64], [1, 6400, 1600, 1]).reshape(2, -1).astype("f4")
    view.show(values[:, :4000].reshape(80, 100), vmin=0, vmax=64)

    def heights(pixels):
        bars = (pixels[-64:-39, 148:656:8] == (125, 131, 143)).all(-1).sum(0)
        assert np.flatnonzero(bars).tolist() == [0, 20, 40] and abs(bars[20] - 2 * bars[40]) <= 2

    view.until(heights)


@pytest.mark.parametrize(
    ("value", "words", "low"),
    [
        (np.float64(1e9 + 0.1), "= 1000000000.1 ", "1000000000.1"),
        (np.float64(0.1 + 0.2), "= 0.30000000000000004 ", "0.3"),
        (np.uint64(2**64 - 2), "= 18446744073709551614 ", "1.845e+19"),
        (np.complex64(0.3 - 0.4j), "= 0.3-0.4j (abs 0.5) ", "0.5"),
    ],
    ids=str,
)
def test_the_readout_has_every_digit(window, value, words, low):
    view = window(900, 400, 0)
    view.show(np.array([[value, value + type(value)(1)]]), cmap="gray")
    view.point(300, 200)
    view.says(words)
    view.says(low, np.s_[-44:-24, :193])


def test_values_are_printed_in_large_cells(window):
    view, values = window(400, 200 + HEADER + BELOW, 0), np.array([[0, -1.5, 0.3, 1e-9], [7, 6, 1234.5, 65504]], "f4")
    view.show(values, cmap="gray", vmin=1e6)
    for (y, x), words in {(0, 1): "-1.5", (0, 2): "0.3", (0, 3): "1e-09", (1, 2): "1234.5", (1, 3): "65504"}.items():
        view.says(words, np.s_[HEADER + 100 * y + 38 : HEADER + 100 * y + 62, 100 * x : 100 * x + 100])
