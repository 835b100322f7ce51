"""Curves and lines in a viewer."""

import ml_dtypes
import numpy as np
import pytest
from binding import Failure, lib
from plots import FIRST, SECOND, add, assert_columns, inked, nan_columns
from reading import read
from window import BELOW, BUTTON_DOWN, BUTTON_UP, ENTER, GROUND, HEADER, PAGE_DOWN, PAGE_UP, SCROLL, field


def wave(count):
    steps = np.arange(count)
    return 3 + np.sin(steps * 9 / count) + np.random.default_rng(0).normal(0, 0.1, count)


@pytest.mark.threads
def test_each_column_has_its_extremes_and_its_mean(offscreen):
    view, values, steps = offscreen(101, 67), wave(700), np.arange(700) ** 1.1 - 50
    add(view, b"loss", values, steps)
    assert_columns(view.pixels(), steps, values)


@pytest.mark.parametrize("dtype", ["f2", "f8", "i4"])
def test_one_spike_and_one_nan_show_in_a_long_line(offscreen, dtype):
    view, values = offscreen(203, 131), (100 * wave(100001)).astype(dtype)
    values[61234] = 900
    view.plot(b"line", values[::-1].copy()[::-1])
    assert_columns(view.pixels(), np.arange(len(values)), values.astype(float))
    view.plot(b"line", np.where(np.arange(len(values)) == 99000, np.nan, values))
    assert nan_columns(view.pixels()) == [200]


@pytest.mark.host
@pytest.mark.plain
def test_a_mean_is_right_over_thinned_points(offscreen):
    """The noise is skewed, so the extremes that thinning keeps have another mean."""
    view, count = offscreen(101, 400), 2_400_000
    values = ((np.random.default_rng(0).random(count) < np.linspace(0.05, 0.3, count)) + 1).astype("f4")
    view.plot(b"x", values)
    assert_columns(view.pixels(), np.arange(count), values)


def test_a_mask_is_drawn_as_an_infinity(offscreen):
    view = offscreen(101, 67)
    view.plot(b"line", np.ones(2))
    view.press(ENTER)
    for pane, dtype in enumerate(["f2", ml_dtypes.bfloat16, "f4", "f8"], 1):
        values, limits = wave(300).astype(dtype), ml_dtypes.finfo(dtype)
        values[100:150], values[200] = -np.inf, np.inf
        view.plot(b"line", values)
        expected = view.pixels()
        assert np.flatnonzero(inked(expected)[-1]).tolist() == list(range(33, 51))
        values[100:150], values[200] = limits.min, limits.max
        view.plot(b"line", values)
        assert (view.pixels() == expected).all(), dtype
        add(view, b"curve %d" % pane, values)
        view.press(*[PAGE_DOWN] * pane)
        assert (view.pixels() == expected).all(), dtype
        view.press(*[PAGE_UP] * pane)

    values = np.linspace(-65504, 65504, 1001, dtype="f4")
    values[[300, 600]] = 65504, -65504
    view.plot(b"line", values)
    assert_columns(view.pixels(), np.arange(1001), values)


@pytest.mark.host
def test_the_readout_keeps_a_mask(offscreen):
    view = offscreen(300, 200, 0)
    view.plot(b"x", np.float32([1, np.finfo("f4").min, 2]))
    view.point(182, 100)
    view.says("index 1: x = -3.4028235e+38")


@pytest.mark.host
def test_values_keep_four_digits(offscreen):
    view = offscreen(300, 200, 0)
    for value, words in {-1076.12: "-1076.1", -1.23456e-5: "-1.235e-05", 1e9 + 3: "1.000e+09"}.items():
        view.plot(b"x/a", value)
        view.says(f"x/a {words}", np.s_[:HEADER, :140])
    view.plot(b"x/b", -1076.12e6)
    view.says("b -1.076e+09", np.s_[32:49, 142:])


@pytest.mark.host
def test_the_smallest_cells_keep_four_digits(offscreen):
    cells = {-1076.12: ["-1076"], -0.12346: ["-.1235"], 12345.6: ["12346"], -0.0123456: ["-1.235", "e-2"]}
    view = offscreen(57 * len(cells), 2 * 57 + HEADER + BELOW, 0)
    view.show(np.float32([list(cells)] * 2), cmap="gray", vmin=1e6)
    pixels = view.pixels()
    for x, lines in enumerate(cells.values()):
        tops = HEADER + (57 - 17 * len(lines)) // 2 + 17 * np.arange(len(lines))
        assert [read(pixels[y : y + 17, 57 * x : 57 * x + 57]) for y in tops] == lines


@pytest.mark.host
def test_long_tick_labels_are_whole_and_leave_the_points_alone(offscreen):
    view = offscreen(400, 200, 0)
    view.plot(b"x", np.array([-1076.1204, -1076.12]))
    pixels = view.pixels()
    assert read(pixels[28:48, :88]) == "-1076.1200" and np.flatnonzero(inked(pixels).any(0))[0] == 88
    view.plot(b"x", np.array([0.0, 1.0]))
    view.until(lambda pixels: np.flatnonzero(inked(pixels).any(0))[0] == 72)


@pytest.mark.host
def test_a_log_scale_and_what_is_off_it(offscreen):
    view, values = offscreen(101, 67), np.exp(5 * wave(3000))
    view.plot(b"x", values)
    view.press("Y")
    assert_columns(view.pixels(), np.arange(3000), values, log=True)
    values[[600, 2400]] = 0, np.inf
    view.plot(b"x", values)
    ink = inked(view.pixels())
    assert np.flatnonzero(ink[-1]).tolist() == [20] and np.flatnonzero(ink[0]).tolist() == [80]


