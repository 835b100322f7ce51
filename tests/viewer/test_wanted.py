"""A program that asks before it shows feeds every pane, and no pane more often than the viewer draws."""

import collections
import time

import numpy as np
import pytest
from binding import lib
from window import ENTER

pytestmark = pytest.mark.host

FPS = 20
PICTURE = np.zeros((2, 2), "f4")


def run(view, names, seconds, *, always=(), step_seconds=0.0005, by_name=False):
    """Returns how many frames each pane got, and how many the viewer could have drawn."""
    counts, began = collections.Counter(), time.monotonic()
    while time.monotonic() < began + seconds:
        time.sleep(step_seconds)
        for name in names:
            if lib.tp_viewer_wanted_as(view, name) if by_name else lib.tp_viewer_wanted(view):
                view.show(PICTURE, name)
                counts[name] += 1
            for other in always:
                view.show(PICTURE, other)
                view.plot(b"curve", 1.0)
    return [counts[name] for name in names], (time.monotonic() - began) * FPS


@pytest.mark.parametrize("by_name", [False, True])
@pytest.mark.parametrize("always", [(), (b"unasked", b"unasked")])
@pytest.mark.parametrize("panes", [1, 2, 5])
def test_every_pane_gets_its_frames(offscreen, panes, always, by_name):
    (view := offscreen(8, 8, max_fps=FPS)).show(PICTURE, b"shown once")
    counts, draws = run(view, [b"%d" % pane for pane in range(panes)], 1, always=always, by_name=by_name)
    assert draws / 2 <= min(counts) and max(counts) <= draws + 4, counts


def test_the_first_frame_of_one_pane_leaves_the_next_wanted(offscreen):
    view = offscreen(8, 8, max_fps=0.2)
    for name in (b"a", b"b", b"c", b"a"):
        assert lib.tp_viewer_wanted(view)
        view.show(PICTURE, name)
    assert not lib.tp_viewer_wanted(view)


def test_a_plot_that_is_asked_for_after_a_picture_is_fed_too(offscreen):
    view, plots, began = offscreen(8, 8, max_fps=FPS), 0, time.monotonic()
    while time.monotonic() < began + 1:
        time.sleep(0.0005)
        if lib.tp_viewer_wanted(view):
            view.show(PICTURE)
        if lib.tp_viewer_wanted(view):
            view.plot(b"line", np.arange(3.0))
            plots += 1
    assert FPS / 2 <= plots <= (time.monotonic() - began) * FPS + 4


def test_panes_may_join_and_leave(offscreen):
    view = offscreen(8, 8, max_fps=FPS)
    run(view, [b"a"], 0.3)
    counts, draws = run(view, [b"a", b"b", b"c"], 1.5)
    assert min(counts) >= draws / 3, counts
    counts, draws = run(view, [b"b"], 1)
    assert draws / 2 <= counts[0] <= draws + 4


def test_a_program_that_is_slower_than_the_viewer_is_never_refused(offscreen):
    view = offscreen(8, 8, max_fps=FPS)
    for step in range(8):
        time.sleep(1.2 / FPS)
        for name in (b"a", b"b", b"seldom")[: 2 if step % 3 else 3]:
            assert lib.tp_viewer_wanted(view), (step, name)
            view.show(PICTURE, name)


def test_a_named_pane_has_its_own_clock_and_must_be_in_sight(offscreen):
    slow = offscreen(8, 8, max_fps=0.2)
    fast = offscreen(8, 8, share=slow, max_fps=1000)
    slow.show(PICTURE, b"a")
    assert not lib.tp_viewer_wanted_as(slow, b"a") and lib.tp_viewer_wanted_as(slow, b"b")
    slow.show(PICTURE, b"b")
    fast.press(ENTER)
    time.sleep(0.01)
    assert lib.tp_viewer_wanted_as(fast, b"a") and not lib.tp_viewer_wanted_as(fast, b"b")
    fast.press(" ")
    assert not lib.tp_viewer_wanted_as(fast, b"a")
    assert not lib.tp_viewer_wanted_as(slow, None) and not lib.tp_viewer_wanted_as(None, b"a")
