"""A real window, driven as a user and a program would, and checked by what the X server shows."""

import ctypes as c
import json
import os
import re
import subprocess
import time

import numpy as np
import pytest
from binding import DTYPES, ROUTES, Failure, Mirror, Tensor, Viewer, check, lib
from PIL import Image
from reading import read
from reference import MAGENTA, assert_picture, pattern, random_values, render
from support import CUDA, VALIDATION_MESSAGE, environment, eventually, run

NO_NAVIGATION, NO_VSYNC, BARE = 1, 2, 4
GROUND = (24, 25, 28)
HEADER, BELOW = 24, 64  # the lines above and below a picture
KEY_DOWN, KEY_UP, BUTTON_DOWN, BUTTON_UP, MOVE, LEAVE, SCROLL = range(1, 8)


class Window(Viewer):
    def attach(self, server, title):
        self.server, self.id = server, server.find(f"^{title}$", self.wait)
        return self

    def pixels(self):
        return self.server.screenshot(self.id)

    def until(self, check):
        return eventually(lambda: check(self.pixels()), self.wait)

    def shows(self, array, zoom=1, area=np.s_[:, :], **options):
        """Waits until the area is that picture, magnified."""

        def matches(pixels):
            picture = pixels[area][::zoom, ::zoom]
            assert_picture(picture, array, **options)
            assert (picture.repeat(zoom, 0).repeat(zoom, 1) == pixels[area]).all()

        self.until(matches)

    def says(self, words, area=np.s_[-24:]):
        def has_words(pixels):
            assert words in read(pixels[area])

        self.until(has_words)

    def do(self, *arguments):
        self.server.xdotool(*arguments)
        self.wait(30)

    def point(self, x, y, *then):
        self.do("mousemove", "--window", self.id, x, y, *then)

    def press(self, *keys):
        self.server.press(self.id, *keys)
        self.wait(30)

    def idle(self, seconds):
        for _ in range(int(seconds * 20)):
            time.sleep(0.05)
            self.wait(0)


@pytest.fixture
def window(x_server, monkeypatch, request):
    def open_window(width, height, flags=BARE, route="auto"):
        title = f"window {len(opened)} of {abs(hash(request.node.name))}"
        opened.append(Window(title, (width, height), flags, route))
        return opened[-1].attach(x_server, title)

    opened = []
    monkeypatch.setenv("DISPLAY", x_server.env["DISPLAY"])
    x_server.xdotool("mousemove", 1919, 1199)
    yield open_window
    for made in opened:
        made.__exit__()


def field(height, width, seed=0):
    return np.random.default_rng(seed).normal(size=(height, width)).astype("f4")


@pytest.mark.parametrize("route", ["auto", "relay"])
@pytest.mark.parametrize("layout", ["hw", "hwc", "chw"])
def test_the_screen_has_the_tensor_pixel_for_pixel(window, route, layout):
    view, codes = window(403, 331, route=route), pattern(331, 403, 1 if layout == "hw" else 3)
    codes = {"hw": codes[..., 0], "hwc": codes, "chw": codes.transpose(2, 0, 1).copy()}[layout]
    for turn, dtype in enumerate(["u1", "f2", "f4"]):
        codes = np.roll(codes, turn + 1)
        view.show(array := codes if dtype == "u1" else (codes / 255).astype(dtype), cmap="gray")
        expected = render(array, cmap="gray")[..., :3]
        view.until(lambda pixels, expected=expected: bool((pixels == expected).all()))
    assert ROUTES[view.info().route] in (["relay"] if route == "relay" else ["direct", "relay"] if CUDA else ["host"])


@pytest.mark.cuda
def test_the_direct_route_is_taken_wherever_the_gpu_can_present(window, x_server):
    report = json.loads(run("tensorpane", "doctor", "--json", env=x_server.env).stdout)
    obstacle = report["vulkan_devices"][report["cuda_devices"][0]["match"]]["cannot_present"]
    view = window(403, 331)
    for seed in range(100):
        view.show(codes := pattern(331, 403, seed=seed))
    view.shows(codes)
    view.do("windowsize", view.id, 2 * 403, 2 * 331)
    view.shows(codes, 2)
    assert ROUTES[view.info().route] == ("relay" if obstacle else "direct")
    assert (obstacle or "can present") in view.info().reason.decode()
    print(f"on display {x_server.env['DISPLAY']}, route {ROUTES[view.info().route]}: {view.info().reason.decode()}")


def test_the_relay_copies_straight_into_a_software_devices_image(window, capfd, monkeypatch):
    monkeypatch.setenv("TENSORPANE_LOG", "info")
    view = window(403, 331, route="relay")
    view.show(codes := pattern(331, 403))
    view.shows(codes)
    log = "".join(capfd.readouterr())
    assert "route relay" in log and "twice" not in log and not re.search(VALIDATION_MESSAGE, log), log


