"""tp.serve() as a cell's value, in JupyterLab."""

import contextlib
import json
import os
import secrets
import subprocess
import sys

import numpy as np
import pytest
from looking import keep, until
from playwright.sync_api import expect
from support import PATIENCE, environment, eventually

pytestmark = [pytest.mark.host, pytest.mark.plain]

COLOURS = np.array([[[255, 0, 0], [0, 200, 0], [7, 9, 250]], [[250, 240, 1], [1, 2, 3], [90, 91, 200]]], "u1")
CELLS = [
    "import os, time, numpy as np, tensorpane as tp\ntp.serve()",
    "while not os.path.exists('stop'):\n    tp.imshow(np.load('a.npy'), layout='hwc'); time.sleep(0.05)",
]
OFFLINE = [
    "--LabApp.news_url=",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
]


@pytest.fixture
def lab(runtime, tmp_path):
    """The URL of a notebook with those cells, on a server with a path prefix and jupyter-server-proxy."""
    blank = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    cells = [{**blank, "id": f"c{i}", "source": source} for i, source in enumerate(CELLS)]
    (tmp_path / "a.ipynb").write_text(
        json.dumps({"nbformat": 4, "nbformat_minor": 5, "metadata": kernel, "cells": cells})
    )
    folders = {f"JUPYTER_{kind}_DIR": tmp_path / f".{kind}" for kind in ("CONFIG", "DATA", "RUNTIME")}
    env = environment(**folders, IPYTHONDIR=tmp_path / ".ipython", JUPYTER_TOKEN=(token := secrets.token_hex()))
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"]
    command += ["--ServerApp.base_url=/user/ada/", "--LabApp.expose_app_in_browser=True", *OFFLINE]

    def find_url():
        with contextlib.suppress(ValueError):  # the file is half written
            return next((json.loads(path.read_text())["url"] for path in tmp_path.glob(".RUNTIME/jpserver-*.json")), "")
        return ""

    with subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL) as server:
        try:
            yield f"{eventually(find_url, seconds=3 * PATIENCE)}lab/tree/a.ipynb?token={token}"
        finally:
            server.terminate()


def publish(colours):
    np.save("new.npy", colours)
    os.replace("new.npy", "a.npy")


def shows(output, colours):
    def has_colours(got):
        height, width = got.shape[:2]
        rows, columns = [height // 8, height // 2 + 20], [width // 2 - 250, width // 2, width // 2 + 250]
        assert (got[np.ix_(rows, columns)] == colours).all()

    until(output, has_colours)


def test_the_view_is_live_while_the_next_cell_is_busy(lab, tab, tmp_path):
    def run(command):
        page.evaluate("command => { jupyterapp.commands.execute(command); }", command)

    publish(COLOURS)
    page = tab(lab, 1300, 900)
    page.get_by_text("Python 3 (ipykernel) | Idle").wait_for()
    run("notebook:run-all-cells")
    output = page.locator("iframe[title=tensorpane]")
    shows(output, COLOURS)
    publish(~COLOURS)
    shows(output, ~COLOURS)
    expect(page.get_by_text("| Busy")).to_be_visible()
    assert "/user/ada/proxy/" in page.frames[1].url
    keep(page, "notebook")

    output.click()
    for key in "ccc":
        page.keyboard.press(key)
    least_blue = [68, 1, 84]  # the low end of viridis
    until(output, lambda got: got[got.shape[0] // 8, got.shape[1] // 2 + 250].tolist() == least_blue)

    # With no jupyter-server-proxy, the browser goes to the port itself. If it cannot, the output says what to do.
    (tmp_path / "stop").touch()
    page.route("**/proxy/**", lambda route: route.fulfill(status=404))
    run("notebook:run-all-cells")
    eventually(lambda: any("/?key=" in f.url and "/proxy/" not in f.url for f in page.frames), lambda: page.title())
    shows(output, ~COLOURS)
    page.route(lambda url: "/user/ada/" not in url, lambda route: route.abort())
    run("notebook:run-all-cells")
    output.content_frame.get_by_text("install jupyter-server-proxy").wait_for()
    keep(page, "unreachable")
