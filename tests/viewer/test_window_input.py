"""The keys and the mouse."""

import numpy as np
import pytest
from binding import lib
from PIL import Image
from reference import pattern
from support import eventually
from window import (
    BARE,
    BUTTON_DOWN,
    BUTTON_UP,
    GROUND,
    HEADER,
    KEY_DOWN,
    KEY_UP,
    MOVE,
    NO_NAVIGATION,
    SCROLL,
    TOOLBAR,
    field,
)


@pytest.mark.host
def test_zoom_about_the_cursor_pan_fit_and_one_to_one(window):
    view, values = window(240, 160), pattern(80, 120)
    view.show(values)
    view.shows(values, 2)
    view.point(62, 102, "click", "--repeat", 3, "--delay", 1, 4)
    view.shows(np.roll(values.repeat(4, 0).repeat(4, 1), (-102, -62), (0, 1))[:160, :240])
    view.point(100, 100, "mousedown", 1)
    view.point(82, 110, "mouseup", 1)
    view.shows(values[23:63, 20:80], 4)
    view.press("Left")
    view.shows(values[23:63, 8:68], 4)
    view.press("f")
    view.shows(values, 2)
    view.point(2, 2)
    view.press("1")
    view.until(lambda pixels: bool((pixels[1:81, 1:121] == values).all() and (pixels[81:] == GROUND).all()))
    view.press("equal", "equal", "minus")
    view.shows(values, 2)


def test_keys_change_the_look_without_the_producer(window):
    view, tiles = window(120, 40), np.stack([field(40, 60) + 1, 5 * field(40, 60, 1)])
    low, high = float(tiles.min()), float(tiles.max())
    view.show(tiles)
    view.shows(tiles)
    for keys, options in [
        ("m", {"cmap": "magma"}),
        ("shift+m shift+m shift+m", {"cmap": "RdBu"}),
        ("0 e e", {"vmax": (low + high) / 2}),
        ("0 r r", {"per_tile": True}),
        ("r", {"vmin": -max(-low, high), "vmax": max(-low, high)}),
        ("r r r r", {}),
    ]:
        view.press(*keys.split())
        view.shows(tiles, **options)
    view.press("r")
    view.show(tiles / 2)
    view.shows(tiles / 2, vmin=low, vmax=high)

    view.show(rgb := pattern(40, 120) // 2)
    view.press("0")
    view.shows(rgb)
    view.press("c", "c")
    view.shows(rgb[..., 1])
    view.press("c", "c")
    view.shows(rgb)
    assert view.info().shown == 3


@pytest.mark.host
@pytest.mark.threads
def test_pause_keeps_the_frame_and_never_holds_the_producer(window):
    view = window(64, 48)
    view.show(field(48, 64))
    view.shows(field(48, 64))
    view.press("space")
    eventually(lambda: not lib.tp_viewer_wanted(view), view.wait)
    for seed in range(1, 30):
        view.show(field(48, 64, seed))
    assert lib.tp_viewer_wait_frame(view, 50) == 3
    view.press("m")
    view.shows(field(48, 64), cmap="magma")
    view.press("space")
    view.shows(field(48, 64, 29), cmap="magma")


@pytest.mark.host
def test_help_screenshot_and_quit(window, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    view = window(700, 500, 0)
    name = b"../$(x) %s\n\xff" + "é".encode()
    view.show(field(50, 70), name)
    view.says("../$(x) %s\ufffd\ufffdé [50, 70]", np.s_[TOOLBAR : TOOLBAR + HEADER])
    view.press("h")
    view.says("range: auto, hold, per tile, symmetric", np.s_[156:173, 100:600])
    view.press("Escape", "s")
    view.says("saved tensorpane-")
    (saved,) = tmp_path.iterdir()
    with Image.open(saved) as image:
        assert (np.asarray(image)[:-24, :, :3] == view.pixels()[:-24]).all()
    assert (view.capture(700, 500)[:-24, :, :3] == view.pixels()[:-24]).all()
    view.server.press(view.id, "q")
    eventually(lambda: view.wait() == 1)


@pytest.mark.host
def test_panes_share_their_zoom_and_windows_do_not(window):
    view, other = window(320, 120), window(160, 120)
    other.do("windowmove", other.id, 1400, 100)
    large, small = pattern(120, 160), field(60, 80)
    view.show(large, b"large")
    view.show(small, b"small", vmin=-2, vmax=2)
    other.show(large)
    view.shows(large, 1, np.s_[:, :160])
    view.shows(small, 2, np.s_[:, 160:], vmin=-2, vmax=2)
    view.point(0, 0)
    view.press("equal")
    view.point(50, 50, "mousedown", 1)
    view.point(42, 46, "mouseup", 1)
    view.shows(large[2:62, 4:84], 2, np.s_[:, :160])
    view.shows(small[1:31, 2:42], 4, np.s_[:, 160:], vmin=-2, vmax=2)
    other.shows(large)


@pytest.mark.host
def test_events_reach_the_program_in_tensor_coordinates(window):
    view, tiles = window(240, 80, BARE | NO_NAVIGATION), field(40, 30).reshape(2, 20, 30)
    view.show(tiles, b"maps", origin="lower")
    view.shows(tiles, 4, origin="lower")
    view.point(149, 10, "click", 4, "mousedown", 3)
    view.point(10, 70, "mouseup", 3)
    view.press("shift+m", "Up")
    events = []
    eventually(
        lambda: events.extend(view.events()) or any(e.type == KEY_UP and e.key == 265 for e in events), view.wait
    )
    first = {event.type: event for event in reversed(events)}
    scroll, press, release = first[SCROLL], first[BUTTON_DOWN], first[BUTTON_UP]
    assert (scroll.scroll, scroll.tile, int(scroll.x), int(scroll.y), scroll.name) == (1, 1, 7, 17, b"maps")
    assert (press.button, press.buttons, press.window_x, release.buttons) == (2, 2, 149, 0)
    assert (release.tile, int(release.x), int(release.y)) == (0, 2, 2)
    assert any(e.type == MOVE and e.buttons == 2 for e in events)
    assert any(e.type == KEY_DOWN and e.key == ord("M") and e.modifiers == 1 for e in events)
    view.show(-tiles, b"maps")
    view.shows(-tiles, 4)  # neither zoomed nor recoloured
