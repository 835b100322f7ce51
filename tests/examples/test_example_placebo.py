"""example-placebo: every frame that libplacebo renders is checked against NumPy."""

import os

import numpy as np
import pytest
from support import CUDA, run

pytestmark = pytest.mark.pixels

PEAK = 8

# libplacebo 4 asks every device about DMA-BUF handles, even one that lacks the extension.
DMA_BUF_QUERIES = [
    f"VUID-VkPhysicalDeviceExternal{info}Info-handleType-parameter" for info in ("Buffer", "ImageFormat")
]
FILTER = "VK_KHRONOS_VALIDATION_MESSAGE_ID_FILTER"


def shine(width, height, frame):
    y, x = np.mgrid[:height, :width]
    squared = (x - (width // 4 + 3 * frame) % width) ** 2 + (y - height // 3) ** 2
    grey = PEAK * 2 ** (np.sin(np.sqrt(squared) - frame) - 1 - 6 * y / height)
    return np.where((squared < height**2 // 64)[..., None], [6, 2, 0.5], grey[..., None])


def lanczos(size, source_size):
    """The matrix that scales one axis down, repeating the edge."""
    taps = np.arange(-6, source_size + 6)
    distance = np.arange(size)[:, None] + 0.5 - (taps + 0.5) * size / source_size
    weights = np.sinc(distance) * np.sinc(distance / 3) * (np.abs(distance) < 3)
    return weights / weights.sum(1, keepdims=True) @ np.eye(source_size)[taps.clip(0, source_size - 1)]


def scale(light, width, height, gamma):
    down, across = lanczos(height, light.shape[0]), lanczos(width, light.shape[1])
    return np.einsum("yh,hwc,xw->yxc", down, light ** (1 / gamma), across, optimize=True).clip(0) ** gamma


def reinhard_to_srgb(light):
    light = light.clip(0, PEAK)
    mapped = light / (light + 1) * (PEAK + 1) / PEAK
    return 255 * np.where(mapped < 0.0031308, 12.92 * mapped, 1.055 * mapped ** (1 / 2.4) - 0.055)


@pytest.mark.parametrize(("width", "height", "frames"), [(331, 207, 11), (97, 263, 4)])
def test_scales_and_tone_maps_every_frame(tmp_path, width, height, frames):
    device = "--cuda" if CUDA else "--cpu"
    env = {FILTER: ",".join([*DMA_BUF_QUERIES, *os.environ.get(FILTER, "").split()])}
    run("example-placebo", device, "--size", f"{width}x{height}", "--frames", frames, "--out", tmp_path, env=env)
    tensor, results = np.load(tmp_path / "tensor.npy"), np.load(tmp_path / "results.npy")
    rows, columns = height * 3 // 2 + 1, width * 3 // 2 + 1
    np.testing.assert_allclose(tensor, shine(columns, rows, frames - 1), rtol=1e-3)
    assert results.shape == (frames, height, width, 4) and (results[..., 3] == 255).all()

    for frame, result in enumerate(results[..., :3].astype(int)):
        # libplacebo 4 scales HDR down in linear light, and 7 at a gamma of 2.2.
        lights = [scale(shine(columns, rows, frame), width, height, gamma) for gamma in (1, 2.2)]
        # They also desaturate a bright colour differently. Grey follows the curve in both.
        grey = np.ptp(lights[0], axis=-1) < 1e-6
        errors = [np.abs(result - reinhard_to_srgb(light))[grey].max() for light in lights]
        assert grey.mean() > 0.75 and min(errors) < 2, (frame, errors)
        lamp = result[np.abs(lights[0] - [6, 2, 0.5]).max(-1) < 0.1]
        assert len(lamp) > 500 and np.diff(lamp).max() < -10, frame
