"""Each example runs, and what it made is checked against NumPy."""

import numpy as np
import pytest
from rays import cast_rays
from reference import assert_picture, render
from steering import row
from support import CUDA, eventually, finish, run, start

pytestmark = [pytest.mark.pixels, pytest.mark.part("all")]


@pytest.fixture
def example(tmp_path, x_server):
    def launch(name, *flags):
        done = run(f"example-{name}", "--cuda" if CUDA else "--cpu", "--out", tmp_path, *flags, env=x_server.env)
        printed = {"stdout": done.stdout, "in queue": "run in the queue" in done.stderr}
        return {path.stem: np.load(path) for path in tmp_path.glob("*.npy")} | printed

    return launch


@pytest.mark.cuda
@pytest.mark.parametrize("name", ["postprocess", "particles", "jacobian"])
def test_the_queue_and_the_ring_give_the_same(example, name):
    queue, ring = (
        example(name, "--frames", 7, "--size", "331x207", "--offscreen", *flags) for flags in ([], ["--ring"])
    )
    assert queue.pop("in queue") and not ring.pop("in queue")
    assert len(queue) == 2 and all(np.array_equal(queue[key], ring[key]) for key in queue)


@pytest.mark.cuda
def test_exposure(example):
    flags = "--frames", 3, "--size", "331x207", "--offscreen"
    drawn = example("postprocess", *flags, "--count", 1)["screen"].astype("f8")
    queue, ring = (example("exposure", *flags, *more) for more in ([], ["--ring"]))
    assert queue["in queue"] and not ring["in queue"] and np.array_equal(queue["screen"], ring["screen"])
    assert np.abs(queue["screen"] - (drawn * 150 / drawn.mean()).clip(0, 255)).max() <= 1 < abs(drawn.mean() - 150)


def test_hello():
    """Each pixel is the letter of the corner that weighs most in it. Those near a tie or an edge may go either way."""
    printed = np.array([list(line) for line in run("example-hello").stdout.splitlines()])
    y, x = (np.mgrid[:19, :61] + 0.5) / np.array([19, 61])[:, None, None] * 2 - 1
    corners = [[-0.25, 0.9, -0.8], [-0.9, 0.6, 0.9], [1, 1, 1]]
    weights = np.einsum("ij,jyx->iyx", np.linalg.inv(corners), [x, y, np.ones_like(x)])
    least, second, most = np.sort(weights, 0)
    expected = np.where(least < 0, ".", np.array(list("rgb"))[weights.argmax(0)])
    clear = (abs(least) > 0.002) & ((least < 0) | (most - second > 0.01))
    assert clear.mean() > 0.95 and (printed == expected)[clear].all()


@pytest.mark.cuda
def test_nvrtc():
    x, y = np.loadtxt(run("example-nvrtc", "sinf(x) + 2 * x").stdout.splitlines()).T
    assert x[-1] == 2.25 and np.allclose(y, np.sin(x) + 2 * x, rtol=1e-5)
    assert '"z" is undefined' in run("example-nvrtc", "z", status=1).stderr


