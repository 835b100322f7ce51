"""Several curves in a pane: which share an axis, their colours and their legend."""

import itertools
import os
import time

import numpy as np
import pytest
from binding import Publisher, ffi, lib
from plots import FIRST, SECOND, THIRD, add, assert_columns, inked, nan_columns
from reading import read
from reference import to_cielab
from support import eventually
from window import ENTER, GROUND, HEADER, PAGE_DOWN, SCROLL, field

pytestmark = pytest.mark.host

STEPS = np.arange(400)
NOISE = np.random.default_rng(0).lognormal(0, 0.05, (3, len(STEPS)))
LOSS = (2 + 8 * np.exp(-STEPS / 90)) * NOISE[0]
RATE = 3e-4 * np.minimum((STEPS + 1) / 40, 1.05 - STEPS / 400)
TOKENS = 5e4 * NOISE[1]
DECAY = 2.3 * np.exp(-STEPS / 25) + 0.002
COLOURS = [FIRST, SECOND, THIRD]


def spiked(values, where):
    values = values.copy()
    values[where] *= 1e4
    return values


def add_run(view, loss=LOSS):
    for name, values in {b"train/loss": loss, b"train/lr": RATE, b"train/tokens_per_s": TOKENS}.items():
        add(view, name, values)


def is_stacked(pixels):
    """Whether the first of two curves keeps to a bare pane's upper half, and the second to its lower."""
    middle = len(pixels) // 2
    return not inked(pixels[middle + 1 :], FIRST).any() and not inked(pixels[: middle - 1], SECOND).any()


@pytest.mark.parametrize("loss", [LOSS, LOSS[::-1]], ids=["falling", "rising"])
def test_curves_of_unlike_size_each_show_their_shape(offscreen, loss):
    view = offscreen(21, 3 * 80)
    add_run(view, loss)

    def assert_each(**options):
        for part, values, colour in zip(np.split(view.pixels(), 3), [loss, RATE, TOKENS], COLOURS, strict=True):
            assert_columns(part, STEPS, values, colour=colour, **options)

    assert_each()
    view.press("Y")
    assert_each(log=True)
    view.send(SCROLL, scroll=3, window_x=20, window_y=30)
    assert_each(log=True, span=(199.5, 399))


# Two curves, the stride of the second, and whether they get an axis each.
PAIRS = {
    "a modest factor": (LOSS, 6 * LOSS, 1, False),
    "a spike": (spiked(LOSS, np.s_[200:230]), 1.1 * LOSS, 1, False),
    "a spike at the start": (spiked(LOSS, np.s_[:2]), 1.1 * LOSS, 1, False),
    "a spike in four points": (LOSS, spiked(LOSS, 199), 100, False),
    "overfitting": (DECAY, np.linspace(0.5, 1.5, 400), 200, False),
    "validation that starts late": (20 * DECAY, 30 * DECAY, 100, False),
    "two points of a steep fall": (10 * DECAY, np.geomspace(3e3, 0.1, 400), 200, False),
    "a loss that falls to the rate": (DECAY, np.full(400, 0.01), 1, True),
    "a spike as high as the other": (spiked(LOSS, 0), TOKENS, 1, True),
    "a slow first step": (LOSS, np.r_[5, TOKENS[1:]], 1, True),
    "a negative loss": (-1076.12 * NOISE[2], LOSS, 1, True),
    "zeros": (np.zeros(400), TOKENS, 1, True),
    "a rare count": (1.0 * (STEPS == 77), TOKENS, 1, True),
}


def test_only_curves_of_like_size_share_an_axis(offscreen):
    view = offscreen(101, 200)
    for name, width in {b"peaks/narrow": 5, b"peaks/wide": 40}.items():
        view.plot(name, np.exp(-(((STEPS - 200) / width) ** 2)))
    view.press(ENTER)
    assert not is_stacked(view.pixels())
    for case, (first, second, every, stacked) in PAIRS.items():
        add(view, f"{case}/first".encode(), first)
        add(view, f"{case}/second".encode(), second[every - 1 :: every], STEPS[every - 1 :: every])
        view.press(PAGE_DOWN)
        assert is_stacked(view.pixels()) == stacked, case


def test_ranks_share_an_axis_even_further_apart(offscreen, runtime, monkeypatch):
    view = offscreen(101, 200)
    with Publisher() as one:
        monkeypatch.setenv("RANK", "1")
        with Publisher() as other:
            add(one, b"loss", LOSS[:50])
            add(other, b"loss", 30 * LOSS[:50])
            view.watch(os.getpid())
            view.until(lambda pixels: all(inked(pixels, colour).any(0).all() for colour in (FIRST, SECOND)))
            pixels = view.pixels()
    heights = sorted(np.ptp(np.flatnonzero(inked(pixels, colour).any(1))) for colour in (FIRST, SECOND))
    assert heights[0] < 8 < 60 < heights[1]


