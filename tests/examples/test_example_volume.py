"""example-volume against a simulation and a ray-march in NumPy."""

import itertools

import numpy as np
import pytest
from support import CUDA, run

pytestmark = pytest.mark.pixels

CELLS = np.array([101, 59, 91])  # x, y, z
FRAMES, STEPS_IN_A_FRAME = 5, 24  # enough for the ring to come round, and for the wave to reach the walls


@pytest.fixture(scope="module")
def field():
    """Indexed [x, y, z]."""
    place = np.moveaxis(np.indices(CELLS), 0, -1) - CELLS // 2
    source = place * (1 - (place**2).sum(-1, keepdims=True) / 25).clip(0) ** 2
    to_wall = (CELLS // 2 - np.abs(place)).min(-1)
    damping = 0.35 * (1 - to_wall / 14).clip(0) ** 2
    before = now = np.zeros(CELLS)
    for step in range(FRAMES * STEPS_IN_A_FRAME):
        turn = 0.21 * step
        dipole = 0.4 * min(step / 20, 1) * np.array([np.cos(turn), 0.28 * np.sin(turn), 0.96 * np.sin(turn)])
        laplacian = sum(np.roll(now, side, axis) for side in (-1, 1) for axis in range(3)) - 6 * now
        after = (2 * now - (1 - damping) * before + laplacian / 4 + source @ dipole) / (1 + damping)
        before, now = now, after * (to_wall > 0)
    return now


def smoothstep(low, high, x):
    t = ((x - low) / (high - low)).clip(0, 1)
    return t * t * (3 - 2 * t)


def amplitude(field, places):
    corner, share = np.divmod(places + CELLS // 2, 1)
    value = sum(
        field[tuple((corner.astype(int) + side).T)] * np.where(side, share, 1 - share).prod(-1)
        for side in itertools.product((0, 1), repeat=3)
    )
    radius = np.linalg.norm(places, axis=-1)
    return value * radius / 19 * (1 - smoothstep(36, 56, radius))


def march(field, width, height, angle):
    eye = np.array([80 * np.cos(angle), 150, 80 * np.sin(angle)])
    ahead, right = -eye / np.linalg.norm(eye), np.array([np.sin(angle), 0, -np.cos(angle)])
    y, x = np.mgrid[:height, :width].reshape(2, -1, 1) + 0.5
    rays = 1.85 * height * ahead + (x - width / 2) * right + (y - height / 2) * np.cross(ahead, right)
    rays /= np.linalg.norm(rays, axis=-1, keepdims=True)
    walls = np.sort([(side * (CELLS / 2 - 2) - eye) / rays for side in (-1, 1)], axis=0)
    near, far = walls[0].max(-1), walls[1].min(-1)
    hit = near < far
    stride = (far - near)[hit] / 128

    light = np.tile([0.004, 0.006, 0.014], (width * height, 1))
    for sample in reversed(range(128)):  # from back to front, which the shader is not
        places = eye + (near[hit] + (sample + 0.5) * stride)[:, None] * rays[hit]
        here, towards_light = amplitude(field, places), amplitude(field, places + [-0.36, 0.8, 0.48])
        lit = (0.35 + 2.5 * (np.abs(here) - np.abs(towards_light))).clip(0.1, 1.5)
        colour = np.where(here[:, None] > 0, [1, 0.42, 0.08], [0.06, 0.45, 1]) * lit[:, None]
        clear = np.exp(-0.9 * stride * smoothstep(0.55, 0.8, np.abs(here)))[:, None]
        light[hit] = clear * light[hit] + (1 - clear) * colour
    return 255 * np.sqrt(light).clip(0, 1).reshape(height, width, 3)


@pytest.mark.parametrize("flags", [[], ["--offscreen"]])
def test_the_field_and_its_picture(tmp_path, x_server, field, flags):
    flags = [*flags, "--size", "141x99", "--frames", FRAMES, "--count", STEPS_IN_A_FRAME, "--out", tmp_path]
    run("example-volume", "--cuda" if CUDA else "--cpu", *flags, env=x_server.env)
    assert np.abs(np.load(tmp_path / "field.npy") - field.T).max() < 1e-3

    expected = march(field, 141, 99, 1 + 0.004 * (FRAMES - 1))
    redness = expected[..., 0] - expected[..., 2]
    assert (redness > 50).mean() > 0.05 and (redness < -50).mean() > 0.05
    # The texels are half floats, and a GPU filters them with weights of 8 bits.
    difference = np.abs(np.load(tmp_path / "screen.npy") - expected)
    assert difference.max() < 6 and difference.mean() < 0.5
