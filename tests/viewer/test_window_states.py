"""A window that is resized, hidden, idle, failing or closed."""

import time

import numpy as np
import pytest
from binding import Failure, Tensor, check, lib
from reference import pattern
from support import CUDA, eventually
from window import (
    BARE,
    BELOW,
    HEADER,
    NO_VSYNC,
    field,
)

pytestmark = pytest.mark.vulkan


def test_a_storm_of_resizes(window):
    view, rng = window(200, 200, 0), np.random.default_rng(0)
    for seed in range(60):
        view.server.xdotool("windowsize", view.id, *rng.choice([1, 2, 30, 99, 260, 700], 2))
        view.show(field(45, 77, seed))
        view.wait(int(rng.integers(12)))
    view.do("windowsize", view.id, 3 * 77, 3 * 45 + HEADER + BELOW)
    view.shows(field(45, 77, 59), 3, np.s_[HEADER:-BELOW])
    assert (view.info().width, view.info().height) == (3 * 77, 3 * 45 + HEADER + BELOW)


@pytest.mark.parametrize(
    ("hide", "restore"),
    [pytest.param("windowminimize", "windowactivate", marks=pytest.mark.host), ("windowunmap", "windowmap")],
)
def test_a_hidden_window_draws_nothing_and_returns_with_the_newest_frame(window, hide, restore):
    view = window(64, 48)
    view.show(field(48, 64))
    view.shows(field(48, 64))
    view.do(hide, view.id)
    view.idle(0.1)
    eventually(lambda: not lib.tp_viewer_wanted(view), view.wait)
    view.idle(0.1)
    drawn = view.info().drawn
    for seed in range(200):
        view.show(field(48, 64, seed))
        view.wait(1)
    assert view.info().drawn == drawn
    view.do(restore, view.id)
    view.shows(field(48, 64, 199))


@pytest.mark.host
def test_full_screen(window):
    view = window(300, 200)
    view.show(values := pattern(120, 192))
    view.press("F11")
    view.until(lambda pixels: pixels.shape == (1200, 1920, 3))
    view.shows(values, 10)
    view.press("F11")
    view.until(lambda pixels: pixels.shape == (200, 300, 3))


@pytest.mark.plain
@pytest.mark.host
def test_an_idle_window_uses_under_one_percent_of_a_core(window):
    view = window(800, 600, 0)
    view.show(field(600, 800))
    view.says("host H: help")
    view.idle(1.2)
    before, began = time.process_time(), time.monotonic()
    while time.monotonic() - began < 2:
        view.wait(200)
    assert time.process_time() - before < 0.02


@pytest.mark.parametrize("flags", [BARE, BARE | NO_VSYNC])
def test_stepping_once_a_draw(window, flags):
    view = window(64, 48, flags)
    view.show(field(48, 64))
    assert lib.tp_viewer_wait_frame(view, 20000) == 0
    began = time.monotonic()
    for seed in range(30):
        view.show(field(48, 64, seed))
        assert lib.tp_viewer_wait_frame(view, 20000) == 0
    assert (view.info().shown, view.info().drawn) == (31, 31)
    assert flags & NO_VSYNC or time.monotonic() - began > 28 / 61
    check(lib.tp_viewer_set_title(view, b"renamed"))
    view.server.find("^renamed$", view.wait)


@pytest.mark.parametrize("where", ["acquire", "present"])
@pytest.mark.parametrize(
    ("result", "words"), [(-1000001004, None), (1000001003, None), (-1000000000, "SURFACE_LOST"), (-4, "DEVICE_LOST")]
)
@pytest.mark.host
def test_swapchain_faults(window, where, result, words):
    view = window(64, 48)
    view.show(field(48, 64))
    assert lib.tp_viewer_wait_frame(view, 20000) == 0
    made = lib.probe_inject(view, *((result, 0) if where == "acquire" else (0, result)))
    view.show(field(48, 64, 1))
    if words:
        with pytest.raises(Failure, match=f"can no longer be drawn.*{words}"):
            eventually(lambda: False, view.wait)
        with pytest.raises(Failure, match=words):
            view.capture(8, 8)
    else:
        assert lib.tp_viewer_wait_frame(view, 20000) == 0
        view.shows(field(48, 64, 1))
        assert lib.probe_inject(view, 0, 0) == made + 1


def test_closing_in_the_middle_of_a_frame(window):
    view = window(64, 48)
    view.show(field(2000, 2000))
    shape = Tensor(None, 12, 2 if CUDA else 1, -1, 2, (30, 50))
    lib.tp_viewer_begin.outputs(view, shape, None, None)
    view.server.close(view.id)
    eventually(lambda: view.wait() == 1)
    assert not lib.tp_viewer_wanted(view)
