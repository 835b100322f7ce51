"""Windows on Wayland, on a fast screen, and on a display that dies."""

import re
import time

import numpy as np
import pytest
from reference import assert_picture, pattern
from streamer import Streamer
from support import eventually, run
from wayland import Sway
from xserver import XServer

pytestmark = pytest.mark.host


def shows(sway, zoom, command="nop"):
    """The command is repeated, since sway takes a late image's size for a wish of the window's."""

    def check():
        sway.do(command)
        pixels = sway.screenshot()
        assert pixels.shape == (45 * zoom, 77 * zoom, 3)
        assert_picture(pixels[::zoom, ::zoom], pattern(45, 77))
        assert (pixels[::zoom, ::zoom].repeat(zoom, 0).repeat(zoom, 1) == pixels).all()

    eventually(check)


def committed_images(log):
    """The width, height and scale of each, from the requests in a WAYLAND_DEBUG log."""
    sizes, scales, attached = {}, {}, {}
    for target, request, arguments in re.findall(r"-> wl_\w+[@#](\d+)\.(\w+)\((.*)\)", log):
        numbers = [int(number) for number in re.findall(r"\d+", arguments)]
        if request == "create_buffer":
            sizes[numbers[0]] = numbers[2:4]
        elif request == "set_buffer_scale":
            scales[target] = numbers[0]
        elif request == "attach":
            attached[target] = sizes.get(numbers[0])
        elif request == "commit" and (size := attached.pop(target, None)):
            yield *size, scales.get(target, 1)


def test_wayland_resizes_and_scales_while_frames_are_presented():
    rng = np.random.default_rng(0)
    with Sway(hz=240) as sway, Streamer({**sway.env, "WAYLAND_DEBUG": 1}, 240) as streamer:
        shows(sway, 1)
        for step in range(40):
            width, height = 6 * rng.integers(60, 90, 2) + 1  # large enough that a change comes in the middle of a frame
            sway.do(f"resize set {width} {height}; move position 0 0; output * scale {1 + step % 3}")
            time.sleep(0.04)
        for scale in (2, 1):
            sway.do(f"output * scale {scale}")
            shows(sway, 3 * scale, "resize set 231 135; move position 10 10")
            assert streamer.state()["size"] == [231 * scale, 135 * scale]
        assert not streamer.state()["closed"]
    # Other compositors end the connection if an image's size is no multiple of its scale.
    images = list(committed_images(streamer.errors))
    assert len(images) > 20 and [each for each in images if each[0] % each[2] or each[1] % each[2]] == []


def test_a_hidden_window_on_wayland_stops_drawing_and_comes_back():
    with Sway() as sway, Streamer(sway.env) as streamer:
        shows(sway, 1)
        sway.do("workspace 2")
        eventually(lambda: streamer.rate() == 0)
        sway.do("workspace 1")
        eventually(lambda: streamer.rate() > 5)


def test_a_fast_screen_gets_60_frames_a_second_unless_that_is_changed():
    with Sway(hz=240) as sway:
        for most, least, max_fps, env in [(60, 10, 0, {}), (240, 70, 1000, {}), (8, 1, 0, {"TENSORPANE_FPS": 8})]:
            with Streamer({**sway.env, **env}, max_fps) as streamer:
                eventually(lambda least=least: streamer.rate() > least)
                assert streamer.rate() < most + 4
    assert 'TENSORPANE_FPS is "fast"' in run("tensorpane", "demo", status=1, env={"TENSORPANE_FPS": "fast"}).stderr


@pytest.mark.parametrize("server", [XServer, Sway])
def test_a_display_that_dies_closes_the_window_and_spares_the_process(server):
    with server() as display, Streamer(display.env) as streamer:
        eventually(lambda: streamer.state()["drawn"] > 3)
        (display.processes[0] if server is XServer else display.process).kill()
        eventually(lambda: streamer.state()["closed"])
    assert "its display has gone" in streamer.errors
    assert "cannot connect a second time" in streamer.errors


@pytest.mark.plain
def test_doctor_tries_a_window_on_wayland():
    with Sway() as sway:
        report = run("tensorpane", "doctor", "--present", env=sway.env).stdout
    assert "WAYLAND_DISPLAY=wayland-1" in report and "1280x720, route host" in report
    assert report.count("pixels right") == 3 and "not tried" not in report
