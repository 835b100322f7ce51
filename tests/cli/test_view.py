"""tensorpane view."""

import io
import signal
import time

import numpy as np
import pytest
from reading import read
from reference import assert_picture, pattern
from support import eventually, finish, run, start
from xserver import XServer

pytestmark = pytest.mark.host


def test_files_are_panes_and_are_followed(x_server, tmp_path):
    first, second = pattern(360, 640), np.arange(360 * 640, dtype=">f8").reshape(360, 640, order="F")
    np.save(tmp_path / "a.npy", first)
    process = start("tensorpane", "view", "a.npy", "--cmap", "turbo", env=x_server.env, cwd=tmp_path)
    window = x_server.find("^a.npy$")
    x_server.xdotool("windowsize", window, 1280, 360)
    x_server.press(window, "Tab")

    def shows(array, left):
        eventually(lambda: assert_picture(x_server.screenshot(window)[:, left : left + 640], array, cmap="turbo"))

    shows(first, 320)
    np.save(tmp_path / "b c.npy", second)
    (tmp_path / "bad.npy").write_text("nothing")
    x_server.drop(window, tmp_path / "bad.npy")
    x_server.drop(window, tmp_path / "b c.npy")
    shows(first, 0)
    shows(second, 640)

    np.save(whole := io.BytesIO(), later := pattern(360, 640, seed=1))
    with open(tmp_path / "a.npy", "wb", buffering=0) as file:
        file.write(whole.getvalue()[:300000])
        time.sleep(1.5)
        shows(first, 0)
        file.write(whole.getvalue()[300000:])
    shows(later, 0)
    np.save(tmp_path / "new.npy", -second)
    (tmp_path / "new.npy").replace(tmp_path / "b c.npy")
    shows(-second, 640)

    process.send_signal(signal.SIGINT)
    complaints = finish(process).stderr
    assert "bad.npy: this is not an NPY file" in complaints and "its last picture stays" in complaints


def test_on_a_hidpi_screen_text_doubles_and_elements_do_not(tmp_path):
    np.save(tmp_path / "a.npy", values := pattern(200, 300))
    np.save(tmp_path / "b.npy", values[..., 0])
    with XServer(dpi=192) as server:
        process = start("tensorpane", "view", "a.npy", "b.npy", env=server.env, cwd=tmp_path)
        window = server.find("^tensorpane$")
        server.xdotool("windowsize", window, 1616, 600)
        eventually(lambda: "a.npy [200, 300, 3] u8 hwc" in read(server.screenshot(window)[:48, :800], 26))
        server.xdotool("mousemove", 1919, 1199)
        server.press(window, "1")
        eventually(lambda: bool((server.screenshot(window)[160:360, 250:550] == values).all()))
        server.xdotool("mousemove", "--window", window, 816 + 250 + 17, 160 + 40)
        eventually(lambda: f"[40, 17] = {values[40, 17, 0]} " in read(server.screenshot(window)[-48:], 26))
        server.close(window)
        finish(process)


def test_failures(x_server, tmp_path):
    np.save(tmp_path / "a.npy", pattern(2, 2))
    assert "tensorpane render" in run("tensorpane", "view", tmp_path / "a.npy", status=1).stderr
    assert (
        "No such file" in run("tensorpane", "view", tmp_path / "a.npy", "none.npy", status=1, env=x_server.env).stderr
    )
    assert "at most 512" in run("tensorpane", "view", *["a.npy"] * 513, status=2).stderr
