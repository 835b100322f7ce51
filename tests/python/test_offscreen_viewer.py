"""tp.Viewer(offscreen=True)."""

import concurrent.futures
import os
import time

import numpy as np
import pytest
import tensorpane as tp
import torch
from reading import read
from reference import assert_picture, pattern
from support import CUDA, eventually

DEVICE = "cuda" if CUDA else "cpu"


@pytest.fixture
def viewer():
    with tp.Viewer(size=(60, 40), bare=True, offscreen=True) as made:
        yield made


def test_images_events_and_sharing(viewer):
    values = np.random.default_rng(0).normal(size=(40, 60)).astype("f4")
    viewer.show(torch.tensor(values, device=DEVICE), "noise")
    assert viewer.wait_frame() and viewer.route == ("direct" if CUDA else "host")
    assert_picture(np.asarray(viewer.next_image()), values)
    assert viewer.next_image(0.05) is None
    with tp.Viewer(bare=True, offscreen=True, share=viewer) as other:
        other.resize(120, 80)
        other.send_event("button_down", at=(21, 9), button="right")
        other.send_event("key_down", "m", modifiers=["shift"])
        other.send_event("key_down", "m")
        other.send_event("key_down", "m")
        other.send_event("key_up", "left")
        other.send_event("drop", path="é.npy")
        assert_picture(np.asarray(other.next_image())[::2, ::2], values, cmap="magma")
        click, shifted, _, _, arrow, drop = other.events()
    assert click == tp.Event(
        "button_down", None, "right", {"right"}, set(), 0, 10.75, 4.75, 0, "noise", None, False, 21, 9
    )
    assert (shifted.key, shifted.modifiers, arrow.key, drop.path) == ("m", {"shift"}, "left", "é.npy")
    viewer.send_event("key_down", "q")
    assert viewer.next_image() is None and not viewer.poll()


def test_watching(viewer):
    tp.publish(pattern(3, 3), "not this")
    tp.publish(torch.tensor(codes := pattern(40, 60), device=DEVICE), "this")
    viewer.watch("this", "nothing", pid=os.getpid())
    eventually(lambda: bool((np.asarray(viewer.next_image(20))[..., :3] == codes).all()))


@pytest.mark.host
def test_any_thread_may_use_it_and_close_it_under_a_waiting_call():
    with concurrent.futures.ThreadPoolExecutor() as pool:
        viewer = pool.submit(tp.Viewer, size=(8, 6), bare=True, offscreen=True).result()
        viewer.next_image()
        image = pool.submit(viewer.next_image)
        time.sleep(0.1)
        viewer.resize(5, 4)
        assert (image.result().width, image.result().height) == (5, 4)
        image = pool.submit(viewer.next_image)
        time.sleep(0.1)
        pool.submit(viewer.close).result()
        with pytest.raises(tp.Error, match="has been closed"):
            image.result()


@pytest.mark.host
@pytest.mark.parametrize(
    ("words", "call"),
    [
        ("type is 'click'", lambda v: v.send_event("click")),
        ("key is 'F13'", lambda v: v.send_event("key_down", "F13")),
        ("has no key", lambda v: v.send_event("button_down", "right", at=(0, 0))),
        ("size is 640", lambda v: tp.Viewer(offscreen=True, size=640)),
        ("key is None", lambda v: v.send_event("key_down")),
        ("button is 'back'", lambda v: v.send_event("button_up", button="back", at=(0, 0))),
        ("modifier is 'meta'", lambda v: v.send_event("leave", modifiers="meta")),
        ("needs the cursor's position", lambda v: v.send_event("scroll", scroll=1)),
        ("size is \\(-1, 4\\)", lambda v: v.resize(-1, 4)),
        ("limit is 16384", lambda v: v.resize(20000, 4)),
        ("rank is -1", lambda v: v.watch(rank=-1)),
        ("name is of type int; expected a str", lambda v: v.watch(3)),
        ("expected an offscreen Viewer", lambda v: tp.Viewer(offscreen=True, share=True)),
        ("only offscreen viewers can share", lambda v: tp.Viewer(share=v)),
    ],
)
def test_bad_input(viewer, words, call):
    with pytest.raises((ValueError, TypeError), match=words):
        call(viewer)


@pytest.mark.host
@pytest.mark.alone
def test_the_frame_rate_costs_no_draw_until_the_frames_stop():
    def stream(seconds):
        """Returns how many images came with no new frame, and the last frame's image."""
        extra, end = 0, time.monotonic() + seconds
        while time.monotonic() < end:
            viewer.show(pattern(5, 7))
            image = viewer.next_image(20)
            extra += viewer.next_image(0.02) is not None
        return extra, image

    def shows_rate(image):
        return "fps" in read(np.asarray(image)[-24:, :, :3])

    with tp.Viewer(size=(480, 120), offscreen=True, vsync=False) as viewer:
        stream(0.1)  # builds the pipelines
        stream(1.1)  # the rate is worked out twice a second
        extra, image = stream(2)
        assert extra == 0 and shows_rate(image)
        eventually(lambda: not shows_rate(viewer.next_image(20)))