@pytest.mark.plain
def test_axes_hold_for_a_second_and_then_settle_unasked(offscreen):
    view, image = offscreen(101, 200), np.zeros((200, 101, 4), "u1")

    def next_is_stacked(factor=None):
        if factor:
            view.plot(b"x/second", factor * LOSS)
        assert lib.tp_viewer_next_image(view, 5000, ffi.from_buffer(image), image.nbytes) == 0
        return is_stacked(image[..., :3])

    def alternates_with_no_stall():
        """A draw that takes a second, as the first may on a busy machine, ends the stream of frames."""
        eventually(lambda: not next_is_stacked(2))
        agreed_at = time.monotonic()
        next_is_stacked(2)
        end = time.monotonic() + 1.3
        while (began := time.monotonic()) < end:
            held = not next_is_stacked(1000) and not next_is_stacked(2)
            if time.monotonic() - agreed_at >= 1:
                return False
            assert held
            agreed_at = began
        return True

    view.plot(b"x/first", LOSS)
    assert not next_is_stacked(2) and any(alternates_with_no_stall() for _ in range(5))
    start = time.monotonic()
    while not next_is_stacked(1000 if time.monotonic() < start + 0.3 else None):
        assert time.monotonic() < start + 5
    assert time.monotonic() >= start + 1


def test_each_axis_has_its_legend_its_ticks_and_its_marks(offscreen):
    view = offscreen(480, 80 + 3 * 120 + 16, 0)
    add_run(view, np.where(STEPS == 300, np.nan, LOSS))
    tops = 32 + 128 * np.arange(3)
    pixels = view.pixels()
    for top, words, colour in zip(
        tops, ["loss 2.1", "lr 1.575e-05", f"tokens_per_s {TOKENS[-1]:.1f}"], COLOURS, strict=True
    ):
        assert read(pixels[top : top + 17, 22:]).startswith(words) and inked(pixels[top : top + 17, :22], colour).any()
        assert inked(pixels[top + 17 : top + 120, 72:472], colour).any(0).sum() >= 399
    assert [nan_columns(pixels[top + 20 : top + 120]) for top in tops] == [[372], [], []]
    top, bottom = tops[1] + 20, tops[1] + 119
    y = round(top + (bottom - top) * (RATE.max() + np.ptp(RATE) / 25 - 2e-4) / np.ptp(RATE) / 1.08)
    assert read(pixels[y - 9 : y + 9, :68]) == "0.0002"

    view.point(72 + 19, tops[1] + 60)
    view.says(f"step 19: lr = 0.00015, loss = {str(LOSS[19])[:8]}")
    view.point(0, 0)
    view.press("E", "E")
    for top, colour in zip(tops, COLOURS, strict=True):
        assert inked(view.pixels()[top + 20], colour).sum() > 40 > inked(pixels[top + 20], colour).sum()


def test_the_history_marks_every_axis(offscreen):
    view = offscreen(200, 90)
    add_run(view)
    for step in (133, 399):
        view.show(field(2, 2), b"picture", step=step)
        live = view.pixels()
    view.press(",")
    view.until(lambda pixels: (pixels != live)[:, 33].any(-1).mean() > 0.9)


def test_a_small_pane_joins_the_closest_axes(offscreen):
    view = offscreen(41, 16)
    for name, factor in {b"x/a": 1, b"x/b": 1e9, b"x/c": 50}.items():
        view.plot(name, factor * LOSS)
    halves = np.split(view.pixels(), 2)
    assert inked(halves[0][:-1], THIRD).any() and not inked(halves[1][1:], THIRD).any()
    assert_columns(halves[1], STEPS, LOSS, colour=SECOND)


def test_dozens_of_curves_have_distinct_colours(offscreen):
    view, count = offscreen(20, 48 * 9), 48
    for number in range(count):
        view.plot(b"x/%d" % number, np.full(2, 100.0**number))
    colours = view.pixels()[4::9, 10]
    first_ten = "5aa9ff ff9f43 5cdc6c ff5c5c 4dd9d9 e8e05a a78bfa d0d4dc c58f63 3f8f6b"
    assert colours[:10].tobytes().hex(" ", 3) == first_ten
    others = to_cielab(np.vstack([colours, GROUND, (255, 0, 255)]).astype(float))
    assert min(np.linalg.norm(a - b) for a, b in itertools.combinations(others, 2)) > 20


@pytest.mark.parametrize(("width", "count", "last_words"), [(700, 2, "layer1 399"), (300, 40, "more")])
def test_the_legend_covers_no_point(offscreen, width, count, last_words):
    """The last curve rises to the top right corner, and every column of it shows."""
    view = offscreen(width, 240, 0)
    for number in range(count):
        add(view, b"x/layer%d" % number, [0, 399] if number == 1 else [200], [0, 1])
    pixels = view.pixels()
    rows = [np.flatnonzero(column) for column in inked(pixels[:, 80 : width - 8], SECOND).T]
    top = rows[-1][-1]
    assert np.abs([row[-1] for row in rows] - np.linspace(rows[0][-1], top, len(rows))).max() <= 2
    legend_end = HEADER + 8 + (top - HEADER - 8) // 17 * 17
    assert read(pixels[legend_end - 17 : legend_end, width // 4 + 10 * (count == 2) :]).endswith(last_words)