def test_shape_type_and_device_may_change_on_every_frame(window):
    view, rng = window(120, 90), np.random.default_rng(0)
    for turn in range(5):
        for _ in range(40):
            shape = [*rng.choice([1, 3, 5], rng.integers(2)), *rng.integers(5, 200, 2)]
            view.show(random_values(rng, rng.choice(DTYPES), shape), cuda=CUDA and rng.random() < 0.7)
            view.wait(0)
        view.show(last := field(90, 120, turn), cuda=CUDA and turn % 2 == 0)
        view.shows(last)


def test_bad_input_gets_a_sentence_and_the_next_frame_shows(window):
    view = window(64, 48)
    with Mirror(field(48, 64)) as mirror:
        good = mirror.tensor
        cases = {
            "is empty": Tensor(good.data, good.dtype, good.device, -1, 2, (0, 64), (64, 1)),
            "a side": Tensor(good.data, good.dtype, good.device, -1, 2, (40000, 1), (0, 1)),
            "no CUDA device 99|CUDA back end|NVIDIA driver": Tensor(good.data, good.dtype, 2, 99, 2, (48, 64), (64, 1)),
            "not CUDA device memory|CUDA back end|NVIDIA driver": Tensor(mirror.base.ctypes.data, good.dtype, 2, -1, 0),
        }
        for turn, (words, tensor) in enumerate(cases.items()):
            with pytest.raises(Failure, match=words):
                view.show_tensor(tensor, b"never")
            view.show(field(48, 64, turn))
            view.shows(field(48, 64, turn))
        with pytest.raises(Failure, match="longer than 127"):
            view.show_tensor(good, b"x" * 128)
        for number in range(31):
            view.show_tensor(good, b"%d" % number)
        with pytest.raises(Failure, match="at most 32 panes"):
            view.show_tensor(good, b"one more")
    with pytest.raises(Failure, match="needs 48 bytes, and there is room for 47"):
        check(lib.tp_viewer_capture(view, 4, 3, c.create_string_buffer(47), c.c_size_t(47)))
    with pytest.raises(Failure, match="limit is 16384"):
        view.capture(16385, 1)
    assert view.capture(640, 480).std() > 30


def test_a_capture_follows_the_calls_before_it_while_the_window_is_busy(window):
    view = window(640, 480, 0)
    for turn in range(6):
        check(lib.tp_viewer_set_flags(view, 0))
        view.show(codes := pattern(480, 640, seed=turn))
        time.sleep(0.004 * turn)
        check(lib.tp_viewer_set_flags(view, BARE))
        assert (view.capture(640, 480)[..., :3] == codes).all()


def test_a_forced_route_that_cannot_work_is_an_error(window):
    with pytest.raises(Failure, match="was forced"):
        window(64, 48, route="host" if CUDA else "direct").show(field(4, 4))


@pytest.mark.host
def test_your_own_code_writes_the_frame(window):
    view, frame, texels = window(50, 30), c.c_void_p(), Tensor()
    with pytest.raises(Failure, match="a surface is"):
        check(lib.tp_viewer_begin(view, c.byref(Tensor(None, 6, 1, -1, 3, (30, 50, 3))), None, None, c.byref(frame)))
    check(lib.tp_viewer_begin(view, c.byref(Tensor(None, 12, 1, -1, 2, (30, 50))), None, None, c.byref(frame)))
    check(lib.tp_image_tensor(c.c_void_p(lib.tp_frame_image(frame, 0)), c.byref(texels)))
    for y, row in enumerate(values := field(30, 50)):
        c.memmove(texels.data + 4 * y * texels.strides[1], row.ctypes.data, row.nbytes)
    check(lib.tp_frame_end(frame))
    view.shows(values)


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
    view.show(np.ones(5000, "f4"))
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


def test_the_header_the_readout_and_the_colour_bar(window):
    view, values = window(800, 400 + HEADER + BELOW, 0), np.linspace(-3, 5, 100 * 200, dtype="f4").reshape(100, 200)
    values[7, 9], values[50, :3], values[60, 70] = np.nan, np.inf, 0.1
    view.show(values, "loss λ".encode(), cmap="magma")
    view.shows(values, 4, np.s_[HEADER:-BELOW], cmap="magma")
    view.says("loss λ [100, 200] f32 hw 1 NaN, 3 inf", np.s_[:HEADER])
    view.says(f"magma range auto 400% {ROUTES[view.info().route]} 0 fps H: help")
    view.says("-3", np.s_[-44:-24, :143])
    view.says("5", np.s_[-44:-24, 657:])
    assert_picture(view.pixels()[None, -35, 144:656:2], np.arange(256), cmap="magma")
    for x, y, words in [(70, 60, "[60, 70] = 0.1 "), (9, 7, "[7, 9] = NaN"), (199, 99, "[99, 199] = 5 ")]:
        view.point(4 * x + 1, HEADER + 4 * y + 3)
        view.says(words)

    batch = np.arange(2 * 2 * 3 * 10 * 20).reshape(2, 2, 3, 10, 20) + 2**30
    view.show(batch, "loss λ".encode(), origin="lower")
    view.point(30, HEADER + 230)
    view.says("[2, 2, 3, 10, 20] i64 as i32 nchw", np.s_[:HEADER])
    view.says("[1, 0, :, 8, 1] = " + ", ".join(map(str, batch[1, 0, :, 8, 1])))


