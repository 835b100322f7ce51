"""Tensors reach a window whole, by every route."""

import json
import re
import time

import numpy as np
import pytest
from binding import DTYPES, ROUTES, Failure, Mirror, Side, Tensor, check, lib
from reference import pattern, random_values, render
from support import CUDA, VALIDATION_MESSAGE, run
from window import BARE, field

pytestmark = pytest.mark.vulkan


@pytest.mark.parametrize(("route", "paint"), [("auto", "auto"), ("relay", "auto"), ("relay", "screen")])
@pytest.mark.parametrize("layout", ["hw", *(pytest.param(each, marks=pytest.mark.plain) for each in ("hwc", "chw"))])
def test_the_screen_has_the_tensor_pixel_for_pixel(window, monkeypatch, route, paint, layout):
    monkeypatch.setenv("TENSORPANE_PAINT", paint)
    view, codes = window(403, 331, route=route), pattern(331, 403, 1 if layout == "hw" else 3)
    codes = {"hw": codes[..., 0], "hwc": codes, "chw": codes.transpose(2, 0, 1).copy()}[layout]
    options = {"cmap": "gray"} if layout == "hw" else {}
    for turn, dtype in enumerate(["u1", "f2", "f4"]):
        codes = np.roll(codes, turn + 1)
        view.show(array := codes if dtype == "u1" else (codes / 255).astype(dtype), **options)
        expected = render(array, **options)[..., :3]
        view.until(lambda pixels, expected=expected: bool((pixels == expected).all()))
    assert ROUTES[view.info().route] in (["relay"] if route == "relay" else ["direct", "relay"] if CUDA else ["host"])
    assert route == "auto" or (b"paints, and" in view.info().reason) == (paint == "auto")


@pytest.mark.cuda
@pytest.mark.desktop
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
    monkeypatch.setenv("TENSORPANE_PAINT", "screen")
    view = window(403, 331, route="relay")
    view.show(codes := pattern(331, 403))
    view.shows(codes)
    log = "".join(capfd.readouterr())
    assert "route relay" in log and "twice" not in log and not re.search(VALIDATION_MESSAGE, log), log


@pytest.mark.threads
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
            "a side": Tensor(good.data, good.dtype, good.device, -1, 2, (1000001, 1), (0, 1)),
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
        for number in range(511):
            view.show_tensor(good, b"%d" % number)
        with pytest.raises(Failure, match="at most 512 panes"):
            view.show_tensor(good, b"one more")
    with pytest.raises(Failure, match="needs 48 bytes, and there is room for 47"):
        check(lib.tp_viewer_capture(view, 4, 3, np.zeros(47, "u1"), 47))
    with pytest.raises(Failure, match="limit is 16384"):
        view.capture(16385, 1)
    assert view.capture(640, 480).std() > 30


@pytest.mark.threads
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
    view, texels = window(50, 30), Tensor()
    with pytest.raises(Failure, match="a surface is"):
        lib.tp_viewer_begin.outputs(view, Tensor(None, 6, 1, -1, 3, (30, 50, 3)), None, None)
    (frame,) = lib.tp_viewer_begin.outputs(view, Tensor(None, 12, 1, -1, 2, (30, 50)), None, None)
    check(lib.tp_image_tensor(lib.tp_frame_image(frame, 0), texels))
    for y, row in enumerate(values := field(30, 50)):
        Side().copy(texels.data + 4 * y * texels.strides[1], row.ctypes.data, row.nbytes)
    check(lib.tp_frame_end(frame))
    view.shows(values)