@pytest.mark.parametrize(
    ("count", "width", "height"), [(100, 120, 80), (7, 53, 91), pytest.param(1024, 128, 128, marks=pytest.mark.cuda)]
)
def test_tiled_cameras(example, count, width, height):
    flags = [] if count == 100 else ["--count", count, "--size", f"{width}x{height}"]
    made = example("tiled_cameras", "--frames", 5, *flags)
    assert made["colour"].shape == (count, 3, height, width)
    for camera in [*range(0, count, 1 + count // 30), count - 1]:
        ids, depth, colour = cast_rays(camera, width, height, 0.04)
        same = (made["ids"][camera, 0] == ids) & (np.abs(made["depth"][camera, 0] - depth) < 1e-4)
        same &= np.abs(made["colour"][camera].transpose(1, 2, 0) - colour).max(-1) < 1e-3
        assert same.mean() > 0.99 and len(np.unique(ids)) > 4, camera


def correlate(image, across, down):
    reach = len(across) // 2
    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(image, [(reach, reach)] * 2 + [(0, 0)], "edge"), (len(across),) * 2, (0, 1)
    )
    return np.einsum("hwcyx,y,x->hwc", windows, down, across)


def test_postprocess(example):
    plain, blurred, edges = (
        example("postprocess", "--frames", 3, "--size", "331x207", "--count", n)["screen"] for n in (1, 2, 3)
    )
    assert (np.abs(plain - 255 * cast_rays(0, 331, 207, 0.02)[2]).max(-1) <= 1).mean() > 0.99
    taps = np.array([1, 4, 6, 4, 1]) / 16
    blur = correlate(plain.astype("f8"), taps, taps)
    sobel = np.hypot(correlate(blur, [-1, 0, 1], [1, 2, 1]), correlate(blur, [1, 2, 1], [-1, 0, 1]))
    assert np.abs(blurred - blur).max() <= 0.51
    assert np.abs(edges - (blur + 0.75 * sobel).clip(0, 255)).max() <= 0.51


def test_jacobian(example):
    made = example("jacobian")
    rows = [line.split() for line in made["stdout"].splitlines() if line.startswith("vertex")]
    slopes, expected = np.array([[float(row[-3]), float(row[-1])] for row in rows]).T
    assert len(slopes) == 50 and np.abs(expected).max() > 10
    assert np.abs(slopes - expected).max() < 0.01 * np.abs(expected).max()
    assert abs(made["targets"][3].sum() - (90 * 84 + 4 * 3)) < 40  # the area of the mesh


def test_particles(example):
    count, frames = 1000000 if CUDA else 50000, 8
    screen = example("particles", "--frames", frames, "--count", count, "--size", "901x700")["screen"]
    seeds = np.arange(2 * count, dtype="u4")
    for _ in range(3):
        seeds = (seeds ^ seeds >> 15) * np.uint32(0x9E3779B1) + np.uint32(1)
    radius, turn = 0.05 + 0.8 * (seeds[::2] >> 8) / 2**24, np.exp(2j * np.pi * (seeds[1::2] >> 8) / 2**24)
    place, speed = radius * turn, 0.5j * turn * radius / np.sqrt(radius**2 + 0.04)
    for frame in range(frames):
        for end in (-0.12, 0.12):
            towards = end * np.exp(0.025j * frame) - place
            speed += 0.02 * 0.125 * towards / (np.abs(towards) ** 2 + 0.04)
        place += 0.02 * speed
    hits = np.histogram2d(place.imag, place.real, (700, 901), [(-1, 1)] * 2)[0]
    # A rasteriser snaps each point to 1/256 of a pixel, which moves a few across a border.
    assert np.abs(screen[..., 0] / 10 - hits.clip(0, 25.5)).sum() < 0.02 * count


@pytest.mark.parametrize("flags", [[], ["--offscreen"]])
def test_own_viewer(example, flags):
    screen = example("own_viewer", "--frames", 6, "--size", "501x303", *flags)["screen"]
    y, x = np.mgrid[:303, :501]
    heights = np.sin(np.hypot(x - 150, y - 100) / 9 - 0.5) + np.sin(np.hypot(x - 420, y - 260) / 14 - 0.5)
    difference = np.abs(screen.astype(int) - render(heights, cmap="coolwarm")[..., :3])
    assert difference.max() <= 5 and (difference > 1).mean() < 0.005  # a few take the next entry of the map


@pytest.mark.cuda
def test_surface(x_server):
    process = start("example-surface", env=x_server.env)
    window = x_server.find("^tensorpane$")
    x_server.press(window, "Tab")
    y, x = np.mgrid[:720, :1280]

    def shows_one_whole_frame():
        got = x_server.screenshot(window)
        assert_picture(got, np.stack([x // 5, y // 3, (x + int(got[0, 0, 2])) ^ y], -1).astype("u1"))

    eventually(shows_one_whole_frame)
    x_server.close(window)
    finish(process)


@pytest.mark.cuda
def test_minimal(x_server):
    process = start("example-minimal", env=x_server.env)
    window = x_server.find("^tensorpane$")
    x_server.press(window, "Tab")

    def shows_rings():
        around = x_server.screenshot(window)[:481:2, 160:642:2]  # each element is 2x2, and the centre is (200, 120)
        assert around.std() > 30 and (around == around.transpose(1, 0, 2)).mean() > 0.999

    eventually(shows_rings)
    x_server.close(window)
    finish(process)


def test_paint(x_server):
    process = start("example-paint", "--cuda" if CUDA else "--cpu", "--size", "320x158", env=x_server.env)
    window = x_server.find("^paint$")

    def redness(x, y):
        red, _, blue = x_server.screenshot(window)[y, x].astype(int)
        return red - blue

    eventually(lambda: bool(x_server.screenshot(window)[300, 600].min() > 200))
    x_server.xdotool("mousemove", "--window", window, 300, 200, "mousedown", 1)
    eventually(lambda: bool(redness(300, 200) > 100))
    x_server.xdotool("mouseup", 1, "mousemove", "--window", window, 900, 500, "mousedown", 3)
    eventually(lambda: bool(redness(900, 500) < -100))
    x_server.xdotool("mouseup", 3, "mousemove", "--window", window, 1100, row(2), "mousedown", 1)
    x_server.xdotool("mousemove", "--window", window, 900, 300, "mouseup", 1)  # the water stands still
    x_server.xdotool("mousemove", "--window", window, 1100, row(5), "click", 1)
    eventually(lambda: bool(abs(redness(300, 200)) < 5 > abs(redness(900, 500))))
    x_server.press(window, "Escape")
    finish(process)