@pytest.mark.host
def test_the_histogram_counts_values(window):
    view, values = window(800, 400, 0), np.repeat([0, 20.5, 40.5, 64], [1, 6400, 1600, 1]).reshape(2, -1).astype("f4")
    view.show(values[:, :4000].reshape(80, 100), vmin=0, vmax=64)

    def heights(pixels):
        bars = (pixels[-64:-39, 148:656:8] == (125, 131, 143)).all(-1).sum(0)
        assert np.flatnonzero(bars).tolist() == [0, 20, 40] and abs(bars[20] - 2 * bars[40]) <= 2

    view.until(heights)


def test_values_are_printed_in_large_cells(window):
    view, values = window(400, 200 + HEADER + BELOW, 0), np.array([[0, -1.5, 0.3, 1e-9], [7, 6, 1234.5, 65504]], "f4")
    view.show(values, cmap="gray", vmin=1e6)
    for (y, x), words in {(0, 1): "-1.5", (0, 2): "0.3", (0, 3): "1e-09", (1, 2): "1234.5", (1, 3): "65504"}.items():
        view.says(words, np.s_[HEADER + 100 * y + 38 : HEADER + 100 * y + 62, 100 * x : 100 * x + 100])


def test_keys_change_the_look_without_the_producer(window):
    view, tiles = window(120, 40), np.stack([field(40, 60) + 1, 5 * field(40, 60, 1)])
    low, high = float(tiles.min()), float(tiles.max())
    view.show(tiles)
    view.shows(tiles)
    for keys, options in [
        ("m", {"cmap": "magma"}),
        ("shift+m shift+m shift+m", {"cmap": "coolwarm"}),
        ("0 e e", {"vmax": (low + high) / 2}),
        ("0 r r", {"per_tile": True}),
        ("r", {"vmin": -max(-low, high), "vmax": max(-low, high)}),
        ("r", {}),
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
    view.says("../$(x) %s\ufffd\ufffdé [50, 70]", np.s_[:HEADER])
    view.press("h")
    view.says("range: auto, hold, per tile, symmetric", np.s_[196:218, 100:600])
    view.press("Escape", "s")
    view.says("saved tensorpane-")
    (saved,) = tmp_path.iterdir()
    with Image.open(saved) as image:
        assert (np.asarray(image)[:-24, :, :3] == view.pixels()[:-24]).all()
    assert (view.capture(700, 500)[:-24, :, :3] == view.pixels()[:-24]).all()
    view.server.press(view.id, "q")
    eventually(lambda: view.wait() == 1)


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
    view.says(" 0 fps")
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
    view, frame = window(64, 48), c.c_void_p()
    view.show(field(2000, 2000))
    shape = Tensor(None, 12, 2 if CUDA else 1, -1, 2, (30, 50))
    check(lib.tp_viewer_begin(view, c.byref(shape), None, None, c.byref(frame)))
    view.server.close(view.id)
    eventually(lambda: view.wait() == 1)
    assert not lib.tp_viewer_wanted(view)


def decode(path, width, height):
    command = ["ffmpeg", "-loglevel", "error", "-i", f"file:{path}", "-f", "rawvideo", "-pix_fmt", "rgb24", "-"]
    raw = subprocess.run(command, env=environment(), capture_output=True, check=True).stdout
    return np.frombuffer(raw, np.uint8).reshape(-1, height, width, 3).astype(int)


@pytest.mark.host
def test_a_recording_has_every_frame(window, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("LD_PRELOAD", raising=False)
    view = window(65, 47)
    view.record(name := "-x $(touch y);http:.mp4")
    for level in range(0, 240, 4):
        view.show(np.full((47, 65, 3), (level, 255 - level, 90), "u1"))
        if level == 80:
            view.do("windowsize", view.id, 200, 100)
        if level == 160:
            view.do("windowminimize", view.id)
    view.record(None)
    levels = np.arange(0, 240, 4)
    assert np.abs(decode(name, 66, 48)[:, 20, 30] - np.stack([levels, 255 - levels, 0 * levels + 90], 1)).max() <= 5
    assert os.listdir() == [name]


@pytest.mark.host
def test_a_recording_that_cannot_work_says_why(window, tmp_path, monkeypatch):
    monkeypatch.delenv("LD_PRELOAD", raising=False)
    view = window(640, 480)
    with pytest.raises(Failure, match="not recording"):
        view.record(None)
    view.record(tmp_path / "none" / "x.mp4")
    for seed in range(20):
        view.show(field(48, 64, seed))
    with pytest.raises(Failure, match="ffmpeg said.*No such file"):
        view.record(None)
    with monkeypatch.context() as patch, pytest.raises(Failure, match="needs ffmpeg"):
        patch.setenv("PATH", str(tmp_path))
        view.record(tmp_path / "x.mp4")
    view.shows(field(48, 64, 19), 10)