@pytest.mark.host
def test_zoom_and_pan_choose_steps_and_leave_pictures_alone(offscreen):
    view, values = offscreen(101, 67), wave(4001)
    view.plot(b"x", values)
    view.send(SCROLL, scroll=6, window_x=100, window_y=30)
    assert_columns(view.pixels(), np.arange(4001), values, (3000, 4000))
    view.send(BUTTON_DOWN, button=1, window_x=10, window_y=30)
    view.point(60, 30)
    view.send(BUTTON_UP, button=1, window_x=60, window_y=30)
    assert_columns(view.pixels(), np.arange(4001), values, (2500, 3500))
    view.press("F")
    assert_columns(view.pixels(), np.arange(4001), values)

    both, picture = offscreen(120, 40), field(40, 60)
    both.show(picture, b"picture")
    add(both, b"curve", range(9))
    both.send(SCROLL, scroll=3, window_x=90, window_y=20)
    both.shows(picture, area=np.s_[:, :60])


@pytest.mark.host
def test_sparse_points_are_joined_and_a_lone_one_is_a_dot(offscreen):
    view = offscreen(101, 109)
    view.plot(b"x", 5.0)
    assert np.argwhere(inked(view.pixels())).mean(0).tolist() == [54, 50]
    view.plot(b"x", 30.0)
    rows = [np.flatnonzero(column).mean() for column in inked(view.pixels()).T]
    assert np.abs(rows - np.linspace(104, 4, 101)).max() <= 1


@pytest.mark.host
def test_steps_that_come_again_are_lines_of_their_own(offscreen):
    view = offscreen(101, 109)
    for level in (25.0, 10.0, 0.0):
        add(view, b"x", [level] * 300, range(300))
    for column in inked(view.pixels()).T:
        assert np.flatnonzero(column).tolist() == [4, 64, 104]


@pytest.mark.host
def test_a_small_plot_has_two_ticks(offscreen):
    view = offscreen(320, 240, 0)
    add(view, b"x", np.arange(50.0) % 7)
    view.says("20", np.s_[-46:-24, 140:200])


@pytest.mark.host
@pytest.mark.parametrize("values", [[np.nan] * 3, [np.inf, -np.inf], [0, 0], [1.7e308, -1.7e308], [5e-324, 1e-323]])
def test_any_numbers_can_be_drawn(offscreen, values):
    view = offscreen(400, 200, 0)
    add(view, b"x", np.array(values, float), np.linspace(-1, 1, len(values)) * 1.7e308)
    view.point(200, 100)
    for key in "Y+EY-":
        view.press(key)
        assert (view.pixels()[32:150, 70:] != GROUND).any()


@pytest.mark.host
def test_names_share_a_pane_with_axes_a_legend_and_a_readout(offscreen):
    view = offscreen(681, 331, 0)
    add(view, b"loss/train", np.float32([4, 2.5, 1.25, 0.5, np.nan]), [0, 100, 200, 300, 600])
    add(view, b"loss/val", np.float32([3, 0.1]), [100, 600])
    view.point(72 + 210, 200)
    view.says("step 200: train = 1.25 step 100: val = 3")
    pixels = view.pixels()
    assert read(pixels[:HEADER, :300]) == "loss" and read(pixels[:HEADER, 300:]) == "first NaN at step 600"
    assert [read(pixels[285:305, x - 20 : x + 20]) for x in (72, 172, 572)] == ["0", "100", "500"]
    assert read(pixels[52:69, 20:68]) == "4"
    assert [read(pixels[32:49, x : x + 120]) for x in (22, 174)] == ["train NaN", "val 0.1"]
    assert inked(pixels[60:, 100:160], FIRST).any() and inked(pixels[60:, 400:], SECOND).any()
    assert nan_columns(pixels[70:280]) == [672]


@pytest.mark.host
def test_a_pause_holds_a_curve_and_plots_leave_pictures_wanted(offscreen):
    view = offscreen(500, 200, 0)
    add(view, b"x", [1, 2, 3])
    assert lib.tp_viewer_wanted(view)
    other = offscreen(500, 200, 0, share=view)
    view.press(" ")
    view.plot(b"x", 44)
    other.says("x 44", np.s_[:HEADER])
    view.says("x 3", np.s_[:HEADER])
    view.press(" ")
    view.says("x 44", np.s_[:HEADER])


@pytest.mark.host
def test_what_cannot_be_plotted_is_named(offscreen):
    view = offscreen(600, 200, 0)
    view.plot(b"curve", np.ones((1, 1)))
    view.show(field(2, 2), b"picture")
    cases = {
        r"shape \[2, 3\]; expected one number, or one axis": lambda: view.plot(b"x", field(2, 3)),
        "limit is 16777216 elements": lambda: view.plot(b"x", np.broadcast_to(np.zeros(1, "u1"), 2**24 + 1)),
        "step is not finite": lambda: view.plot(b"curve", 1, np.inf),
        "give the curve a name of its own": lambda: view.plot(b"picture", 1),
        r"give the \[2, 2\] tensor a name": lambda: view.show(field(2, 2), b"curve"),
        r"give the \[5\] tensor a name": lambda: view.plot(b"curve", np.ones(5)),
    }
    for words, case in cases.items():
        with pytest.raises(Failure, match=words):
            case()
    view.says("frame dropped: the name is a", np.s_[HEADER : HEADER + 17, :290])
