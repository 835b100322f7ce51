"""Keys for one pane, a pane that fills the window, and pages of panes."""

import contextlib
import os
import re
import time

import numpy as np
import pytest
from reading import read
from reference import assert_picture, pattern
from support import ROOT, eventually
from window import ALT, ENTER, ESCAPE, HEADER, PAGE_DOWN, PAGE_UP, SCROLL, field
from wire import REQUEST, Watcher, encode, request

LEFT, RIGHT = np.s_[:, :60], np.s_[:, 60:]


def two_panes(view):
    arrays = field(40, 60), field(40, 60, 1)
    for name, array in zip((b"left", b"right"), arrays, strict=True):
        view.show(array, name)
    return arrays


def limits(array):
    return {"vmin": array.min(), "vmax": array.max()}


@pytest.mark.host
def test_alt_confines_a_key_or_the_wheel_to_the_pane_under_the_cursor(offscreen):
    left, right = two_panes(view := offscreen(120, 40))
    view.press("M", modifiers=ALT)  # the cursor is on none
    view.point(60, 0)
    view.press("M", "+", " ", "Q", modifiers=ALT)
    view.press("M")
    view.shows(left, area=LEFT, cmap="magma")
    view.shows(right[:20, :30], 2, RIGHT, cmap="inferno", **limits(right))
    view.press("0", "F")
    view.shows(right, area=RIGHT)
    view.send(SCROLL, scroll=3, modifiers=ALT)
    view.shows(left[:20, :30], 2, LEFT, **limits(left))
    view.shows(right, area=RIGHT)


@pytest.mark.host
def test_a_window_takes_modifiers_and_lets_them_go(window):
    left, right = two_panes(view := window(120, 40))
    view.shows(left, area=LEFT)
    view.point(60, 0)
    view.press("alt+m")
    view.shows(right, area=RIGHT, cmap="magma")
    view.do("keydown", "ctrl", "click", "--repeat", 3, "--delay", 1, 4, "keyup", "ctrl")
    view.shows(right[:20, :30], 2, RIGHT, cmap="magma", **limits(right))
    view.shows(left, area=LEFT)
    view.press("f", "ctrl")
    view.do("click", "--repeat", 3, "--delay", 1, 4)
    view.shows(left[:20, :30], 2, LEFT, **limits(left))


@pytest.mark.host
def test_one_pane_fills_the_window(offscreen):
    left, right = two_panes(view := offscreen(120, 80))
    both = view.pixels()
    view.point(119, 79)
    view.press(ENTER)
    view.shows(right, 2)
    view.press(PAGE_UP)
    view.shows(left, 2)
    view.press(ESCAPE)
    assert (view.pixels() == both).all()


def test_pages_and_panes_out_of_sight_ask_for_nothing(offscreen, publisher):
    names, tiles = [b"%d" % number for number in range(70)], pattern(70, 1).reshape(70, 1, 1, 3)

    def publish_all():
        for name, tile in zip(names, tiles, strict=True):
            publisher.publish(name, tile, layout="hwc")

    def shows(part):
        view.until(
            lambda pixels: assert_picture(pixels[::8, ::8].reshape(1, -1, 3), part.reshape(1, -1, 3), layout="hwc")
        )

    def asks_for(numbers):
        view.pixels()
        assert [number for number, name in enumerate(names) if publisher.wanted(name)] == list(numbers)

    publish_all()
    view = offscreen(64, 32)
    view.watch(os.getpid())
    shows(tiles[:32])
    eventually(lambda: asks_for(range(32)))
    view.press(PAGE_DOWN)
    shows(tiles[32:64])
    tiles = 255 - tiles
    publish_all()
    shows(tiles[32:64])
    eventually(lambda: asks_for(range(32, 64)))
    view.press(PAGE_UP)
    shows(tiles[:32])
    view.point(0, 0)
    view.press(ENTER)
    publish_all()
    eventually(lambda: asks_for([0]))
    time.sleep(0.1)
    asks_for([0])


@pytest.mark.host
def test_a_pane_that_was_denied_while_out_of_sight_gets_its_frame(offscreen, publisher, runtime, capfd):
    for level in range(1, 34):
        publisher.publish(b"%d" % level, np.full((1, 1, 3), level, "u1"), layout="hwc")
    view = offscreen(64, 32)
    with contextlib.ExitStack() as others:
        for _ in range(7):
            other = others.enter_context(Watcher(runtime))
            other.socket.send(encode(REQUEST, *request(feed=33)))
            assert other.take() == bytes([33] * 3)
        view.watch(os.getpid())
        view.until(lambda pixels: bool((pixels[-1, -1] == 32).all()))
    view.press(PAGE_DOWN)
    for level in (33, 77):
        publisher.publish(b"33", np.full((1, 1, 3), level, "u1"), layout="hwc")
        view.until(lambda pixels, level=level: bool((pixels[16, 32] == level).all()))
    assert "refused" not in capfd.readouterr().err  # as a second request would be


@pytest.mark.host
def test_a_capture_and_the_status_follow_the_page(offscreen):
    view = offscreen(700, 300, 0)
    for number in range(33):
        view.show(np.zeros((1, 1)), b"pane %d" % number)
    assert "page 1 of 2" in read(view.pixels()[-24:])
    view.press(PAGE_DOWN, PAGE_DOWN)
    pixels = view.pixels()
    assert "page 2 of 2" in read(pixels[-24:]) and read(pixels[:HEADER]).startswith("pane 32 [1, 1] f64")


@pytest.mark.host
@pytest.mark.plain
def test_the_help_page_and_the_manual_have_every_key():
    code = (ROOT / "src" / "viewer" / "scene" / "keys.c").read_text()
    keys = {*re.findall(r"case '(.)'", code), *"".join(re.findall(r'is_one_of\(key, "(.*?)"', code))} - {" ", "="}
    helped = {word.rstrip(",") or "," for line in re.findall(r'^    \{"(.*?)", "', code, re.M) for word in line.split()}
    assert len(keys) > 20 and keys <= helped
    assert keys <= set(re.findall(r"`(.)`", (ROOT / "docs/viewing/pictures.md").read_text()))
