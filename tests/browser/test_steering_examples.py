"""The two examples that are steered, in Chromium."""

import subprocess

import numpy as np
import pytest
from looking import keep, screenshot, until
from steering import FIELD, SIZE, TOOLS, item, row, row_text
from support import BUILD, ROOT, environment, eventually, finish, run, start

pytestmark = [pytest.mark.host, pytest.mark.plain]


def drag(page, start, end, button="left"):
    page.mouse.move(*start)
    page.mouse.down(button=button)
    page.mouse.move(*end, steps=5)
    page.mouse.up(button=button)


def is_listed(words):
    eventually(lambda: words in run("tensorpane", "watch", "--list").stdout)


def test_the_brush_and_its_sliders(serve, tab):
    job = start("example-paint", "--cpu", "--size", "130x96", "--publish")
    try:
        page = tab(serve("watch", "--pid", job.pid).url, *SIZE)
        until(page, lambda got: row_text(got, 0).startswith("brush") and got[200, 200].min() > 200)
        drag(page, (600, row(2)), (0, row(2)))
        page.mouse.click(FIELD, row(0))
        page.keyboard.type("33")
        page.keyboard.press("Backspace")
        page.keyboard.press("Enter")
        is_listed("water/speed = 0 "), is_listed("brush = 3 ")

        def redness(pixels):
            return pixels[[150, 250, 350], 250, 0].astype(int) - pixels[[150, 250, 350], 250, 2]

        def paint():  # again for each look, since a stroke fades within seconds
            drag(page, (100, 150), (400, 150))
            drag(page, (100, 350), (400, 350), "right")

        eventually(lambda: bool((np.sign(np.fix(redness(screenshot(page)) / 40)) == [1, 0, -1]).all()), paint)
        keep(page, "paint")
        page.mouse.click(TOOLS["save"], 14)
        with page.expect_download() as download:
            page.mouse.click(TOOLS["save"], item(1))
        assert np.load(download.value.path())["drag to make waves"].shape == (96, 130)
        page.mouse.click(600, row(5))
        until(page, lambda got: (abs(redness(got)) < 5).all())
        page.keyboard.press("Escape")
        finish(job)
    finally:
        job.kill()


def test_the_scene_is_orbited_while_it_trains(runtime, tab):
    def ring(pixels):
        return pixels[60:640, :490, 0].astype(int) > pixels[60:640, :490, 2].astype(int) + 60

    command = [BUILD / "torch/bin/python", ROOT / "examples/python/orbit_training.py", "--serve"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment(CUDA_VISIBLE_DEVICES="")) as job:
        try:
            page = tab(job.stdout.readline().strip(), 1280, 720)
            eventually(lambda: ring(screenshot(page)).sum() > 3000, seconds=120)
            page.mouse.click(1100, row(3))
            is_listed("training/on = false")
            first = ring(screenshot(page))
            drag(page, (200, 300), (400, 400))
            until(page, lambda got: (ring(got) & ~first).sum() > 3000)
            keep(page, "orbit")
            page.keyboard.down("s")  # which flies back here, and takes no screenshot
            until(page, lambda got: ring(got).sum() < first.sum() / 10)
            page.keyboard.up("s")
            page.keyboard.press("f")
            until(page, lambda got: (ring(got) & first).sum() > 0.8 * first.sum())
        finally:
            job.terminate()
