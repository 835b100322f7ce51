"""One device paints a window, draws its text and presents it, with support/presenter_layer.c as its presentation.

In the GPU suite that is the direct route. Elsewhere lavapipe takes the GPU's place, with CPU tensors."""

import ctypes
import itertools
import json
import os

import numpy as np
import pytest
from binding import ROUTES, lib
from reference import pattern
from support import BUILD, CUDA, assert_validated, eventually
from window import BELOW, HEADER, field

pytestmark = pytest.mark.vulkan

LIBRARY = BUILD / "lib" / "libtest-presenter-layer.so"
NAME = "VK_LAYER_TENSORPANE_presenter"


@pytest.fixture(autouse=True)
def counted(tmp_path, monkeypatch):
    """Puts the stand-in under the validation layer, and gives how far one of its counts has risen."""
    layer = {"name": NAME, "type": "GLOBAL", "library_path": str(LIBRARY), "api_version": "1.4.0"}
    layer |= {"implementation_version": "1", "description": "A stand-in for presentation"}
    layer["device_extensions"] = [{"name": "VK_KHR_swapchain", "spec_version": "70"}]
    (tmp_path / "presenter.json").write_text(json.dumps({"file_format_version": "1.1.0", "layer": layer}))
    # Some loaders order the layers by the first of these, and some by the second.
    folders = os.environ.get("VK_LAYER_PATH", "/usr/share/vulkan/explicit_layer.d")
    monkeypatch.setenv("VK_LAYER_PATH", f"{folders}:{tmp_path}")
    monkeypatch.setenv("VK_INSTANCE_LAYERS", f"VK_LAYER_KHRONOS_validation:{NAME}")
    library = ctypes.CDLL(str(LIBRARY))
    for name in ("swapchains_created", "images_presented"):
        ctypes.c_uint.in_dll(library, name).value = 0
    return lambda name: ctypes.c_uint.in_dll(library, name).value


def assert_one_device_did_it_all(view):
    assert ROUTES[view.info().route] == ("direct" if CUDA else "host"), view.info().reason
    assert b"presents" not in view.info().reason
    assert_validated()


def test_every_frame_is_presented_whole_through_out_of_date_images(window, counted):
    view = window(403, 331)
    for seed in range(30):
        view.show(codes := pattern(331, 403, seed=seed))
        assert lib.tp_viewer_wait_frame(view, 20000) == 0
        view.shows(codes)
    assert_one_device_did_it_all(view)
    assert counted("images_presented") >= 30 and counted("swapchains_created") > 8


def test_a_stream_of_frames_never_tears(window):
    view, levels, seen = window(403, 331), itertools.cycle(range(100, 256)), set()

    def stream():
        for level in itertools.islice(levels, 7):
            view.show(np.full((331, 403, 3), level, "u1"))
            view.wait(2)

    while len(seen) < 10:
        pixels = eventually(lambda: (got := view.pixels()).max() >= 100 and got.max() not in seen and [got], stream)[0]
        assert pixels.min() == pixels.max()
        seen.add(pixels.max())
    assert_one_device_did_it_all(view)


def test_text_and_a_colour_map_after_a_storm_of_resizes(window, counted):
    view, rng = window(200, 200, 0), np.random.default_rng(0)
    for seed in range(40):
        view.server.xdotool("windowsize", view.id, *rng.choice([1, 2, 30, 99, 260, 700], 2))
        view.show(values := field(45, 77, seed), b"field")
        view.wait(int(rng.integers(12)))
    view.do("windowsize", view.id, 5 * 77, 5 * 45 + HEADER + BELOW)
    view.shows(values, 5, np.s_[HEADER:-BELOW])
    view.says("field [45, 77] f32", np.s_[:HEADER])
    view.point(5 * 18 + 2, HEADER + 5 * 40 + 2)
    view.says(f"[40, 18] = {values[40, 18]:.9f}"[:15])
    assert_one_device_did_it_all(view)
    assert counted("swapchains_created") > 2
